// Writes the calls of the IR as a method's instructions.
#pragma once

#include <functional>

#include <etlens/compiler/method_writer.h>
#include <etlens/ir/function.h>

namespace etlens::compiler {

class CallWriter {
 public:
  /// `add_value` is asked for each value when it is first needed.
  CallWriter(const ir::Function& function, MethodWriter& out,
             std::function<ValueId(ir::Id)> add_value)
      : out_(out), add_value_(std::move(add_value)), ids_(function.ids().size(), -1) {}

  void bind(ir::Id id, ValueId value) { ids_[static_cast<size_t>(id)] = value; }

  /// `type` is that of the parameter, which tells what kind a list is.
  ValueId id_of(const ir::Argument& argument, std::string_view type = "");

  template <class Range>
  std::vector<ValueId> ids_of(const Range& arguments) {
    std::vector<ValueId> ids;
    ids.reserve(arguments.size());
    for (const auto& argument : arguments) ids.push_back(id_of(argument));
    return ids;
  }

  /// Adds one instruction.
  void write(const ir::Op& call);

 private:
  MethodWriter& out_;
  std::function<ValueId(ir::Id)> add_value_;
  std::vector<ValueId> ids_;
};

}  // namespace etlens::compiler
