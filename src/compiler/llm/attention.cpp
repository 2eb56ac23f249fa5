#include <numeric>

#include <etlens/compiler/llm/attention.h>
#include <etlens/compiler/llm/cache_axes.h>
#include <etlens/compiler/llm/masks.h>
#include <etlens/passes/softmax_guard.h>

namespace etlens::compiler::llm {
namespace {

constexpr double kFarBelowAnyScore = -1e30;

bool is_batched_product(const ir::Op& op) {
  return op.is("aten::matmul.out") || op.is("aten::bmm.out");
}

struct CachedAttention {
  ir::Id queries;  // With the elements of [heads, tokens, features].
  ir::Id keys;
  ir::Id values;
  int64_t heads = 1;
  double scale = 1;
  std::vector<Mask> masks;
};

// It works back from the product with the values. Each function throws why the pattern does not
// fit.
class AttentionMatcher {
 public:
  AttentionMatcher(const MethodRewriter& method, const ir::Op& blend)
      : function_(method.function), positions_(method.positions), blend_(blend) {}

  // Null unless the product's weights come from one.
  const ir::Op* softmax() const {
    const ir::Op* op = function_.producer(blend_.arguments[0]);
    while (op != nullptr && (regroups_heads(*op) || factor_of(function_, *op) == 1))
      op = function_.producer(op->arguments[0]);
    const bool may_guard = op != nullptr && op->is("aten::where.self_out");
    const ir::Op* found = may_guard ? function_.producer(op->arguments[2]) : op;
    if (found == nullptr || !found->is("aten::_softmax.out")) return nullptr;
    return !may_guard || ir::find_softmax_guard(function_, *found) == op ? found : nullptr;
  }

  CachedAttention match() && {
    using enum Axis::Kind;
    const ir::Op* normalized = softmax();
    const std::optional<CacheView> values = cache_view_of(function_, blend_.operand(1));
    require(values.has_value(), "its values come from no cache that is written at the positions");
    require(normalized != nullptr && is_along_last_dim(*normalized) && values->factor == 1,
            "its weights are no plain softmax");
    const ir::Op& scoring = product_before(normalized->operand(0));
    const std::optional<CacheView> keys = cache_view_of(function_, scoring.operand(1));
    require(keys.has_value(), "its keys come from no cache that is written at the positions");
    require(function_.type(keys->cache).sizes == function_.type(values->cache).sizes,
            "its keys and values differ in size");
    const Axes heads = heads_of(scoring, *keys, {Feature, Position});
    require(heads == heads_of(blend_, *values, {Position, Feature}),
            "its keys and values go to different heads");
    for (const Axis& axis : heads) found_.heads *= axis.size;
    found_.keys = keys->cache;
    found_.values = values->cache;
    found_.scale *= keys->factor;
    found_.queries = before_scaling(scoring.operand(0));
    return std::move(found_);
  }

 private:
  // Whether the two have the same matrices, perhaps under other leading sizes.
  bool have_same_matrices(ir::Id a, ir::Id b) const {
    const ir::Type& first = function_.type(a);
    const ir::Type& second = function_.type(b);
    return first.rank() >= 2 && second.rank() >= 2 &&
           std::equal(first.sizes.end() - 2, first.sizes.end(), second.sizes.end() - 2) &&
           element_count(first.bounds) == element_count(second.bounds);
  }

  bool regroups_heads(const ir::Op& op) const {
    return op.op->traits.is(Family::Reshape) && have_same_matrices(op.operand(0), op.result());
  }

  bool is_along_last_dim(const ir::Op& softmax) const {
    const auto dim = function_.known_number(softmax.arguments[1]);
    return dim == -1 || dim == function_.type(softmax.result()).rank() - 1;
  }

  ir::Id before_scaling(ir::Id id) {
    const ir::Op* op = function_.producer(id);
    const std::optional<double> factor = op != nullptr ? factor_of(function_, *op) : std::nullopt;
    if (!factor && (op == nullptr || !regroups_heads(*op))) return id;
    found_.scale *= factor.value_or(1);
    return before_scaling(op->operand(0));
  }

  bool hides(const ir::Argument& score) const {
    return function_.known_number(score).value_or(0) <= kHiddenScore;
  }

  // Nothing unless the call applies a mask.
  std::optional<ir::Id> before_mask(const ir::Op& op) {
    const auto take = [&](size_t mask, Mask::Kind kind, size_t scores) -> std::optional<ir::Id> {
      // Scaled down afterwards, its large numbers might no longer hide a key.
      if (!positions_.decides(op.arguments[mask]) || found_.scale < 1 ||
          !have_same_matrices(op.operand(scores), op.result())) {
        return std::nullopt;
      }
      found_.masks.push_back({op.operand(mask), kind});
      return op.operand(scores);
    };
    if (op.is("aten::add.out") && function_.known_number(op.arguments[2]) == 1) {
      const size_t mask = positions_.decides(op.arguments[0]) ? 0 : 1;
      return take(mask, Mask::Kind::Added, 1 - mask);
    }
    if (op.is("aten::masked_fill.Scalar_out") && hides(op.arguments[2]))
      return take(1, Mask::Kind::HidesWhereTrue, 0);
    if (!op.is("aten::where.self_out")) return std::nullopt;
    if (hides(op.arguments[1])) return take(0, Mask::Kind::HidesWhereTrue, 2);
    return hides(op.arguments[2]) ? take(0, Mask::Kind::ShowsWhereTrue, 1) : std::nullopt;
  }

  const ir::Op& product_before(ir::Id scores) {
    const ir::Op* op = function_.producer(before_scaling(scores));
    require(op != nullptr, "its scores are no product");
    if (is_batched_product(*op)) return *op;
    const std::optional<ir::Id> unmasked = before_mask(*op);
    require(unmasked.has_value(), "its scores go through {}", OpName(op->op->name).stem());
    return product_before(*unmasked);
  }

  // The axes of the product's heads. The kernel gives each key head to a run of query heads.
  Axes heads_of(const ir::Op& product, const CacheView& view,
                const std::array<Axis::Kind, 2>& matrix) const {
    const ir::Type& left = function_.type(product.operand(0));
    const ir::Type& result = function_.type(product.result());
    const auto is_just = [](const Axes& axes, Axis::Kind kind) {
      return axes.size() == 1 && axes[0].kind == kind;
    };
    const auto head_count = [](const ir::Type& type) {
      return std::reduce(type.bounds.begin(), type.bounds.end() - 2, int64_t{1}, std::multiplies());
    };
    require(left.rank() >= 2 && view.dims.size() >= 2 && is_just(view.dims.end()[-2], matrix[0]) &&
                is_just(view.dims.back(), matrix[1]) &&
                left.sizes.end()[-2] == positions_.count() && left.dynamic_size_count() <= 1 &&
                head_count(left) == head_count(result),
            "its heads are laid out in an unusual way");
    std::vector<Axes> dims = view.dims;
    dims.insert(dims.begin(), result.rank() - dims.size(), Axes());
    Axes heads;
    for (size_t dim = 0; dim + 2 < dims.size(); ++dim) {
      heads.insert(heads.end(), dims[dim].begin(), dims[dim].end());
      if (dims[dim].empty() && result.bounds[dim] > 1)
        heads.push_back({Axis::Kind::Repeat, result.bounds[dim]});
    }
    require(std::ranges::is_sorted(heads, {}, &Axis::kind),
            "its query heads take turns among the key heads");
    return heads;
  }

  const ir::Function& function_;
  const Positions& positions_;
  const ir::Op& blend_;
  CachedAttention found_;
};

// With a mask the kernel reads all the keys that it is given, so it gets only the window's.
Term attended(MethodRewriter& method, const Site& at, const CachedAttention& attention,
              int64_t window) {
  const Term count = method.count();
  Term start = method.start(at);
  Term keys = method.term(attention.keys);
  Term values = method.term(attention.values);
  const Term queries = method.term(attention.queries)
                           .reshape({1, attention.heads, count, keys.size(3)})
                           .transpose(1, 2)
                           .to(DType::Float32);
  Term mask;
  if (window < keys.size(1).integer()) {
    const Term before = at.call("torch.sym_min", {start, window - 1});
    const Term length = at.call("torch.sym_min", {before + count, keys.size(1)});
    keys = narrowed_to(at, keys, 1, start - before, length);
    values = narrowed_to(at, values, 1, start - before, length);
    mask = visible_keys(at, before, count, length, window)
               .op("where.self", {at.full({}, 0, DType::Float32), kFarBelowAnyScore});
    start = before;
  }
  return at
      .emit("llama.custom_sdpa.default",
            {queries, keys, values, start, mask, 0.0, mask.is_none(), attention.scale})
      .transpose(1, 2);
}

// PyTorch gives zeros for a token that sees no key, by a factor that causal attention leaves at 1.
void drop_row_factors(MethodRewriter& method, ir::Id result, int64_t context) {
  ir::Function& function = method.function;
  ir::Op* user = function.only_user(result);
  if (user != nullptr && user->is(ir::kReshape))
    return drop_row_factors(method, user->result(), context);
  if (user == nullptr || !user->is("aten::mul.out") ||
      !method.positions.decides(user->arguments[1]) ||
      function.type(user->result()).sizes != function.type(result).sizes ||
      function.type(user->result()).dtype != function.type(result).dtype) {
    return;
  }
  const auto is_one = [&](Step step) {
    const std::vector<double> factors =
        method.positions.tensor_at(user->arguments[1], step).to_doubles();
    return std::ranges::count(factors, 1) == std::ssize(factors);
  };
  if (std::ranges::all_of(method.positions.steps_in(context, /*most_positions=*/256), is_one))
    function.bypass(*user, result);
}

}  // namespace

std::vector<LlmSummary::SlowAttention> fuse_cached_attention(MethodRewriter& method) {
  ir::Function& function = method.function;
  std::vector<LlmSummary::SlowAttention> slow;
  std::map<std::pair<std::vector<Mask>, int64_t>, int64_t> windows;  // Layers share their masks.
  for (ir::Op& op : function.body().ops) {
    if (op.is_removed || !is_batched_product(op)) continue;
    AttentionMatcher matcher(method, op);
    const std::optional<CacheView> cached = cache_view_of(function, op.operand(1));
    const bool blends_cache = cached && !cached->dims.back().empty() &&
                              cached->dims.back().back().kind == Axis::Kind::Feature;
    if (matcher.softmax() == nullptr && !blends_cache) continue;
    CachedAttention attention;
    int64_t context = 0;
    int64_t window = 0;
    try {
      attention = std::move(matcher).match();
      context = function.type(attention.keys).bounds[1];
      const std::pair key(attention.masks, context);
      if (!windows.contains(key))
        windows.emplace(key, window_of(attention.masks, method.positions, context));
      window = windows.at(key);
    } catch (const Error& error) {
      slow.push_back({std::string(op.origin ? op.origin->module() : ""), error.cause()});
      continue;
    }
    const Site at = method.site_before(op);
    const ir::Type& type = function.type(op.result());
    Term::List sizes;
    for (const SizeExpression& size : type.sizes)
      sizes.push_back(size.constant() ? Term(*size.constant()) : method.count());
    const Term result = attended(method, at, attention, window).to(type.dtype).reshape(sizes);
    method.replace(op, result);
    drop_row_factors(method, id_of(result), context);
  }
  return slow;
}

}  // namespace etlens::compiler::llm
