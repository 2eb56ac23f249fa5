#include <etlens/ops/views.h>
#include <etlens/targets/host/host.h>

namespace etlens::ir {
namespace {

bool is_channels_last(const Tensor& layout) {
  return layout.rank() == 4 && layout.sizes[1] > 1 && layout.strides[1] == 1 &&
         layout.sizes[2] * layout.sizes[3] > 1;
}

bool has_dense_rows(const Tensor& layout) {
  for (size_t dim = layout.rank(); dim-- > 0;) {
    if (layout.sizes[dim] != 1) return layout.strides[dim] <= 1;
  }
  return true;
}

class LayoutChooser {
 public:
  explicit LayoutChooser(Function& function) : function_(function) {}

  void visit(Op& op) {
    if (!op.is_pure()) return;
    op.is_view = try_view(op);
    for (const Id id : op.results) {
      if (op.is_view || function_[id].is_pinned) continue;
      function_[id].type.dim_order = function_.type(id).rank() == 4 ? best_order(op) : Dims();
    }
  }

 private:
  struct Strides {
    std::optional<Tensor> layout;  // At the largest sizes. Absent if a view's arguments vary.
    bool is_exact = false;         // They are those of every call.
    bool is_contiguous = false;    // In every call.
  };

  Strides strides_of(Id id) const {
    if (const auto view = views_.find(id); view != views_.end()) return view->second;
    if (const Tensor* tensor = function_.constant(id)) {
      return {*tensor, true, tensor->is_contiguous()};
    }
    const Type& type = function_.type(id);
    return {type.layout(), type.is_static(), type.dim_order.empty()};
  }

  // For a result of rank 4.
  Dims best_order(const Op& op) const {
    const Layout layout = op.op->traits.layout;
    if (layout == Layout::TokensBeforeHeads) return {0, 2, 1, 3};
    bool has_channels_last = false;
    op.for_each_operand([&](Id id) {
      const std::optional<Tensor> operand = strides_of(id).layout;
      has_channels_last = has_channels_last || (operand && is_channels_last(*operand));
    });
    const bool follows = layout == Layout::LikeOperands && has_channels_last;
    return layout == Layout::ChannelsLast || follows ? Dims{0, 2, 3, 1} : Dims();
  }

  std::optional<Strides> reshape_as_view(const Op& op) const {
    const Strides source = strides_of(op.operand(0));
    const Type& result = function_.type(op.result());
    const bool is_exact = source.is_exact && result.is_static();
    if (source.is_contiguous) {
      return Strides{Tensor::without_data(result.dtype, result.bounds), is_exact, true};
    }
    const auto layout = is_exact ? reshaped(source.layout.value(), result.bounds) : std::nullopt;
    if (!layout) return std::nullopt;
    return Strides{layout, true, layout->is_contiguous()};
  }

  std::optional<Strides> view_by_rule(const Op& op) const {
    const Strides source = strides_of(op.operand(0));
    const auto is_known = [&](const Argument& argument) { return function_.is_known(argument); };
    if (!source.layout || !std::all_of(op.arguments.begin() + 1, op.arguments.end(), is_known)) {
      return Strides();
    }
    std::vector<Operand> operands = op.operands([&](Id id) { return function_.stand_in(id); });
    operands[0] = *source.layout;
    try {
      const Tensor layout = evaluate_view(*op.op, operands);
      // A permutation undoes a dim order at any sizes, if it does so at the largest.
      const bool always_holds =
          source.is_exact ||
          (op.op->traits.is(Family::Permute, Family::Transpose) && !views_.contains(op.operand(0)));
      return Strides{layout, source.is_exact, always_holds && layout.is_contiguous()};
    } catch (const Error&) {
      return std::nullopt;  // Dynamic sizes need not fit together at their bounds.
    }
  }

  // A copy is still worth making if it spares its users strides that they are slow on.
  bool suits_users(const Strides& view, Id id) const {
    if (view.layout && has_dense_rows(*view.layout)) return true;
    const bool is_followable = view.layout && is_channels_last(*view.layout);
    return std::ranges::all_of(function_[id].users, [&](const Op* user) {
      if (user->op == nullptr) return false;
      const Traits& traits = user->op->traits;
      return user->op->view != nullptr || traits.takes_any_strides || traits.is(Family::Scalar) ||
             (is_followable && traits.layout == Layout::LikeOperands);
    });
  }

  bool try_view(const Op& op) {
    if (op.op->view == nullptr && !op.is(kReshape)) return false;
    const Id source = op.operand(0);
    const Id result = op.result();
    if (function_[result].is_pinned || function_.is_mutable(source) ||
        function_.type(source).dtype != function_.type(result).dtype) {
      return false;
    }
    const std::optional<Strides> view = op.is(kReshape) ? reshape_as_view(op) : view_by_rule(op);
    if (!view || !suits_users(*view, result)) return false;
    views_[result] = *view;
    return true;
  }

  Function& function_;
  std::map<Id, Strides> views_;
};

}  // namespace

void choose_layouts(Function& function) {
  LayoutChooser chooser(function);
  walk(function.body(), [&](Op& op) { chooser.visit(op); });
}

}  // namespace etlens::ir
