#include <etlens/program/branches.h>
#include <etlens/program/operands.h>

namespace etlens {

std::vector<bool> unconditional_jumps(const Method& method) {
  const std::vector<bool> is_variable = variables_of(method);
  std::vector<bool> is_unconditional;
  for (const Instruction& instruction : method.instructions) {
    const auto* jump = std::get_if<JumpFalseCall>(&instruction);
    const auto* flag =
        jump != nullptr ? std::get_if<bool>(&method.values[jump->condition]) : nullptr;
    is_unconditional.push_back(flag != nullptr && !*flag && !is_variable[jump->condition]);
  }
  return is_unconditional;
}

// A jump forward, over a stretch that ends by jumping over what comes next.
std::vector<Conditional> conditionals_of(const Method& method) {
  const std::vector<bool> is_unconditional = unconditional_jumps(method);
  std::vector<Conditional> conditionals;
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const auto* test = std::get_if<JumpFalseCall>(&method.instructions[index]);
    if (test == nullptr || is_unconditional[index] || test->destination <= index + 1) continue;
    const int32_t middle = test->destination;
    if (!is_unconditional[middle - 1]) continue;
    const int32_t end = std::get<JumpFalseCall>(method.instructions[middle - 1]).destination;
    if (end >= middle) conditionals.push_back({index + 1, middle, end});
  }
  return conditionals;
}

}  // namespace etlens
