#include <etlens/analysis/diff/diff.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/error.h>
#include <etlens/views/diff_view.h>

namespace etlens::cli {
namespace {

class DiffCommand final : public Command {
 public:
  Help help() const override {
    return {"diff", "Show what changed between two builds, and hold the new one to budgets",
            "  etlens diff old.pte new.pte --max-size +5% --max-arena 1.5MiB\n"
            "  etlens diff old/ new/ --max-latency +10% --format markdown"};
  }

  void declare(Options& options) override {
    options.files(paths_, "The old build and the new one: two files, or two folders");
    options.text("--method", "NAME", options_.method, "Compare only this method");
    declare_source_unit(options, source_unit_);
    options.amount("--noise", options_.noise_percent,
                   "By how many percent the machine's speed may vary (default: 0)");
    options.count("--top", top_,
                  format("The changes, weights and layers to list; 0 for all (default: {})",
                         kDefaultDiffRows));
    declare_format(options, format_, {"markdown", "csv", "tsv"});
    options.heading("Budgets (exit status 1 if one is exceeded, 2 if one cannot be judged)");
    options.text("--max-size", "LIMIT", options_.max_size,
                 "For the program with its .ptd files, such as 12MB, +5% or +10KB");
    options.text("--max-arena", "LIMIT", options_.max_arena, "For each method's arenas, likewise");
    options.text("--max-latency", "LIMIT", options_.max_latency,
                 "For each method's median call, such as 20ms, +5% or +1ms");
  }

  ExitStatus run() override {
    if (paths_.size() != 2) {
      throw Error(format("diff takes two builds, but was given {}", counted(paths_.size(), "path")),
                  "Name two files, or two folders that each hold the files of one build");
    }
    options_.source_unit = time_unit_named(source_unit_);
    const BuildDiff diff = diff_builds({paths_[0]}, {paths_[1]}, options_);
    print(formatted(diff));
    for (const BudgetCheck& check : diff.budgets) {
      if (!check.is_judged()) print_error(unjudged_text(check));
    }
    if (diff.exceeds_a_budget()) return ExitStatus::FoundSomething;
    return diff.judges_every_budget() ? ExitStatus::Fine : ExitStatus::Failed;
  }

 private:
  std::string formatted(const BuildDiff& diff) const {
    const size_t top = top_.value_or(kDefaultDiffRows);
    if (format_ == "table") return diff_text(diff, output_terminal(), top);
    if (format_ == "markdown") return diff_markdown(diff, top);
    if (format_ == "json") return diff_json(diff);
    for (const std::string& note : diff.notes) print_note(note);
    return to_delimited(diff_table(diff), separator_in(format_));
  }

  std::vector<std::string> paths_;
  DiffOptions options_;
  std::string source_unit_;
  std::optional<size_t> top_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace etlens::cli
