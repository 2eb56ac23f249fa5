#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/overview_files.h>
#include <etlens/cli/shared_options.h>
#include <etlens/views/diagnosis_view.h>

namespace etlens::cli {
namespace {

class DoctorCommand final : public Command {
 public:
  Help help() const override {
    return {"doctor", "Say what to fix, ranked by what it costs",
            "  etlens doctor model.pte model.etrecord run.etdp\n"
            "  etlens doctor model.pte --format json"};
  }

  void declare(Options& options) override {
    files_.declare(options);
    declare_format(options, format_, {"csv", "tsv"});
  }

  // Advice is no failed check, so the status is fine whatever it finds.
  ExitStatus run() override {
    const Overview overview = files_.read({});
    if (format_ == "table") {
      print(diagnosis_text(overview, output_terminal()));
    } else {
      print(format_ == "json"
                ? diagnosis_json(overview.diagnosis)
                : to_delimited(diagnosis_table(overview.diagnosis), separator_in(format_)));
    }
    for (const std::string& note : overview.notes) print_note(note);
    return ExitStatus::Fine;
  }

 private:
  OverviewFiles files_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace etlens::cli
