#include <etlens/core/error.h>
#include <etlens/program/shared_state.h>
#include <etlens/runtime/inputs.h>
#include <etlens/runtime/test_cases.h>

namespace etlens {
namespace {

// A case that lacks nothing is run too, as it may change the state.
void add_mutated_inputs(MethodTestCase& each, Module& module) {
  Executable& executable = module.method(each.method->name);
  executable.run(each.test_case.inputs);
  if (!each.lacks_mutated_inputs()) return;
  const std::vector<Value> mutated = executable.mutated_inputs();
  std::vector<Value>& expected = each.test_case.expected_outputs;
  expected.insert(expected.begin(), mutated.begin(), mutated.end());
  each.test_case = conformed(std::move(each.test_case), *each.method);
}

}  // namespace

TestCase conformed(TestCase test_case, const Method& method) {
  check_input_count(method, test_case.inputs.size());
  for (size_t i = 0; i < method.inputs.size(); ++i) {
    check_input(method, i, test_case.inputs[i]);
    test_case.inputs[i] = conformed(test_case.inputs[i], method.values[method.inputs[i]]);
  }
  std::span<const ValueId> outputs = method.outputs;
  if (test_case.expected_outputs.size() != outputs.size()) outputs = method.user_outputs();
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

std::vector<TestSuite> suites_of(std::vector<MethodTestCase> cases, Module& module) {
  if (std::any_of(cases.begin(), cases.end(), std::mem_fn(&MethodTestCase::lacks_mutated_inputs))) {
    try {
      for (MethodTestCase& each : cases) add_mutated_inputs(each, module);
    } catch (const Error& error) {
      throw Error("it changes an input, and cannot be run here to learn how: " + error.cause(),
                  "Give the changed inputs as the first expected outputs",
                  module.program().file_name);
    }
  }
  const bool keeps_order = !shared_state_of(module.program()).buffers.empty();
  std::vector<TestSuite> suites;
  for (MethodTestCase& each : cases) {
    const auto first = keeps_order && !suites.empty() ? suites.end() - 1 : suites.begin();
    auto suite = std::find_if(first, suites.end(), [&](const TestSuite& candidate) {
      return candidate.method == each.method->name;
    });
    if (suite == suites.end()) suite = suites.insert(suite, {each.method->name});
    suite->cases.push_back(std::move(each.test_case));
  }
  return suites;
}

}  // namespace etlens
