#include <algorithm>

#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

// A loop's results feed its next turn, but a cond's can go one by one.
void drop_unused_results(Function& function, Op& cond) {
  for (Region& branch : cond.regions) {
    std::vector<Argument> kept;
    for (size_t i = 0; i < cond.results.size(); ++i) {
      if (function.is_used(cond.results[i])) kept.push_back(branch.outputs()[i]);
    }
    function.set_arguments(branch.ops.back(), std::move(kept));
  }
  std::erase_if(cond.results, [&](Id id) { return !function.is_used(id); });
}

// From the last operation to the first, so that each is reached after all that could use it.
void sweep(Function& function, Region& region) {
  for (auto op = region.ops.rbegin(); op != region.ops.rend(); ++op) {
    if (op->is_removed || op->is_guard() || op->kind == Op::Kind::Yield ||
        op->kind == Op::Kind::Opaque) {
      continue;
    }
    if (!function.has_used_result(*op)) {
      function.remove(*op);
      continue;
    }
    if (op->kind == Op::Kind::Cond) drop_unused_results(function, *op);
    for (Region& inner : op->regions) sweep(function, inner);
  }
}

}  // namespace

void remove_dead_code(Function& function) { sweep(function, function.body()); }

}  // namespace etlens::ir
