// A method's values and instructions as text.
#pragma once

#include <string>

#include <etlens/program/program.h>

namespace etlens {

/// "@1+256": arena 1, at offset 256.
std::string placement_string(const Placement& placement);

/// Spells the instructions of a well-formed method.
class Listing {
 public:
  Listing(const Method& method, bool with_memory);

  /// "%7: f32[1, 8] = aten::addmm.out(%1, %4, %5, 1, 1)".
  std::string instruction(size_t index) const;

  /// "%7" for what is computed or holds a tensor, and otherwise the literal.
  std::string use(ValueId id) const;

  /// "%7: f32[1, 8]".
  std::string definition(ValueId id) const;

  /// "input", "constant", "state", "activation" and so on.
  std::string role(ValueId id) const;

 private:
  std::string operand(ValueId id) const;

  const Method& method_;
  bool with_memory_;
  std::vector<bool> is_variable_;  // An input, or written by an instruction.
};

}  // namespace etlens
