#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include <etlens/ops/views.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

// By how much a call's results may outweigh its operands.
constexpr uint64_t kGrowthPerCall = 1 << 20;

// By how much all computed results together may outweigh the weights.
constexpr uint64_t kGrowthPerMethod = 32 << 20;

// A weight of up to this size may be stored in a wider dtype.
constexpr uint64_t kSmallWeightBytes = 256;

// The values that are wider copies of a narrow weight, such as int8 or float16, and that the
// program would have to store. Computing them at run time keeps the file as small as the export.
std::unordered_set<Id> widened_weights(const Function& function) {
  // For each value that only constants decide, the bytes per element of the narrowest large one.
  constexpr size_t kNoLargeWeight = SIZE_MAX;
  std::unordered_map<Id, size_t> widths;
  for (const Id id : function.ids()) {
    const Tensor* weight = function.constant(id);
    if (weight == nullptr) continue;
    // A float16 matrix always stays, or nothing in the record would show that it was rounded.
    const bool is_large = (weight->nbytes() > kSmallWeightBytes && weight->dtype != DType::Bool) ||
                          (weight->dtype == DType::Float16 && weight->rank() > 1);
    widths[id] = is_large ? size_of(weight->dtype) : kNoLargeWeight;
  }
  std::unordered_set<Id> needed;
  const auto need = [&](Id id) {
    const Type& type = function.type(id);
    if (type.is_tensor() && widths.contains(id) && size_of(type.dtype) > widths[id]) {
      needed.insert(id);
    }
  };
  std::vector<const Op*> constant_calls;
  walk(function.body(), [&](const Op& op) {
    bool is_constant = op.op != nullptr;
    size_t width = kNoLargeWeight;
    op.for_each_operand([&](Id id) {
      is_constant = is_constant && widths.contains(id);
      if (is_constant) width = std::min(width, widths[id]);
    });
    if (!is_constant) return op.for_each_operand(need);
    for (const Id id : op.results) widths[id] = width;
    constant_calls.push_back(&op);
  });
  for (auto op = constant_calls.rbegin(); op != constant_calls.rend(); ++op) {
    const auto is_needed = [&](Id id) { return needed.contains(id); };
    if (std::ranges::any_of((*op)->results, is_needed)) (*op)->for_each_operand(need);
  }
  return needed;
}

// The result at its operand's memory, so that a transposed weight costs nothing until it is
// written.
std::optional<Tensor> folded_as_view(const Function& function, const Op& op,
                                     const std::vector<Operand>& operands) {
  const Tensor* source = operands.empty() ? nullptr : std::get_if<Tensor>(operands.data());
  if (source == nullptr || source->dtype != function.type(op.result()).dtype) return std::nullopt;
  if (op.op->view != nullptr) return evaluate_view(*op.op, operands);
  if (!op.is(kReshape)) return std::nullopt;
  return reshaped(*source, infer_results(*op.op, operands).front().sizes);
}

// That of the largest operand that comes from a weight.
std::string main_weight_path(const Function& function, const Op& op) {
  const ValueInfo* main = nullptr;
  op.for_each_operand([&](Id id) {
    const ValueInfo& value = function[id];
    if (value.weight_path.empty()) return;
    if (main == nullptr || value.type.max_bytes() > main->type.max_bytes()) main = &value;
  });
  return main != nullptr ? main->weight_path : "";
}

bool is_foldable(const Function& function, const Op& op) {
  const auto is_known = [&](const Argument& argument) { return function.is_known(argument); };
  const auto may_be_constant = [&](Id id) {
    return function.type(id).is_tensor() && !function[id].is_pinned;
  };
  return op.is_pure() && op.op->kernel != nullptr && !op.results.empty() &&
         std::ranges::all_of(op.arguments, is_known) &&
         std::ranges::all_of(op.results, may_be_constant);
}

// Returns false, and changes nothing, if the call fails or would take memory that it may not.
bool fold(Function& function, Op& op, bool may_allocate) {
  std::vector<Value> results;
  try {
    const std::vector<Operand> operands = op.operands([&](Id id) { return function.stand_in(id); });
    if (const std::optional<Tensor> view = folded_as_view(function, op, operands)) {
      results = {*view};
    } else if (may_allocate) {
      std::vector<ResultRequest> requests;
      for (const Id id : op.results) requests.push_back({function.type(id).dtype});
      results = function.evaluate(*op.op, operands, std::move(requests));
    }
  } catch (const Error&) {
    return false;  // It is reported if and when the call runs.
  }
  const auto fits = [&](Id id, const Value& result) {
    const Type& type = function.type(id);
    return !type.is_static() || std::get<Tensor>(result).sizes == type.bounds;
  };
  if (!std::ranges::equal(op.results, results, fits)) return false;

  const std::string weight_path = main_weight_path(function, op);
  for (size_t i = 0; i < results.size(); ++i) {
    ValueInfo& value = function[op.results[i]];
    const Tensor& tensor = std::get<Tensor>(results[i]);
    value.type = {tensor.dtype, shape_of(tensor.sizes), {}, tensor.sizes,
                  {},           value.type.quantization};
    value.weight_path = weight_path;
    if (!value.users.empty()) value.constant = tensor;
  }
  function.remove(op, {Fate::Kind::Hoisted});
  return true;
}

// Counts the memory of the computed constants that are still alive.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t bytes) : left_(bytes) {}

  bool allows(uint64_t bytes) {
    if (bytes <= left_) return true;
    std::erase_if(taken_, [&](const auto& entry) {
      if (entry.first.expired()) left_ += entry.second;
      return entry.first.expired();
    });
    return bytes <= left_;
  }

  void take(const Tensor& tensor) {
    left_ -= taken_.emplace_back(tensor.owner, std::min<uint64_t>(tensor.nbytes(), left_)).second;
  }

 private:
  uint64_t left_;
  std::vector<std::pair<std::weak_ptr<const void>, uint64_t>> taken_;
};

}  // namespace

void fold_constants(Function& function) {
  walk(function.body(), [&](Op& op) {
    if (is_foldable(function, op)) fold(function, op, /*may_allocate=*/true);
  });
}

bool fold_value(Function& function, Id id) {
  if (!function.is_weight(id)) return false;
  if (Op* op = function.producer(id)) {
    op->for_each_operand([&](Id operand) { fold_value(function, operand); });
    if (is_foldable(function, *op)) fold(function, *op, /*may_allocate=*/true);
  }
  return function.constant(id) != nullptr;
}

void fold_small_constants(Function& function) {
  const std::unordered_set<Id> widened = widened_weights(function);
  uint64_t weight_bytes = 0;
  for (const Id id : function.ids()) {
    if (const Tensor* weight = function.constant(id)) weight_bytes += weight->nbytes();
  }
  MemoryBudget budget(weight_bytes + kGrowthPerMethod);
  walk(function.body(), [&](Op& op) {
    const auto is_static = [&](Id id) { return function.type(id).is_static(); };
    // Quantized weights are meant to stay small.
    if (!is_foldable(function, op) || !std::ranges::all_of(op.results, is_static) ||
        widened.contains(op.result()) || op.op->traits.is(Family::Dequantize)) {
      return;
    }
    uint64_t bytes_in = 0;
    uint64_t bytes_out = 0;
    op.for_each_operand([&](Id id) { bytes_in += function.type(id).max_bytes(); });
    for (const Id id : op.results) bytes_out += function.type(id).max_bytes();
    if (bytes_out > bytes_in + kGrowthPerCall) return;
    const bool is_view = op.op->view != nullptr || op.is(kReshape);
    if (is_view && fold(function, op, /*may_allocate=*/false)) return;
    if (!budget.allows(bytes_out) || !fold(function, op, /*may_allocate=*/true)) return;
    for (const Id id : op.results) {
      if (const Tensor* result = function.constant(id)) budget.take(*result);
    }
  });
}

}  // namespace etlens::ir
