// The nesting of conds, which decides whether two buffers can exist in one run.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <etlens/planner/planner.h>

namespace etlens::planner {

/// Scope 0 is the whole method, and every other is one side of a choice within a scope.
class ScopeTree {
 public:
  struct Scope {
    uint32_t parent = 0;  // Always a smaller number, except at the root.
    uint32_t choice = 0;  // Numbered from 0, across all scopes.
    uint32_t depth = 0;
  };

  explicit ScopeTree(std::span<const Buffer> buffers);

  const std::vector<Scope>& scopes() const { return scopes_; }
  const std::vector<std::vector<uint32_t>>& sides_by_choice() const { return sides_; }
  uint32_t scope_of(size_t buffer) const { return buffer_scopes_[buffer]; }

  bool can_coexist(uint32_t scope, uint32_t other) const;

 private:
  std::vector<Scope> scopes_{1};
  std::vector<std::vector<uint32_t>> sides_;
  std::vector<uint32_t> buffer_scopes_;
};

}  // namespace etlens::planner
