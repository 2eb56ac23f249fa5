// Attention, a few queries at a time, so that their scores never leave the cache.
#include <cmath>

#include <etlens/ops/families.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/fused_checks.h>
#include <etlens/ops/tuned/product.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

constexpr int64_t kQueriesPerBlock = 24;       // A multiple of the tile's rows on x86.
constexpr int64_t kLeastQueriesPerTask = 128;  // Each task packs its head's keys and values.

// Every tensor is [batch, head, position, feature]. Several heads may share a key and a value.
struct Attention {
  Tensor query;
  Tensor key;
  Tensor value;
  int64_t key_count = key.sizes[2];  // Of a cache, only the first positions count.
  std::optional<Tensor> mask;
  float scale = 1;
  /// If set, query i sees only the keys up to this position plus i.
  std::optional<int64_t> causal_start;

  // There is room for a whole cache, so that later positions allocate nothing.
  int64_t score_stride() const { return panel_count(key.sizes[2]) * kPanelWidth; }
  int64_t packed_keys_size() const { return score_stride() * key.sizes[3]; }
  int64_t packed_values_size() const {
    return panel_count(value.sizes[3]) * kPanelWidth * key.sizes[2];
  }
  int64_t keys_seen_by(int64_t query_index) const {
    return causal_start ? *causal_start + query_index + 1 : key_count;
  }
};

// One head of an attention, whose query, mask and result have dense rows.
class Head {
 public:
  static int64_t room_for(const Attention& attention) {
    return attention.packed_keys_size() + attention.packed_values_size() +
           kQueriesPerBlock * attention.score_stride();
  }

  Head(const Attention& attention, const Tensor& result, int64_t index, float* room)
      : attention_(attention),
        result_(result),
        index_(index),
        keys_(room),
        values_(keys_ + attention.packed_keys_size()),
        scores_(values_ + attention.packed_values_size()) {
    const Tensor& key = attention.key;
    pack({row(key, 0), key.sizes[3], attention.key_count, key.strides[3], key.strides[2]}, keys_);
    const Tensor& value = attention.value;
    pack({row(value, 0), attention.key_count, value.sizes[3], value.strides[2], value.strides[3]},
         values_);
  }

  void attend(Range queries) const {
    const Tensor& query = attention_.query;
    const int64_t keys = attention_.keys_seen_by(queries.end - 1);
    const int64_t stride = attention_.score_stride();
    multiply_panels({row(query, queries.begin), queries.size(), query.strides[2], query.sizes[3]},
                    keys_, query.sizes[3], keys, scores_, stride);
    for (int64_t i = queries.begin; i < queries.end; ++i) {
      float* const scores = scores_ + (i - queries.begin) * stride;
      const int64_t seen = attention_.keys_seen_by(i);
      kernels().softmax(simd::Softmax::Safe, scores, attention_.scale,
                        attention_.mask ? row(*attention_.mask, i) : nullptr, scores, seen);
      std::fill(scores + seen, scores + keys, 0.0F);
    }
    multiply_panels({scores_, queries.size(), stride, keys}, values_, attention_.key_count,
                    result_.sizes[3], row(result_, queries.begin), result_.strides[2]);
  }

 private:
  float* row(const Tensor& tensor, int64_t position) const {
    const int64_t heads = result_.sizes[1];
    const int64_t head = index_ % heads / (heads / tensor.sizes[1]);
    return floats_of(tensor) + index_ / heads * tensor.strides[0] + head * tensor.strides[1] +
           position * tensor.strides[2];
  }

  static void pack(const Matrix& matrix, float* panels) {
    for (int64_t panel = 0; panel < panel_count(matrix.columns); ++panel) {
      pack_panel(matrix, panel, panels + panel * matrix.rows * kPanelWidth);
    }
  }

  static void multiply_panels(const simd::Rows& left, const float* panels, int64_t panel_rows,
                              int64_t columns, float* result, int64_t result_stride) {
    for (int64_t column = 0; column < columns; column += kPanelWidth) {
      kernels().multiply_panel({.left = left,
                                .panel = panels + column * panel_rows,
                                .columns = std::min(kPanelWidth, columns - column),
                                .result = result + column,
                                .result_stride = result_stride});
    }
  }

  const Attention& attention_;
  const Tensor& result_;
  int64_t index_;
  float* keys_;
  float* values_;
  float* scores_;
};

void attend(Workspace& workspace, Attention attention, const Tensor& result) {
  if (result.numel() == 0) return;
  if (attention.key_count == 0) return fill(workspace, result, 0.0);
  const int64_t heads = result.sizes[0] * result.sizes[1];
  const int64_t queries = result.sizes[2];
  attention.query = staged(workspace, attention.query, Layout::DenseRows);
  if (attention.mask) {
    // Only its last dimension is spelled out; the others stay broadcast.
    const int64_t keys = attention.key.sizes[2];
    const Tensor rows =
        broadcast_to(*attention.mask, broadcast_sizes(attention.mask->sizes, {keys}));
    attention.mask = broadcast_to(staged(workspace, rows, Layout::DenseRows),
                                  {result.sizes[0], result.sizes[1], queries, keys});
  }
  const int64_t room = Head::room_for(attention);
  float* const rooms =
      workspace.scratch<float>(checked_multiply(room, workspace.threads().size())).data();
  const int64_t tasks =
      task_count(workspace, static_cast<double>(heads * queries) * static_cast<double>(room));
  const int64_t parts =
      std::min(ceil_divide(tasks, heads), ceil_divide(queries, kLeastQueriesPerTask));

  write_staged(workspace, result, Layout::DenseRows, [&](const Tensor& target) {
    workspace.threads().run(heads * parts, [&](int64_t task, int64_t thread) {
      const Head head(attention, target, task / parts, rooms + thread * room);
      const Range blocks =
          Range::share(ceil_divide(queries, kQueriesPerBlock), task % parts, parts);
      for (int64_t block = blocks.begin; block < blocks.end; ++block) {
        head.attend({block * kQueriesPerBlock, std::min(queries, (block + 1) * kQueriesPerBlock)});
      }
    });
  });
}

void fused_attention_shape(const Call& call) {
  const auto sizes_of = [&](size_t index, std::string_view name) -> const Dims& {
    layers::require_rank(call.tensor(index), 4, name);
    require_float(&call.tensor(index), name);
    return call.tensor(index).sizes;
  };
  const Dims& query = sizes_of(0, "query");
  const int64_t keys = sizes_of(1, "key")[2];
  const int64_t features = sizes_of(2, "value")[3];
  layers::require_sizes(&call.tensor(1), {query[0], query[1], keys, query[3]}, "key");
  layers::require_sizes(&call.tensor(2), {query[0], query[1], keys, features}, "value");
  require(query[3] > 0, "its queries have no features");
  if (const Tensor* mask = call.optional_tensor(3)) {
    require_float(mask, "mask");
    broadcast_to(*mask, {query[0], query[1], query[2], keys});
  }
  call.real(4);
  shape_result_as(call, DType::Float32, {query[0], query[1], query[2], features});
}

void fused_attention(const Call& call) {
  Attention attention{call.tensor(0), call.tensor(1), call.tensor(2)};
  if (!call.is_none(3)) attention.mask = call.tensor(3);
  attention.scale = static_cast<float>(call.real(4));
  attend(call.workspace(), attention, call.result());
}

// For a single position. The heads that share keys become rows of one head, which packs them once.
Tensor heads_as_positions(Tensor tensor, int64_t key_heads) {
  const int64_t group = tensor.sizes[1] / key_heads;
  tensor.sizes[1] = key_heads;
  tensor.sizes[2] = group;
  tensor.strides[2] = tensor.strides[1];
  tensor.strides[1] *= group;
  return tensor;
}

// Its tensors are [batch, position, head, feature]. Without a mask, the keys end with the last
// query's position. Positions that do not fit are left for the plain kernel to explain.
bool tuned_custom_sdpa(const Call& call) {
  const Tensor* mask = call.optional_tensor(4);
  if (!are_floats({&call.tensor(0), &call.tensor(1), &call.tensor(2), mask, &call.result()})) {
    return false;
  }
  const auto by_head = [](const Tensor& tensor) { return transposed(tensor, 1, 2); };
  Attention attention{by_head(call.tensor(0)), by_head(call.tensor(1)), by_head(call.tensor(2))};
  const Dims& query = attention.query.sizes;
  const int64_t start = call.integer(3);
  if (start < 0 || start > attention.key_count - query[2]) return false;
  if (mask != nullptr) attention.mask = *mask;
  if (call.flag(6)) attention.causal_start = start;
  if (mask == nullptr || attention.causal_start) attention.key_count = start + query[2];
  attention.scale = static_cast<float>(
      call.optional_real(7).value_or(1 / std::sqrt(static_cast<double>(query[3]))));
  Tensor result = by_head(call.result());
  if (query[2] == 1 && result.numel() > 0) {
    const int64_t key_heads = attention.key.sizes[1];
    attention.query = heads_as_positions(attention.query, key_heads);
    result = heads_as_positions(result, key_heads);
    attention.causal_start.reset();
  }
  attend(call.workspace(), attention, result);
  return true;
}

bool tuned_update_cache(const Call& call) {
  const Tensor& rows = call.tensor(0);
  const Tensor& cache = call.tensor(1);
  const int64_t start = call.integer(2);
  if (!call.slot(1).is_writable || start < 0 || start > cache.sizes[1] - rows.sizes[1])
    return false;
  copy(call.workspace(), narrowed(cache, 1, start, rows.sizes[1]), rows);
  return true;
}

}  // namespace

void tune_attention(OperatorTable& table) {
  table.tune("llama::custom_sdpa.out", tuned_custom_sdpa);
  table.tune("llama::update_cache.out", tuned_update_cache);
  table
      .group(traits::kAttention.with(etlens::Layout::TokensBeforeHeads)
                 .with(&Traits::takes_any_strides))
      .add({"etlens::attention.out", "default",
            "Tensor query, Tensor key, Tensor value, Tensor? mask, float scale -> Tensor",
            fused_attention_shape, fused_attention});
}

}  // namespace etlens::tuned
