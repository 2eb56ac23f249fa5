#include <filesystem>

#include <etlens/api/input_files.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/plan_problem.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/optional.h>
#include <etlens/formats/pte/pte_patcher.h>
#include <etlens/views/plan_view.h>

namespace etlens::cli {
namespace {

class PlanCommand final : public Command {
 public:
  Help help() const override {
    return {"plan", "Make a program's memory plan sound, and as small as possible",
            "  etlens plan model.pte model.etrecord\n"
            "  etlens plan model.pte -o smaller.pte\n"
            "  etlens plan buffers.csv --capacity 1048576 --time-limit 10 -o placed.csv"};
  }

  void declare(Options& options) override {
    options.files(paths_, "A program and perhaps its record; or a CSV of id,lower,upper,size");
    options.text("-o,--output", "FILE", output_, "Write the program or the CSV with the new plan");
    options.count("--capacity", capacity_, "Exit with 1 unless the plan fits this many bytes");
    options.real("--time-limit", seconds_,
                 "Search for this many seconds, not for a set count of steps");
    options.count("--alignment", alignment_, "Of a program's tensors (default: the file's own)");
    options.text("--method", "NAME", method_, "Report only this method");
    declare_format(options, format_, {"csv", "tsv"});
  }

  ExitStatus run() override {
    require(seconds_ >= 0, "--time-limit cannot be {}", seconds_);
    ReplanOptions options{.alignment = alignment_};
    const uint64_t alignment = alignment_.value_or(kDefaultAlignment);
    require(std::has_single_bit(alignment) && alignment >= 8 && alignment <= 1 << 20,
            "--alignment must be a power of two from 8 to 1048576");
    options.planner.capacity = capacity_;
    if (seconds_ > 0) options.planner.time_limit_seconds = seconds_;

    std::error_code ignored;
    if (paths_.size() != 1 || std::filesystem::is_directory(paths_[0], ignored)) {
      return plan_program({paths_.begin(), paths_.end()}, options);
    }
    const File file = open_file(paths_[0]);  // Once, as it may be a pipe.
    return kind_of(file) == FileKind::Unknown
               ? plan_problem({file, output_, options.planner, format_})
               : plan_program({file}, options);
  }

 private:
  ExitStatus plan_program(const std::vector<FileSource>& sources,
                          const ReplanOptions& options) const {
    const InputFiles files(
        sources, {FileKind::Program, FileKind::Bundle, FileKind::Record, FileKind::Weights});
    const File file = files.program_file();
    const std::optional<Record> record = files.record();
    files.require_no_input_but_program_at(output_);
    Program program = load_program(file);
    if (!method_.empty()) program.method(method_);

    std::vector<MethodPlan> methods = plan_memory(program, pointer_to(record), options);
    std::erase_if(methods,
                  [&](const MethodPlan& each) { return !method_.empty() && each.name != method_; });
    const auto too_large =
        std::find_if(methods.begin(), methods.end(), [&](const MethodPlan& each) {
          return capacity_ && each.total(&ArenaPlan::bytes) > *capacity_;
        });
    if (!output_.empty() && too_large == methods.end()) write_pte_with_plan(file, program, output_);

    if (format_ == "table") {
      print(plan_text(methods, output_terminal()));
    } else {
      print(format_ == "json" ? plan_json(methods)
                              : to_delimited(plan_table(methods), separator_in(format_)));
    }
    if (too_large == methods.end()) return ExitStatus::Fine;
    print_note(format("{} does not fit in {} bytes{}.", too_large->name, *capacity_,
                      output_.empty() ? "" : ", so nothing was written"));
    return ExitStatus::FoundSomething;
  }

  std::vector<std::string> paths_;
  std::string output_;
  std::string method_;
  std::string format_ = "table";
  std::optional<size_t> capacity_;
  std::optional<size_t> alignment_;
  double seconds_ = 0;
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanCommand>(); }

}  // namespace etlens::cli
