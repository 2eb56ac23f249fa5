#include <set>

#include <etlens/ops/views.h>
#include <etlens/runtime/tuning/passes.h>

namespace etlens::tuning {
namespace {

// Layouts are chosen later, so a copy into another one changes nothing here.
bool changes_nothing(Draft& draft, const Task& task) {
  static const std::set<std::string_view> kCopies = {"aten::_to_copy.out",
                                                     "aten::alias_copy.out",
                                                     "aten::clone.out",
                                                     "aten::detach_copy.out",
                                                     "aten::lift_fresh_copy.out",
                                                     "dim_order_ops::_clone_dim_order.out",
                                                     "dim_order_ops::_to_dim_order_copy.out"};
  const bool is_copy = kCopies.contains(task.op->name);
  if (!is_copy && !task.is(kReshape) && !task.is("aten::expand_copy.out") &&
      !task.is("aten::slice_copy.Tensor_out")) {
    return false;
  }
  const ValueId source = task.arguments[0];
  const ValueId result = task.result();
  if (draft.is_pinned(result) || draft.is_mutable(source)) return false;
  const bool has_fixed_shape = draft.is_static(source) && draft.is_static(result);
  return draft.spec(source).dtype == draft.spec(result).dtype &&
         draft.sizes(source) == draft.sizes(result) && (is_copy || has_fixed_shape);
}

void skip_earlier_reshape(Draft& draft, Task& task) {
  const ValueId middle = task.arguments[0];
  Task* earlier = draft.producer(middle);
  if (earlier == nullptr || !earlier->is(kReshape) || draft.is_pinned(middle) ||
      draft.is_mutable(earlier->arguments[0])) {
    return;
  }
  draft.set_argument(task, 0, earlier->arguments[0]);
  if (draft.users(middle).empty()) draft.remove(*earlier, {Fate::Kind::View});
}

// Each slice can then become a view.
void split_into_slices(Draft& draft, Task& task) {
  const ValueId source = task.arguments[0];
  const auto dim = draft.known_number(task.arguments[2]);
  const auto is_static = [&](ValueId id) { return draft.is_static(id); };
  if (!dim || !is_static(source) ||
      !std::all_of(task.results.begin(), task.results.end(), is_static)) {
    return;
  }
  const size_t axis = existing_dim(truncate_to_integer(*dim), draft.sizes(source).size());
  int64_t start = 0;
  for (const ValueId result : task.results) {
    const int64_t length = draft.sizes(result)[axis];
    draft.insert(task, "aten::narrow_copy.out",
                 {source, task.arguments[2], draft.add_value(start), draft.add_value(length)},
                 {result});
    start += length;
  }
  task.is_original = false;  // Its slices run in its place.
  draft.remove(task, {Fate::Kind::View});
}

}  // namespace

void simplify_copies(Draft& draft) {
  for (Task& task : draft.tasks()) {
    if (task.op == nullptr || task.is_removed) continue;
    if (task.is(kReshape)) skip_earlier_reshape(draft, task);
    if (changes_nothing(draft, task)) {
      draft.bypass(task, task.arguments[0], {Fate::Kind::View});
    } else if (task.is("aten::split_with_sizes_copy.out") ||
               task.is("aten::split_copy.Tensor_out")) {
      split_into_slices(draft, task);
    }
  }
}

}  // namespace etlens::tuning
