#include <etlens/api/input_files.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/views/verification_view.h>

namespace etlens::cli {
namespace {

class VerifyCommand final : public Command {
 public:
  Help help() const override {
    return {"verify", "Check a program and its memory plan without running it",
            "  etlens verify model.pte model.etrecord"};
  }

  void declare(Options& options) override {
    options.files(paths_, "A program, and perhaps its record");
    options.text("--method", "NAME", method_, "Check only this method");
    declare_format(options, format_, {"csv", "tsv"});
  }

  ExitStatus run() override {
    const InputFiles files(
        paths_, {FileKind::Program, FileKind::Bundle, FileKind::Record, FileKind::Weights});
    const Verification result = verify(files, method_);
    if (format_ == "table") {
      print(verification_text(result, output_terminal()));
    } else {
      print(format_ == "json" ? verification_json(result)
                              : to_delimited(verification_table(result), separator_in(format_)));
    }
    return result.problems.empty() ? ExitStatus::Fine : ExitStatus::FoundSomething;
  }

 private:
  std::vector<std::string> paths_;
  std::string method_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace etlens::cli
