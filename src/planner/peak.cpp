#include <algorithm>
#include <tuple>

#include <etlens/core/bytes.h>
#include <etlens/planner/planner.h>
#include <etlens/planner/scopes.h>

namespace etlens::planner {
namespace {

/// The live bytes on the heaviest path: a scope's own, and each of its choices' heaviest side.
class LiveBytes {
 public:
  explicit LiveBytes(const ScopeTree& tree) : tree_(&tree), bytes_(tree.scopes().size()) {}

  uint64_t total() const { return bytes_[0]; }

  /// Something in `scope` that took `before` bytes now takes `after`.
  void change(uint32_t scope, uint64_t before, uint64_t after) {
    const uint64_t bytes = checked_add(bytes_[scope] - before, after);
    if (scope == 0) {
      bytes_[0] = bytes;
      return;
    }
    const uint64_t heaviest_before = bytes_[heaviest_side_beside(scope)];
    bytes_[scope] = bytes;
    change(tree_->scopes()[scope].parent, heaviest_before, bytes_[heaviest_side_beside(scope)]);
  }

  bool is_on_heaviest_path(uint32_t scope) const {
    for (; scope != 0; scope = tree_->scopes()[scope].parent) {
      if (heaviest_side_beside(scope) != scope) return false;
    }
    return true;
  }

 private:
  uint32_t heaviest_side_beside(uint32_t scope) const {
    const std::vector<uint32_t>& sides = tree_->sides_by_choice()[tree_->scopes()[scope].choice];
    return *std::ranges::max_element(sides, {}, [&](uint32_t side) { return bytes_[side]; });
  }

  const ScopeTree* tree_;
  std::vector<uint64_t> bytes_;
};

}  // namespace

Peak find_peak(std::span<const Buffer> buffers) {
  std::vector<std::tuple<int64_t, bool, size_t>> events;  // At one time, deaths come first.
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].lower >= buffers[i].upper) continue;
    events.emplace_back(buffers[i].lower, true, i);
    events.emplace_back(buffers[i].upper, false, i);
  }
  std::ranges::sort(events);

  const ScopeTree tree(buffers);
  Peak peak;
  LiveBytes live(tree);
  for (const auto& [time, is_birth, i] : events) {
    const uint64_t size = buffers[i].size;
    live.change(tree.scope_of(i), is_birth ? 0 : size, is_birth ? size : 0);
    if (live.total() > peak.bytes) peak = {live.total(), time};
  }

  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].lower > peak.time || buffers[i].upper <= peak.time) continue;
    peak.buffers.push_back(i);
    live.change(tree.scope_of(i), 0, buffers[i].size);
  }
  std::erase_if(peak.buffers,
                [&](size_t i) { return !live.is_on_heaviest_path(tree.scope_of(i)); });
  return peak;
}

}  // namespace etlens::planner
