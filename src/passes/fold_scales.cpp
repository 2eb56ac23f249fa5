#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>
#include <etlens/passes/exactness.h>
#include <etlens/passes/layer_weights.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

// A call that multiplies a value by a constant, or adds one to it.
struct AffineStep {
  Id source;
  Tensor constant;
  bool is_factor = false;
  bool is_inverse = false;  // It divides or subtracts.

  // As the mask of an attention may, once it is known.
  bool changes_nothing() const {
    const auto is_neutral = [&](double number) { return number == (is_factor ? 1 : 0); };
    return constant.numel() > 0 && is_neutral(load_real(constant, 0)) &&
           std::ranges::all_of(constant.to_doubles(), is_neutral);
  }

  // The factor or the addend for each place along `dim`. Empty if it varies along another, or if
  // weights could overflow or vanish by it.
  std::vector<double> along(const Type& type, size_t dim) const {
    const size_t skipped = type.rank() - constant.rank();
    const int64_t count = dim >= skipped ? constant.sizes[dim - skipped] : 1;
    if (constant.numel() != count) return {};
    std::vector<double> numbers = constant.to_doubles();
    double largest = 0;
    for (double& number : numbers) {
      if (is_inverse) number = is_factor ? 1 / number : -number;
      largest = std::isnan(number) ? INFINITY : std::max(largest, std::abs(number));
    }
    const double least = !is_factor ? 0 : is_half(type.dtype) ? 0x1p-6 : 0x1p-24;
    if (largest < least || largest > 0x1p24 || is_subnormal(largest, type.dtype)) return {};
    return numbers;
  }
};

std::optional<AffineStep> affine_step(const Function& function, const Op& op) {
  const bool is_inverse = op.is("aten::div.out") || op.is("aten::sub.out");
  const bool is_factor = op.is("aten::mul.out") || op.is("aten::div.out");
  const bool is_addend = (op.is("aten::add.out") || op.is("aten::sub.out")) &&
                         function.known_number(op.arguments[2]) == 1;
  if (!is_factor && !is_addend) return std::nullopt;
  const size_t side = !is_inverse && function.constant(op.arguments[0]) != nullptr ? 0 : 1;
  const Tensor* constant = function.constant(op.arguments[side]);
  const Type& source = function.type(op.operand(1 - side));
  const Type& result = function.type(op.result());
  if (constant == nullptr || source.sizes != result.sizes || source.dtype != result.dtype ||
      !is_floating(result.dtype)) {
    return std::nullopt;
  }
  return AffineStep{op.operand(1 - side), *constant, is_factor, is_inverse};
}

std::vector<double> repeated(std::vector<double> numbers, int64_t count) {
  if (numbers.size() == 1) numbers.assign(count, double{numbers[0]});
  return numbers;
}

class ScaleFolder {
 public:
  explicit ScaleFolder(Function& function) : function_(function) {}

  void fold_backward(Op& op) {
    const auto step = affine_step(function_, op);
    if (!step) return;
    if (step->changes_nothing() || fold_into_producer(*step, step->source) ||
        scale_operand_instead(*step, op)) {
      function_.bypass(op, step->source);
    }
  }

  // So goes the weight and the bias of a norm, if only linear layers read it.
  void fold_forward(Op& op) {
    const auto step = affine_step(function_, op);
    const Type& type = function_.type(op.result());
    if (!step || type.dtype != DType::Float32 || type.rank() == 0) return;
    const std::vector<double> numbers =
        repeated(step->along(type, type.rank() - 1), type.bounds.back());
    std::vector<LayerWeights> layers;
    for (Op* user : function_[op.result()].users) {
      const auto layer =
          user->is("aten::linear.out") ? LayerWeights::of(function_, *user) : std::nullopt;
      if (!layer || layer->is_shared() || numbers.empty()) return;
      layers.push_back(*layer);
    }
    // Before so many outputs the step takes under half a percent of the time, which is not worth a
    // copy of the weights.
    constexpr int64_t kMostOutputs = 2048;
    int64_t outputs = 0;
    for (const LayerWeights& layer : layers) outputs += layer.channels();
    if (outputs > kMostOutputs) return;
    for (LayerWeights& layer : layers) {
      step->is_factor ? layer.scale_inputs(numbers, {}) : layer.scale_inputs({}, numbers);
    }
    function_.bypass(op, step->source);
    if (Op* before = function_.producer(step->source)) {
      mark_rescaled(*before);
      fold_forward(*before);
    }
  }

 private:
  Op* private_producer(Id id) const {
    return function_.only_user(id) != nullptr ? function_.producer(id) : nullptr;
  }

  bool fold_into_producer(const AffineStep& step, Id id) {
    Op* op = private_producer(id);
    const bool is_folded = op != nullptr && fold_into(step, *op, id);
    if (is_folded) mark_rescaled(*op);
    return is_folded;
  }

  // A lone factor passes through views, and through a product of two tensors. That is how the scale
  // of attention reaches the weight of the queries.
  bool fold_into(const AffineStep& step, Op& op, Id id) {
    if (std::optional<LayerWeights> layer = LayerWeights::of(function_, op)) {
      const std::vector<double> numbers =
          repeated(step.constant.numel() == 1 ? step.along(function_.type(step.source), 0)
                                              : step.along(function_.type(id), layer->result_dim()),
                   layer->channels());
      if (numbers.empty() || (step.is_factor && layer->is_shared())) return false;
      return step.is_factor ? layer->scale_results(numbers, {}) : layer->scale_results({}, numbers);
    }
    if (!step.is_factor || step.constant.numel() != 1) return false;
    if (is_product_of_tensors(op) && fold_into_producer(step, op.operand(0))) return true;
    if (is_product_of_tensors(op)) return fold_into_producer(step, op.operand(1));
    return op.op->traits.is(Family::Reshape, Family::Permute, Family::Transpose, Family::Slice) &&
           fold_into_producer(step, op.operand(0));
  }

  static bool is_product_of_tensors(const Op& op) {
    return op.op->traits.is(Family::Product) && op.arguments.size() == 2;
  }

  // Attention's scores outnumber its queries.
  bool scale_operand_instead(const AffineStep& step, Op& scaling) {
    Op* product = private_producer(step.source);
    const Type& type = function_.type(step.source);
    if (product == nullptr || !is_product_of_tensors(*product) || !step.is_factor ||
        step.constant.rank() != 0 || step.along(type, 0).empty() || is_half(type.dtype)) {
      return false;
    }
    const Id left = product->operand(0);
    if (function_.type(left).max_bytes() >= type.max_bytes()) return false;
    std::vector<Argument> arguments = scaling.arguments;
    std::ranges::replace_if(
        arguments, [&](const Argument& argument) { return argument == step.source; }, left);
    const Id scaled = function_.insert_value(*product, scaling.op->name, std::move(arguments),
                                             function_.type(left));
    function_.set_arguments(*product, {scaled, product->arguments[1]});
    mark_rescaled(*function_.producer(scaled));
    mark_rescaled(*product);
    return true;
  }

  Function& function_;
};

}  // namespace

void fold_scales_backward(Function& function) {
  ScaleFolder folder(function);
  walk(function.body(), [&](Op& op) { folder.fold_backward(op); });
}

void fold_scales(Function& function) {
  fold_scales_backward(function);
  ScaleFolder folder(function);
  walk(function.body(), [&](Op& op) {
    if (!op.results.empty()) folder.fold_forward(op);
  });
}

}  // namespace etlens::ir
