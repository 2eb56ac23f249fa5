#include <set>

#include <etlens/ops/views.h>
#include <etlens/runtime/tuning/passes.h>

namespace etlens::tuning {
namespace {

// As fast on any strides as on dense ones, or about to copy anyway.
bool takes_any_strides(const Task& task) {
  static const std::set<std::string_view> kNames = {
      "aten::addmm.out",       "aten::alias_copy.out",
      "aten::bmm.out",         "aten::cat.out",
      "aten::linear.out",      "aten::mm.out",
      "etlens::attention.out", "etlens::convolution.out",
      "etlens::linear.out",    kReshape};
  return task.op != nullptr && (task.op->view != nullptr || kNames.contains(task.op->name));
}

// Fastest when the result is laid out like the arguments, whichever way that is.
bool follows_layout(const Task& task) {
  static const std::set<std::string_view> kNames = {"_adaptive_avg_pool2d",
                                                    "_native_batch_norm_legit_no_training",
                                                    "add",
                                                    "avg_pool2d",
                                                    "cat",
                                                    "clamp",
                                                    "constant_pad_nd",
                                                    "div",
                                                    "elu",
                                                    "gelu",
                                                    "hardtanh",
                                                    "leaky_relu",
                                                    "max_pool2d_with_indices",
                                                    "maximum",
                                                    "mean",
                                                    "minimum",
                                                    "mul",
                                                    "narrow_copy",
                                                    "relu",
                                                    "sigmoid",
                                                    "slice_copy",
                                                    "sub",
                                                    "tanh",
                                                    "upsample_bilinear2d",
                                                    "upsample_nearest2d"};
  if (task.op == nullptr) return false;
  std::string_view name = task.op->name;
  name.remove_prefix(name.rfind(':') + 1);
  return kNames.contains(name.substr(0, name.find('.')));
}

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
  explicit LayoutChooser(Draft& draft) : draft_(draft) {}

  void visit(Task& task) {
    if (task.op == nullptr || task.is_removed) return;
    if (try_view(task)) {
      task.is_view = true;
      if (task.is_original) draft_.fates()[task.origin] = {Fate::Kind::View};
      return;
    }
    for (const ValueId id : task.results) {
      if (draft_.method().tensor(id) == nullptr || draft_.is_pinned(id)) continue;
      const Dims order = best_order(task, draft_.sizes(id).size());
      draft_.spec(id).dim_order = order;
    }
  }

 private:
  // Strides at the largest sizes; nothing for a view whose arguments change from call to call.
  std::optional<Tensor> layout_of(ValueId id) {
    if (const auto view = views_.find(id); view != views_.end()) return view->second.layout;
    if (const Tensor* constant = draft_.constant(id)) return *constant;
    const TensorSpec& spec = draft_.spec(id);
    return Tensor{spec.dtype, spec.sizes, spec.strides()};
  }

  // Whether those are the strides of every call.
  bool is_exact(ValueId id) {
    const auto view = views_.find(id);
    return view != views_.end() ? view->second.is_exact : draft_.is_static(id);
  }

  bool is_always_contiguous(ValueId id) {
    if (const auto view = views_.find(id); view != views_.end()) return view->second.is_contiguous;
    if (const Tensor* constant = draft_.constant(id)) return constant->is_contiguous();
    return draft_.spec(id).dim_order == identity_order(draft_.sizes(id).size());
  }

  Dims best_order(const Task& task, size_t rank) {
    if (rank != 4) return identity_order(rank);
    const Dims channels_last = {0, 2, 3, 1};
    if (task.is("etlens::convolution.out")) return channels_last;
    if (task.is("etlens::attention.out")) return {0, 2, 1, 3};  // Heads are joined next.
    if (!follows_layout(task)) return identity_order(rank);
    for (const ValueId argument : task.arguments) {
      for (const ValueId id : draft_.tensors_in(argument)) {
        const auto layout = layout_of(id);
        if (layout && is_channels_last(*layout)) return channels_last;
      }
    }
    return identity_order(rank);
  }

  struct View {
    std::optional<Tensor> layout;
    bool is_exact = false;
    bool is_contiguous = false;
  };

  std::optional<View> reshape_as_view(const Task& task) {
    const ValueId source = task.arguments[0];
    const Dims sizes = draft_.sizes(task.result());
    const bool is_fixed = is_exact(source) && draft_.is_static(task.result());
    if (is_always_contiguous(source)) {
      return View{Tensor::without_data(draft_.spec(source).dtype, sizes), is_fixed, true};
    }
    const auto layout = is_fixed ? reshaped(layout_of(source).value(), sizes) : std::nullopt;
    if (!layout) return std::nullopt;
    return View{layout, true, layout->is_contiguous()};
  }

  std::optional<View> view_by_rule(const Task& task) {
    const ValueId source = task.arguments[0];
    const auto source_layout = layout_of(source);
    const auto is_known = [&](ValueId id) { return draft_.is_known(id); };
    if (!source_layout ||
        !std::all_of(task.arguments.begin() + 1, task.arguments.end(), is_known)) {
      return View();
    }
    std::vector<Operand> operands = {*source_layout};
    for (size_t i = 1; i < task.arguments.size(); ++i) {
      operands.push_back(draft_.operand(task.arguments[i]));
    }
    try {
      const Tensor layout = evaluate_view(*task.op, operands);
      if (is_exact(source) && layout.sizes != draft_.sizes(task.result())) return std::nullopt;
      return View{layout, is_exact(source), is_exact(source) && layout.is_contiguous()};
    } catch (const Error&) {
      return std::nullopt;  // It is reported if and when the instruction runs.
    }
  }

  // A copy is still worth making if it spares its users strides that they are slow on.
  bool suits_users(const View& view, ValueId id) const {
    if (view.layout && has_dense_rows(*view.layout)) return true;
    const bool is_followable = view.layout && is_channels_last(*view.layout);
    return std::all_of(draft_.users(id).begin(), draft_.users(id).end(), [&](const Task* user) {
      return takes_any_strides(*user) || (is_followable && follows_layout(*user));
    });
  }

  bool try_view(const Task& task) {
    if (task.op->view == nullptr && !task.is(kReshape)) return false;
    const ValueId source = task.arguments[0];
    const ValueId result = task.result();
    if (draft_.is_pinned(result) || draft_.is_mutable(source) ||
        draft_.spec(source).dtype != draft_.spec(result).dtype) {
      return false;
    }
    const std::optional<View> view = task.is(kReshape) ? reshape_as_view(task) : view_by_rule(task);
    if (!view || !suits_users(*view, result)) return false;
    views_[result] = *view;
    return true;
  }

  Draft& draft_;
  std::map<ValueId, View> views_;
};

}  // namespace

void choose_layouts(Draft& draft) {
  LayoutChooser chooser(draft);
  for (Task& task : draft.tasks()) chooser.visit(task);
}

}  // namespace etlens::tuning
