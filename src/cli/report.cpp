#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/overview_files.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/json_writer.h>
#include <etlens/core/progress.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/report/report.h>

namespace etlens::cli {
namespace {

class ReportCommand final : public Command {
 public:
  Help help() const override {
    return {"report", "Write one web page that shows the graph, time, memory and errors",
            "  etlens report model.pte model.etrecord run.etdp -o report.html\n"
            "  etlens report model.pt2"};
  }

  void declare(Options& options) override {
    files_.declare(options);
    options.text("-o,--output", "OUT.html", path_, "(default: report.html)");
    declare_format(options, format_);
  }

  ExitStatus run() override {
    const Overview overview = files_.read({path_});
    const Phase phase("writing " + path_);
    const std::string page = report_html(overview);
    write_file(path_, page);
    if (format_ == "json") {
      print(json_document([&](JsonWriter& json) {
        json.field("output", path_);
        json.field("bytes", page.size());
        json.field("notes", overview.notes);
      }));
    } else {
      print(format("Wrote {} ({}).\n", printable(path_), byte_size(page.size())));
    }
    for (const std::string& note : overview.notes) print_note(note);
    return ExitStatus::Fine;
  }

 private:
  OverviewFiles files_;
  std::string path_ = "report.html";
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace etlens::cli
