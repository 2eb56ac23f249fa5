// Adds values and instructions to a method, one at a time.
#pragma once

#include <map>

#include <etlens/graph/debug_map.h>
#include <etlens/ir/type.h>
#include <etlens/program/program.h>

namespace etlens::compiler {

class MethodWriter {
 public:
  MethodWriter() { method.arena_sizes = {0, 0}; }

  ValueId add(ValueSpec value);

  /// Shared with every other use of that literal, so nothing may write to it.
  ValueId literal(const Value& value);

  /// A number or a tensor. Each planned tensor starts out in bytes of its own, and the planner then
  /// packs them.
  ValueId add_variable(const ir::Type& type, bool is_planned);

  /// The kernel calls that follow belong to the node with this handle; zero for none.
  void set_handle(int64_t handle) { handle_ = handle; }
  int64_t handle() const { return handle_; }

  /// `args` ends with the `out` ones. `returned` repeats the result, which prim ops do not do.
  void call(std::string_view op, std::vector<ValueId> args, std::optional<ValueId> returned = {});
  void call(OperatorName op, std::vector<ValueId> args);

  /// `handles` are those of the nodes that the delegate computes.
  void call(Delegate delegate, std::vector<ValueId> inputs, const std::vector<ValueId>& outputs,
            DebugHandles handles);

  /// Copies a tensor, or moves a number.
  void assign(ValueId to, ValueId from);

  int32_t here() const { return static_cast<int32_t>(method.instructions.size()); }

  /// Returns the jump's index, for `land`. With no condition, it is always taken.
  int32_t jump_unless(std::optional<ValueId> condition, int32_t destination = 0);

  /// Makes that jump go to the next instruction that is added.
  void land(int32_t jump);

  Method method;
  DebugMap debug_map;

 private:
  int64_t handle_ = 0;
  std::map<std::string, int32_t, std::less<>> operators_;
  std::map<std::pair<size_t, std::string>, ValueId> literals_;
};

}  // namespace etlens::compiler
