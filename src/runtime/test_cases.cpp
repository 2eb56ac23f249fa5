#include <etlens/core/error.h>
#include <etlens/runtime/inputs.h>
#include <etlens/runtime/test_cases.h>

namespace etlens {

TestCase conformed(TestCase test_case, const Method& method) {
  check_input_count(method, test_case.inputs.size());
  for (size_t i = 0; i < method.inputs.size(); ++i) {
    check_input(method, i, test_case.inputs[i]);
    test_case.inputs[i] = conformed(test_case.inputs[i], method.values[method.inputs[i]]);
  }
  const std::span<const ValueId> outputs = method.user_outputs();
  require(test_case.expected_outputs.size() == outputs.size(), "{} gives {}, but there are {}",
          method.name, counted(outputs.size(), "output"),
          counted(test_case.expected_outputs.size(), "expected one"));
  for (size_t i = 0; i < outputs.size(); ++i) {
    Value& expected = test_case.expected_outputs[i];
    expected = at_place(format("expected_{}", i),
                        [&] { return conformed(expected, method.values[outputs[i]]); });
  }
  return test_case;
}

}  // namespace etlens
