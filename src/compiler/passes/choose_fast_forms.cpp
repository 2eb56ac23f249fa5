// The stock runtime has vectorized kernels for mm, linear, add and mul, but only simple loops for
// addmm and pow.
#include <etlens/compiler/passes/passes.h>
#include <etlens/compiler/passes/rewriter.h>

namespace etlens::compiler {
namespace {

// Only the optimized kernels have `linear`, so it is used just where it saves this much of the
// file.
constexpr size_t kLargeWeightBytes = 4 << 20;

class FormChooser {
 public:
  explicit FormChooser(Model& model) : rewriter_(model) {
    for (const Argument& input : model.exported.graph.inputs) {
      const Tensor* weight = rewriter_.constant(input);
      if (weight != nullptr && weight->rank() == 2 && weight->is_contiguous() &&
          weight->nbytes() >= kLargeWeightBytes && rewriter_.use_count(input) > 0) {
        large_matrices_.try_emplace(weight->data, input);
      }
    }
  }

  void run() {
    rewriter_.run([&](Node& node) {
      if (node.outputs.size() == 1 && is_wide_float(node.outputs[0])) choose(node);
      return Rewriter::Verdict::Keep;
    });
  }

 private:
  // In a narrower type, one more step would round once more.
  bool is_wide_float(const Argument& value) const {
    const TensorType* type = rewriter_.type(value);
    return type != nullptr && (type->dtype == DType::Float32 || type->dtype == DType::Float64);
  }

  void choose(Node& node) {
    if (node.op == "aten.addmm.default") {
      split_addmm(node);
    } else if (node.op == "aten.mm.default") {
      if (const Argument* tied = stored_transpose(operand(node, 1))) {
        set_call(node, "aten.linear.default", {operand(node, 0), *tied, Argument()});
      }
    } else if (node.op == "aten.pow.Tensor_Scalar" && literal_number(operand(node, 1)) == 2 &&
               is_wide_float(operand(node, 0))) {
      set_call(node, "aten.mul.Tensor", {operand(node, 0), operand(node, 0)});
    }
  }

  // The transpose of `matrix`, if the file holds that anyway. A language model's last layer often
  // shares its weight with the embedding.
  const Argument* stored_transpose(const Argument& matrix) const {
    const Tensor* view = rewriter_.constant(matrix);
    const auto found = view != nullptr ? large_matrices_.find(view->data) : large_matrices_.end();
    if (view == nullptr || found == large_matrices_.end()) return nullptr;
    const Tensor& stored = *rewriter_.constant(found->second);
    const bool is_transpose = view->dtype == stored.dtype &&
                              view->sizes == Dims{stored.sizes[1], stored.sizes[0]} &&
                              view->strides == Dims{stored.strides[1], stored.strides[0]};
    return is_transpose ? &found->second : nullptr;
  }

  // beta * bias + alpha * (a @ b)
  void split_addmm(Node& node) {
    const Argument& beta = operand(node, 3);
    const Argument& alpha = operand(node, 4);
    // The stock `add` cannot be trusted with a factor.
    if (literal_number(beta) != 1) return;
    const TensorType type = *rewriter_.type(node.outputs[0]);
    const Argument* tied = stored_transpose(operand(node, 2));
    Argument product = tied != nullptr
                           ? rewriter_.insert_before(node, "aten.linear.default",
                                                     {operand(node, 1), *tied, Argument()}, type)
                           : rewriter_.insert_before(node, "aten.mm.default",
                                                     {operand(node, 1), operand(node, 2)}, type);
    if (literal_number(alpha) != 1) {
      product = rewriter_.insert_before(node, "aten.mul.Scalar", {product, alpha}, type);
    }
    set_call(node, "aten.add.Tensor", {product, operand(node, 0), beta});
  }

  Rewriter rewriter_;
  std::unordered_map<const std::byte*, Argument> large_matrices_;
};

}  // namespace

void choose_fast_forms(Model& model) { FormChooser(model).run(); }

}  // namespace etlens::compiler
