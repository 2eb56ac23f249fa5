// The state that a program's methods have in common.
#pragma once

#include <set>
#include <string>
#include <vector>

#include <etlens/program/program.h>

namespace etlens {

/// State that lies at the same place in two or more methods.
struct SharedBuffer {
  struct Use {
    const Method* method = nullptr;
    ValueId value = 0;
  };

  std::string name;  // Empty if the file does not name its buffers.
  Placement placement;
  uint64_t size = 0;
  std::vector<Use> uses;  // In the order of the methods.
};

struct SharedState {
  /// Those that hold only state, on whose layout all methods agree. So one copy serves them all.
  std::set<uint32_t> arenas;
  std::vector<SharedBuffer> buffers;  // By arena and offset.

  /// Null unless that method shares that value.
  const SharedBuffer* find(const Method& method, ValueId value) const;
};

/// A file has no flag for sharing. Upstream's share_mutable_buffers, like our compiler, gives state
/// an arena of its own, after the first. State in the first arena is its method's alone, even if
/// another method has a buffer of that name.
///
/// The program must be well formed, and outlive the result.
SharedState shared_state_of(const Program& program);

}  // namespace etlens
