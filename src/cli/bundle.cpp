#include <etlens/api/input_files.h>
#include <etlens/api/load.h>
#include <etlens/cli/call_inputs.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/json_writer.h>
#include <etlens/core/progress.h>
#include <etlens/formats/bpte/bpte_writer.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/runtime/test_cases.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

TestCase test_case_from(const Method& method, const std::string& folder) {
  TestCase test_case{inputs_from_folder(method, folder)};
  if (!folder.empty()) test_case.expected_outputs = read_npy_folder(folder, "expected");
  return in_file(folder, "Save each as expected_<i>.npy; `etlens show` lists the outputs",
                 [&] { return conformed(std::move(test_case), method); });
}

class BundleCommand final : public Command {
 public:
  Help help() const override {
    return {"bundle", "Pack a program and test cases into a .bpte",
            "  etlens bundle model.pte --inputs io/0 --inputs io/1 -o model.bpte"};
  }

  void declare(Options& options) override {
    options.files(paths_, "The program, and perhaps its .ptd");
    options.lists("--inputs", "DIR...", folders_,
                  "A test case each, from DIR/input_<i>.npy and DIR/expected_<i>.npy");
    options.texts("--call", "METHOD=DIR", calls_, "A test case for that method; may be repeated");
    options.text("--method", "NAME", method_, "The method to test (default: forward)");
    options.text("-o,--output", "FILE", output_, "The .bpte to write");
    declare_format(options, format_);
  }

  ExitStatus run() override {
    if (output_.empty() || (folders_.empty() && calls_.empty())) {
      throw Error("a bundle needs test cases and a name", "Give --inputs DIR and -o FILE");
    }
    InputFiles files(paths_, {FileKind::Program, FileKind::Bundle, FileKind::Weights});
    const File file = files.program_file();
    Module module(load_program(file), with_built_in_backends({}), files.weights());
    const std::vector<FolderCall> calls = folder_calls(module.program(), method_, folders_, calls_);
    protect_inputs_of(calls, files);
    files.require_no_input_at(output_);

    std::vector<MethodTestCase> cases;
    std::vector<std::string> methods;
    Phase phase("bundling test cases", calls.size());
    for (const FolderCall& call : calls) {
      cases.push_back({call.method, test_case_from(*call.method, call.folder)});
      if (std::find(methods.begin(), methods.end(), call.method->name) == methods.end()) {
        methods.push_back(call.method->name);
      }
      phase.advance();
    }
    const bool computes_mutated_inputs =
        std::any_of(cases.begin(), cases.end(), std::mem_fn(&MethodTestCase::lacks_mutated_inputs));
    write_bpte({file, suites_of(std::move(cases), module)}, output_);

    if (computes_mutated_inputs) {
      print_note(
          "The program changes an input, which is tested too, against what `etlens run` "
          "gives. To expect other values, save them as the first expected_<i>.npy.");
    }
    if (format_ == "json") {
      print(json_document([&](JsonWriter& json) {
        json.field("method", methods.front());
        json.field("methods", methods);
        json.field("test_case_count", calls.size());
      }));
    } else {
      print(printable(format("Wrote {}, with {} for {}.", output_,
                             counted(calls.size(), "test case"), join(methods))) +
            "\n");
    }
    return ExitStatus::Fine;
  }

 private:
  std::vector<std::string> paths_;
  std::vector<std::string> folders_;
  std::vector<std::string> calls_;
  std::string method_;
  std::string output_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> bundle_command() { return std::make_unique<BundleCommand>(); }

}  // namespace etlens::cli
