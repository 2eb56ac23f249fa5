#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/compare/reduce/reduce.h>
#include <etlens/api/compare_files.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/formats/bpte/bpte_writer.h>
#include <etlens/views/comparison_view.h>

namespace etlens::cli {
namespace {

class CompareCommand final : public Command {
 public:
  Help help() const override {
    return {"compare", "Name the first operator that goes wrong",
            "  etlens compare run.etdp model.etrecord --inputs io/0\n"
            "  etlens compare model.pte model.etrecord --reduce bug.bpte\n"
            "  etlens compare good/ bad/\n"
            "  etlens compare int8.etdp int8.etrecord float.pt2 --top 10"};
  }

  void declare(Options& options) override {
    options.files(paths_.files,
                  "A record, with a trace or a program; two traces, the reference first; or "
                  "folders of them. A .pt2 serves as the reference");
    options.texts("--values", "FILE", paths_.values,
                  "The debug buffer, once for each trace (default: <trace stem>.bin)");
    options.texts("--inputs", "DIR", paths_.input_folders,
                  "What a call ran on, from DIR/input_<i>.npy; once for each call");
    options.texts("--call", "METHOD=DIR", paths_.calls, "The same, for a call of that method");
    options.text("--method", "NAME", options_.method, "Check only the calls of this method");
    options.count("--run", options_.call, "Show this call (default: the first that diverges)");
    options.amount("--rtol", options_.rtol, "Allow this relative error (default: by operator)");
    options.amount("--atol", options_.atol, "Allow this absolute error (default: by operator)");
    options.choice("--kernels", {"plain", "tuned"}, kernels_,
                   "Which compute the reference (default: not those that made the run)");
    options.text("--reduce", "OUT.bpte", reduced_path_,
                 "Write the first bad operator and its inputs as a bundled program");
    options.count("--top", view_.top, "Show the N worst rows of the table");
    options.flag("--all", view_.shows_all, "Show every row of the table");
    declare_format(options, format_, {"csv", "tsv"});
  }

  ExitStatus run() override {
    const CompareFiles files(paths_.request());
    if (!reduced_path_.empty()) files.require_no_input_at(reduced_path_);
    if (!kernels_.empty()) options_.kernels = kernels_ == "plain" ? Kernels::Plain : Kernels::Tuned;
    const Comparison comparison = compare(files.sources(), options_);
    print_result(comparison);
    if (!reduced_path_.empty()) write_reduction(comparison, files.sources().subject);
    return comparison.passed() ? ExitStatus::Fine : ExitStatus::FoundSomething;
  }

 private:
  void print_result(const Comparison& comparison) const {
    if (format_ == "table") return print(comparison_text(comparison, view_, output_terminal()));
    if (format_ == "json") return print(comparison_json(comparison));
    print(to_delimited(comparison_table(comparison), separator_in(format_)));
    for (const std::string& note : comparison.notes) print_note(note);
  }

  // A fault that cannot be reduced is still a finding, so only a failure to write is an error.
  void write_reduction(const Comparison& comparison, const Build& subject) const {
    if (comparison.divergences.empty()) {
      return print_note(format("Nothing diverges, so {} was not written.", reduced_path_));
    }
    Reduction reduction;
    try {
      reduction = reduce(comparison, subject);
    } catch (const Error& error) {
      return print_warning(format("{} was not written: {}", reduced_path_, error.what()));
    }
    write_bpte(reduction.bundle, reduced_path_);
    print_note(format("Wrote {}, with {}.", reduced_path_, reduction.contents));
  }

  CompareFiles::Paths paths_;
  CompareOptions options_;
  ComparisonView view_;
  std::string kernels_;
  std::string reduced_path_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace etlens::cli
