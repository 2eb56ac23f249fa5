#include <map>

#include <etlens/planner/scopes.h>

namespace etlens::planner {

ScopeTree::ScopeTree(std::span<const Buffer> buffers) {
  using Numbers = std::map<std::pair<uint32_t, int32_t>, uint32_t>;
  Numbers choices;  // By scope and the caller's name for the choice.
  Numbers sides;    // By choice and side.
  buffer_scopes_.reserve(buffers.size());
  for (const Buffer& buffer : buffers) {
    uint32_t scope = 0;
    for (const Branch& branch : buffer.branches) {
      const uint32_t choice =
          choices.try_emplace({scope, branch.choice}, choices.size()).first->second;
      const auto [side, is_new] = sides.try_emplace({choice, branch.side}, scopes_.size());
      if (is_new) {
        scopes_.push_back({scope, choice, scopes_[scope].depth + 1});
        sides_.resize(choices.size());
        sides_[choice].push_back(side->second);
      }
      scope = side->second;
    }
    buffer_scopes_.push_back(scope);
  }
}

bool ScopeTree::can_coexist(uint32_t scope, uint32_t other) const {
  while (scopes_[scope].depth > scopes_[other].depth) scope = scopes_[scope].parent;
  while (scopes_[other].depth > scopes_[scope].depth) other = scopes_[other].parent;
  for (; scope != other; scope = scopes_[scope].parent, other = scopes_[other].parent) {
    if (scopes_[scope].choice == scopes_[other].choice) return false;
  }
  return true;
}

}  // namespace etlens::planner
