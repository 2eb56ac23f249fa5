// The llama:: operators: attention over a cache of keys and values, and updates of that cache.
// Their tensors are [batch, position, head, feature].
#include <cmath>

#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/views.h>

namespace etlens::layers {
namespace {

void require_cacheable(const Tensor& value, const Tensor& cache) {
  require_rank(value, 4, "value");
  require_rank(cache, 4, "cache");
  require_sizes(&value, {cache.sizes[0], value.sizes[1], cache.sizes[2], cache.sizes[3]}, "value");
}

void require_positions(int64_t start, int64_t count, int64_t capacity) {
  require(start >= 0 && start <= capacity - count,
          "{} positions from position {} on do not fit a cache of {}", count, start, capacity);
}

const Tensor& writable_cache(const Call& call, size_t index) {
  require(call.slot(index).is_writable, "it should update its cache, but that is a constant");
  return call.tensor(index);
}

void append_to_cache(const Tensor& value, const Tensor& cache, int64_t start) {
  require_positions(start, value.sizes[1], cache.sizes[1]);
  copy_elements(narrowed(cache, 1, start, value.sizes[1]), value);
}

// The result is only a placeholder.
void update_cache_shape(const Call& call) {
  require_cacheable(call.tensor(0), call.tensor(1));
  call.shape_result(0, call.tensor(0).dtype, {1});
}

void update_cache_kernel(const Call& call) {
  append_to_cache(call.tensor(0), writable_cache(call, 1), call.integer(2));
}

void scatter_cache_shape(const Call& call) {
  update_cache_shape(call);
  const Dims& sizes = call.tensor(0).sizes;
  require_sizes(&call.tensor(3), {sizes[0], sizes[1]}, "tensor of indices");
}

void scatter_cache_kernel(const Call& call) {
  const Tensor& cache = writable_cache(call, 1);
  const Tensor& indices = call.tensor(3);
  for_each_index(indices.sizes, [&](const Dims& at) {
    const int64_t position = load_integer(indices, offset_of(indices, at));
    require(position >= 0 && position < cache.sizes[1],
            "position {} is out of range for a cache of {}", position, cache.sizes[1]);
    copy_elements(selected(selected(cache, 0, at[0]), 0, position),
                  selected(selected(call.tensor(0), 0, at[0]), 0, at[1]));
  });
}

// Queries, keys or values. Quantized ones have a scale and a zero point for each vector.
struct Vectors {
  const Tensor* elements;
  const Tensor* zero_points = nullptr;
  const Tensor* scales = nullptr;

  void check(std::string_view name) const {
    require_rank(*elements, 4, name);
    Dims sizes = elements->sizes;
    sizes.back() = 1;
    require_sizes(scales, sizes, "scale");
    require_sizes(zero_points, sizes, "zero point");
  }
};

struct Attention {
  Vectors queries;
  Vectors keys;
  Vectors values;
  int64_t start;      // The position of the first query.
  size_t mask_index;  // Of the argument attn_mask, which dropout, is_causal and scale follow.
  size_t position_dim = 1;

  int64_t positions(const Vectors& vectors) const { return vectors.elements->sizes[position_dim]; }
  int64_t heads(const Vectors& vectors) const { return vectors.elements->sizes[3 - position_dim]; }

  // The [position, feature] matrix of one head.
  Tensor head_of(const Tensor& tensor, int64_t batch, int64_t head) const {
    return selected(selected(tensor, 3 - position_dim, head), 0, batch);
  }

  // Fills `numbers` with a head's first vectors.
  void read(const Vectors& vectors, int64_t batch, int64_t head, std::span<double> numbers) const {
    read_dense(head_of(*vectors.elements, batch, head), 0, numbers);
    const int64_t width = vectors.elements->sizes[3];
    const auto apply = [&](const Tensor* parameters, auto operation) {
      if (parameters == nullptr) return;
      const Tensor column = head_of(*parameters, batch, head);
      for (int64_t row = 0; row * width < std::ssize(numbers); ++row) {
        const double parameter = load_real(column, row * column.strides[0]);
        for (double& number : numbers.subspan(row * width, width)) {
          number = operation(number, parameter);
        }
      }
    };
    apply(vectors.zero_points, std::minus<>());
    apply(vectors.scales, std::multiplies<>());
  }
};

Attention plain_attention(const Call& call) {
  return {{&call.tensor(0)}, {&call.tensor(1)}, {&call.tensor(2)}, call.integer(3), 4};
}

Attention cached_attention(const Call& call) {
  return {{&call.tensor(0)}, {&call.tensor(3)}, {&call.tensor(4)}, call.integer(5), 7};
}

Attention quantized_attention(const Call& call) {
  const auto vectors = [&](size_t index) {
    return Vectors{&call.tensor(index), call.optional_tensor(8 + 2 * index),
                   call.optional_tensor(9 + 2 * index)};
  };
  return {vectors(0), vectors(1), vectors(2), call.integer(3), 4, call.flag(14) ? 2U : 1U};
}

using AttentionRule = Attention (*)(const Call&);

template <AttentionRule kRule>
void attention_shape(const Call& call) {
  const Attention attention = kRule(call);
  attention.queries.check("query");
  attention.keys.check("key");
  attention.values.check("value");
  const Tensor& query = *attention.queries.elements;
  const Tensor& key = *attention.keys.elements;
  const int64_t key_heads = attention.heads(attention.keys);
  if (key.sizes[0] != query.sizes[0] || key.sizes[3] != query.sizes[3] || key_heads == 0 ||
      attention.heads(attention.queries) % key_heads != 0) {
    fail("the query {} cannot attend to the keys {}", type_string(query), type_string(key));
  }
  require_sizes(attention.values.elements, key.sizes, "value");
  require_sizes(call.optional_tensor(attention.mask_index),
                {attention.positions(attention.queries), attention.positions(attention.keys)},
                "mask");
  const double dropout = call.real(attention.mask_index + 1);
  require(dropout == 0, "its dropout should be 0, but is {}", dropout);
  call.shape_result(0, is_floating(query.dtype) ? query.dtype : DType::Float32, query.sizes);
}

// What the mask adds to each score. A mask of bools says which keys count.
std::span<double> dense_mask(const Call& call, const Tensor* mask) {
  if (mask == nullptr) return {};
  const std::span<double> addends = dense<double>(call, *mask);
  if (mask->dtype == DType::Bool) {
    for (double& addend : addends) addend = addend != 0 ? 0 : -HUGE_VAL;
  }
  return addends;
}

// Blends the values by the softmax of their scores. If every key is masked, PyTorch gives zeros and
// the stock runtime NaN.
void blend_values(std::span<double> scores, std::span<const double> values, std::span<double> blend,
                  Arithmetic arithmetic) {
  std::ranges::fill(blend, 0);
  if (std::ranges::all_of(scores, [](double score) { return score == -HUGE_VAL; })) {
    if (arithmetic == Arithmetic::Stock) std::ranges::fill(blend, NAN);
    return;
  }
  apply_softmax(scores);
  for (size_t key = 0; key < scores.size(); ++key) {
    for (size_t i = 0; i < blend.size(); ++i) {
      blend[i] += scores[key] * values[key * blend.size() + i];
    }
  }
}

// A mask spans the whole cache. Without one, the keys end with the last query's position.
template <AttentionRule kRule, Arithmetic kArithmetic = Arithmetic::PyTorch>
void attention_kernel(const Call& call) {
  const Attention attention = kRule(call);
  const Tensor& result = call.result();
  if (result.numel() == 0) return;
  const int64_t width = result.sizes[3];
  const int64_t query_count = attention.positions(attention.queries);
  int64_t key_count = attention.positions(attention.keys);
  const Tensor* mask = call.optional_tensor(attention.mask_index);
  const bool is_causal = call.flag(attention.mask_index + 2);
  if (mask == nullptr || is_causal) require_positions(attention.start, query_count, key_count);
  if (mask == nullptr) key_count = attention.start + query_count;
  const double scale = call.optional_real(attention.mask_index + 3)
                           .value_or(1 / std::sqrt(static_cast<double>(width)));

  Workspace& workspace = call.workspace();
  const std::span<double> addends = dense_mask(call, mask);
  const std::span<double> queries = workspace.scratch<double>(query_count * width);
  const std::span<double> blends = workspace.scratch<double>(query_count * width);
  // Room for the whole cache is taken at once, so that later positions allocate nothing.
  const int64_t capacity = attention.positions(attention.keys);
  const auto keys = workspace.scratch<double>(capacity * width).first(key_count * width);
  const auto values = workspace.scratch<double>(capacity * width).first(key_count * width);
  const std::span<double> scores = workspace.scratch<double>(capacity);

  const int64_t heads = attention.heads(attention.queries);
  const int64_t heads_per_key = heads / attention.heads(attention.keys);
  for_each_index({result.sizes[0], heads}, [&](const Dims& at) {
    const int64_t batch = at[0];
    const int64_t head = at[1];
    if (head % heads_per_key == 0) {
      attention.read(attention.keys, batch, head / heads_per_key, keys);
      attention.read(attention.values, batch, head / heads_per_key, values);
    }
    attention.read(attention.queries, batch, head, queries);
    for (int64_t query = 0; query < query_count; ++query) {
      const int64_t visible = is_causal ? attention.start + query + 1 : key_count;
      for (int64_t key = 0; key < visible; ++key) {
        scores[key] = scale * dot(&queries[query * width], &keys[key * width], width) +
                      (mask != nullptr ? addends[query * key_count + key] : 0);
      }
      blend_values(scores.first(visible), values, blends.subspan(query * width, width),
                   kArithmetic);
    }
    write_dense(attention.head_of(result, batch, head), 0, blends);
  });
}

void cached_attention_shape(const Call& call) {
  require_cacheable(call.tensor(1), call.tensor(3));
  require_cacheable(call.tensor(2), call.tensor(4));
  attention_shape<cached_attention>(call);
}

template <Arithmetic kArithmetic>
void cached_attention_kernel(const Call& call) {
  append_to_cache(call.tensor(1), writable_cache(call, 3), call.integer(5));
  append_to_cache(call.tensor(2), writable_cache(call, 4), call.integer(5));
  attention_kernel<cached_attention, kArithmetic>(call);
}

// Only a row whose first key is masked can be wholly masked. Other calls keep their fast kernel.
template <AttentionRule kRule, Kernel kKernel>
bool attend_as_stock(const Call& call) {
  const Tensor* mask = call.optional_tensor(kRule(call).mask_index);
  if (mask == nullptr || mask->numel() == 0) return false;
  const Tensor first_keys = selected(*mask, mask->rank() - 1, 0);
  if (std::ranges::count(dense_mask(call, &first_keys), -HUGE_VAL) == 0) return false;
  kKernel(call);
  return true;
}

// At most, since the position decides how much of the cache is read. A cache is
// [batch, tokens, heads, features].
template <size_t kKeys>
double cached_attention_flops(std::span<const Dims> operands, const Dims& result) {
  if (operands.size() <= kKeys || operands[kKeys].size() != 4) return 0;
  return traits::attention_flops(std::array{operands[0], Dims{operands[kKeys][1], 1}}, result);
}

}  // namespace

// "drpout_p" is how ExecuTorch spells it.
void add_attention(OperatorTable& table) {
  using namespace traits;
  constexpr Traits kCached = kAttention.with(&Traits::reads_part).with(cached_attention_flops<1>);
  table.group(kCached).add({
      {"llama::custom_sdpa.out", "default",
       "Tensor query, Tensor key, Tensor value, int start_pos, Tensor? attn_mask=None, "
       "float drpout_p=0.0, bool is_causal=False, float? scale=None -> Tensor",
       attention_shape<plain_attention>, attention_kernel<plain_attention>},
      {"llama::custom_quantized_sdpa.out", "default",
       "Tensor query, Tensor key, Tensor value, int start_pos, Tensor? attn_mask=None, "
       "float drpout_p=0.0, bool is_causal=False, float? scale=None, Tensor? q_zero_points=None, "
       "Tensor? q_scales=None, Tensor? k_zero_points=None, Tensor? k_scales=None, "
       "Tensor? v_zero_points=None, Tensor? v_scales=None, bool is_seq_at_dim_2=False -> Tensor",
       attention_shape<quantized_attention>, attention_kernel<quantized_attention>},
  });
  table.group(kCached.with(cached_attention_flops<3>))
      .add({"llama::sdpa_with_kv_cache.out", "default",
            "Tensor query, Tensor key, Tensor value, Tensor! key_cache, Tensor! value_cache, "
            "int start_pos, int seq_len, Tensor? attn_mask=None, float drpout_p=0.0, "
            "bool is_causal=False, float? scale=None -> Tensor",
            cached_attention_shape, cached_attention_kernel<Arithmetic::PyTorch>});
  table.group(kScatter).add({
      {"llama::update_cache.out", "default", "Tensor value, Tensor! cache, int start_pos -> Tensor",
       update_cache_shape, update_cache_kernel},
      {"llama::update_cache_with_indices.out", "default",
       "Tensor value, Tensor! cache, int start_pos, Tensor indices -> Tensor", scatter_cache_shape,
       scatter_cache_kernel},
  });
  constexpr Arithmetic kStock = Arithmetic::Stock;
  table.mimic_stock("llama::custom_sdpa.out",
                    attend_as_stock<plain_attention, attention_kernel<plain_attention, kStock>>);
  table.mimic_stock(
      "llama::custom_quantized_sdpa.out",
      attend_as_stock<quantized_attention, attention_kernel<quantized_attention, kStock>>);
  table.mimic_stock("llama::sdpa_with_kv_cache.out",
                    attend_as_stock<cached_attention, cached_attention_kernel<kStock>>);
}

}  // namespace etlens::layers
