#include <etlens/api/load.h>
#include <etlens/commands/call_inputs.h>
#include <etlens/commands/commands.h>
#include <etlens/core/progress.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/runtime/test_cases.h>

namespace etlens::commands {
namespace {

TestCase test_case_of(const GivenCall& call, const Method& method) {
  TestCase test_case{inputs_of(call, method), call.set.expected_outputs};
  if (call.folder.empty()) return conformed(std::move(test_case), method);
  test_case.expected_outputs = read_npy_folder(call.folder, "expected");
  return in_file(call.folder, "Save each as expected_<i>.npy; `etlens show` lists the outputs",
                 [&] { return conformed(std::move(test_case), method); });
}

}  // namespace

BundleSummary bundle(const BundleRequest& request, const Messages& messages) {
  const std::vector<GivenCall>& calls = given_calls(request.inputs, request.call);
  if (request.output.empty() || calls.empty()) {
    throw Error("a bundle needs test cases and a name", "Give --inputs DIR and -o FILE");
  }
  InputFiles files(request.files, {FileKind::Program, FileKind::Bundle, FileKind::Weights});
  Module module = load(files);
  for (const GivenCall& call : calls) files.protect_test_case(call.folder);
  files.require_no_input_at(request.output);

  std::vector<MethodTestCase> cases;
  std::vector<std::string> methods;
  Phase phase("bundling test cases", calls.size());
  for (const GivenCall& call : calls) {
    const Method& method = method_of(call, module.program(), request.method);
    cases.push_back({&method, test_case_of(call, method)});
    if (std::find(methods.begin(), methods.end(), method.name) == methods.end()) {
      methods.push_back(method.name);
    }
    phase.advance();
  }
  const bool computes_mutated_inputs =
      std::any_of(cases.begin(), cases.end(), std::mem_fn(&MethodTestCase::lacks_mutated_inputs));
  write_bpte({files.program_file(), suites_of(std::move(cases), module)}, request.output);
  if (computes_mutated_inputs) {
    messages.note(
        "The program changes an input, which is tested too, against what `etlens run` "
        "gives. To expect other values, save them as the first expected_<i>.npy.");
  }
  return {std::move(methods), calls.size()};
}

}  // namespace etlens::commands
