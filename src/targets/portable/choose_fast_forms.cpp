// The stock runtime has vectorized kernels for mm, linear, add and mul, but only simple loops for
// addmm and pow.
#include <unordered_map>

#include <etlens/targets/portable/portable.h>

namespace etlens::ir {
namespace {

// Only the optimized kernels have `linear`, so it is used just where it saves this much of the
// file.
constexpr size_t kLargeWeightBytes = 4 << 20;

class FormChooser {
 public:
  explicit FormChooser(Function& function) : function_(function) {
    for (const Id id : function.ids()) {
      const Tensor* weight = function.constant(id);
      if (weight != nullptr && weight->rank() == 2 && weight->is_contiguous() &&
          weight->nbytes() >= kLargeWeightBytes && function.is_used(id)) {
        large_matrices_.try_emplace(weight->data, id);
      }
    }
  }

  void visit(Op& op) {
    if (op.results.size() != 1 || !is_wide_float(op.result())) return;
    const std::vector<Argument>& args = op.arguments;
    if (op.is("aten::addmm.out")) {
      split_addmm(op);
    } else if (op.is("aten::mm.out")) {
      if (const auto tied = stored_transpose(args[1])) {
        function_.set_call(op, "aten::linear.out", {args[0], *tied, None()});
      }
    } else if (op.is("aten::pow.Tensor_Scalar_out") && function_.known_number(args[1]) == 2 &&
               is_wide_float(args[0])) {
      function_.set_call(op, "aten::mul.out", {args[0], args[0]});
    }
  }

 private:
  // In a narrower type, one more step would round once more.
  bool is_wide_float(const Argument& argument) const {
    const Type* type = function_.tensor_type(argument);
    return type != nullptr && (type->dtype == DType::Float32 || type->dtype == DType::Float64);
  }

  // The transpose of `matrix`, if the file holds that anyway. A language model's last layer often
  // shares its weight with the embedding.
  std::optional<Id> stored_transpose(const Argument& matrix) const {
    const Tensor* view = function_.constant(matrix);
    const auto found = view != nullptr ? large_matrices_.find(view->data) : large_matrices_.end();
    if (view == nullptr || found == large_matrices_.end()) return std::nullopt;
    const Tensor* stored = function_.constant(found->second);
    const bool is_transpose = stored != nullptr && view->dtype == stored->dtype &&
                              view->sizes == Dims{stored->sizes[1], stored->sizes[0]} &&
                              view->strides == Dims{stored->strides[1], stored->strides[0]};
    return is_transpose ? std::optional(found->second) : std::nullopt;
  }

  // beta * bias + alpha * (a @ b)
  void split_addmm(Op& op) {
    const std::vector<Argument>& args = op.arguments;
    const Argument& beta = args[3];
    const Argument& alpha = args[4];
    // The stock `add` cannot be trusted with a factor.
    if (function_.known_number(beta) != 1) return;
    const Type& type = function_.type(op.result());
    const auto tied = stored_transpose(args[2]);
    Id product =
        tied ? function_.insert_value(op, "aten::linear.out", {args[1], *tied, None()}, type)
             : function_.insert_value(op, "aten::mm.out", {args[1], args[2]}, type);
    if (function_.known_number(alpha) != 1) {
      product = function_.insert_value(op, "aten::mul.Scalar_out", {product, alpha}, type);
    }
    function_.set_call(op, "aten::add.out", {product, args[0], beta});
  }

  Function& function_;
  std::unordered_map<const std::byte*, Id> large_matrices_;
};

}  // namespace

void choose_fast_forms(Function& function) {
  FormChooser chooser(function);
  walk(function.body(), [&](Op& op) { chooser.visit(op); });
}

}  // namespace etlens::ir
