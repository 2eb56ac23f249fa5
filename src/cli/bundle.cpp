#include <etlens/api/input_files.h>
#include <etlens/cli/call_inputs.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/progress.h>
#include <etlens/formats/bpte/bpte_writer.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/runtime/test_cases.h>
#include <etlens/views/json_writer.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

TestCase test_case_from(const Method& method, const std::string& folder) {
  TestCase test_case{inputs_from_folder(method, folder), read_npy_folder(folder, "expected")};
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
    options.files(paths_, "The program");
    options.lists("--inputs", "DIR...", folders_,
                  "A test case each, from DIR/input_<i>.npy and DIR/expected_<i>.npy");
    options.text("--method", "NAME", method_, "The method to test (default: forward)");
    options.text("-o,--output", "FILE", output_, "The .bpte to write");
    declare_format(options, format_);
  }

  ExitStatus run() override {
    if (output_.empty() || folders_.empty()) {
      throw Error("a bundle needs test cases and a name", "Give --inputs DIR and -o FILE");
    }
    InputFiles files(paths_, {FileKind::Program, FileKind::Bundle});
    const File file = files.program_file();
    const Program program = load_program(file);
    for (const std::string& path : test_case_paths(folders_)) files.protect(path);
    files.require_no_input_at(output_);

    const Method& method = choose_method(program, method_);
    TestSuite suite{method.name};
    Phase phase("bundling test cases", folders_.size());
    for (const std::string& folder : folders_) {
      suite.cases.push_back(test_case_from(method, folder));
      phase.advance();
    }
    write_bpte({file, {suite}}, output_);

    if (format_ == "json") {
      print(json_document([&](JsonWriter& json) {
        json.field("method", method.name);
        json.field("test_case_count", folders_.size());
      }));
    } else {
      print(printable(format("Wrote {}, with {} for {}.", output_,
                             counted(folders_.size(), "test case"), method.name)) +
            "\n");
    }
    return ExitStatus::Fine;
  }

 private:
  std::vector<std::string> paths_;
  std::vector<std::string> folders_;
  std::string method_;
  std::string output_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> bundle_command() { return std::make_unique<BundleCommand>(); }

}  // namespace etlens::cli
