#include <etlens/analysis/inspect/unknown_module.h>
#include <etlens/api/input_files.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/optional.h>
#include <etlens/views/inspection_view.h>

namespace etlens::cli {
namespace {

// In the order of GroupBy.
const std::vector<std::string> kGroupings = {"event", "op", "module", "backend", "line"};
constexpr size_t kDefaultTop = 20;

class InspectCommand final : public Command {
 public:
  Help help() const override {
    return {"inspect", "Show where a traced model spends its time",
            "  etlens inspect run.etdp model.etrecord\n"
            "  etlens inspect out/ --by module --unit us\n"
            "  etlens inspect run.etdp --source-unit cycles --format csv"};
  }

  void declare(Options& options) override {
    options.files(paths_, "A trace, and perhaps its record and program; or a folder of them");
    options.choice("--by", kGroupings, by_, "What a row is (default: event, one per operator)");
    options.count("--top", top_, "Show the N costliest rows; 0 for all (a table's default: 20)");
    options.text("--module", "PATH", module_, "Count only what lies in this module");
    options.text("--method", "NAME", options_.method, "Show only the calls of this method");
    options.count("--skip", skip_, "Leave out the first N calls, as a warm-up");
    options.flag("--events", lists_events_, "List every event in order, with its values");
    options.flag("--outputs,--compare_results", lists_outputs_,
                 "Add the outputs, and their error against the record's reference outputs");
    options.text("--values,--debug_buffer_path", "FILE", values_path_,
                 "The debug buffer (default: <trace stem>.bin)");
    options.count("--run", run_, "Take values from this run of each block (default: 0)");
    options.count("--test-case", options_.test_case, "Which reference outputs apply");
    declare_source_unit(options, source_unit_, "--source-unit,--source_time_scale");
    options.choice("--unit,--target_time_scale", time_unit_names(), unit_,
                   "The unit shown (default: ms)");
    declare_format(options, format_, {"csv", "tsv"});
    options.heading("As in upstream's inspector_cli");
    options.text("--etdump_path", "FILE", trace_path_, "The trace");
    options.text("--etrecord_path", "FILE", record_path_, "The record");
    options.text("--tsv_path", "FILE", tsv_path_, "Also save every event to this file");
  }

  ExitStatus run() override {
    for (const std::string& path : {trace_path_, record_path_}) {
      if (!path.empty()) paths_.push_back(path);
    }
    InputFiles files(paths_, {FileKind::Trace, FileKind::Record, FileKind::Program,
                              FileKind::Bundle, FileKind::Weights});
    const Trace trace = files.trace(values_path_, print_warning);
    const std::optional<Record> record = files.record();
    const std::optional<Program> program = files.program();
    options_.source_unit = time_unit_named(source_unit_);
    options_.unit = time_unit_named(unit_);
    options_.skipped_calls = skip_.value_or(0);
    options_.run = run_.value_or(0);
    const Inspection inspection = inspect(trace, pointer_to(record), pointer_to(program), options_);

    const std::string result = render(inspection);
    if (!tsv_path_.empty()) {
      if (trace.debug_buffer) files.protect(trace.debug_buffer->name);
      files.require_no_input_at(tsv_path_);
      write_file(tsv_path_, to_delimited(events_table(inspection), '\t'));
    }
    print(result);
    for (const std::string& warning : inspection.warnings) print_warning(warning);
    if (!module_.empty()) {
      if (const auto warning = unknown_path_warning(inspection, module_)) print_warning(*warning);
    }
    for (const std::string& note : inspection.notes) print_note(note);
    if (!record && format_ == "table") {
      print_note("Pass the export's ETRecord too, to see modules and source lines.");
    }
    return ExitStatus::Fine;
  }

 private:
  std::string render(const Inspection& inspection) const {
    ProfileView view{.top = top_.value_or(format_ == "table" ? kDefaultTop : 0)};
    view.options.by = static_cast<GroupBy>(std::find(kGroupings.begin(), kGroupings.end(), by_) -
                                           kGroupings.begin());
    if (!module_.empty()) view.options.module = module_;

    if (format_ == "json") return inspection_json(inspection, view);
    if (format_ != "table") {
      return to_delimited(
          lists_events_ ? events_table(inspection) : profile_table(inspection, view),
          separator_in(format_));
    }
    const Terminal terminal = output_terminal();
    return (lists_events_ ? events_text(inspection, terminal)
                          : profile_text(inspection, view, terminal)) +
           (lists_outputs_ ? outputs_text(inspection, terminal) : "");
  }

  std::vector<std::string> paths_;
  std::string trace_path_;
  std::string record_path_;
  std::string values_path_;
  std::string tsv_path_;
  std::string by_ = "event";
  std::string format_ = "table";
  std::string module_;
  std::string source_unit_;
  std::string unit_;
  std::optional<size_t> top_;
  std::optional<size_t> skip_;
  std::optional<size_t> run_;
  bool lists_events_ = false;
  bool lists_outputs_ = false;
  InspectOptions options_;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace etlens::cli
