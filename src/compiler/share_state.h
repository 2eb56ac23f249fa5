// Makes one buffer of the state that several methods have in common, as it is in PyTorch.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include <etlens/compiler/method_writer.h>
#include <etlens/graph/model.h>

namespace etlens::compiler {

/// The arena that upstream's share_mutable_buffers gives to state.
constexpr uint32_t kStateArena = 2;

/// A buffer that some method changes, and the methods that use it.
struct StateBuffer {
  std::string name;
  Tensor initial_value;
  std::vector<size_t> methods;  // Indices, ascending.

  bool is_shared() const { return methods.size() > 1; }
};

struct ProgramState {
  std::vector<StateBuffer> buffers;
  /// The names of those that are kept apart only because their types or initial values differ.
  std::set<std::string> mismatched;
};

/// The models must be functional. With `shares`, buffers of the same name, type and initial value
/// are one, and a model that only reads such a buffer is marked as changing it, so that no pass
/// takes it for a constant.
ProgramState gather_state(std::span<Model> models, bool shares);

/// Gives each buffer bytes of its own in the state arena, where no other method can overwrite it,
/// even if an app lets all methods use the same arenas.
void place_state(std::span<const StateBuffer> buffers, std::span<MethodWriter> writers);

}  // namespace etlens::compiler
