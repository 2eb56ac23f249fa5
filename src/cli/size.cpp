#include <algorithm>

#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/views/size_view.h>

namespace etlens::cli {
namespace {

class SizeCommand final : public Command {
 public:
  Help help() const override {
    return {"size", "Say where every byte of a program goes",
            "  etlens size model.pte\n"
            "  etlens size model.pte model.ptd model.etrecord --by module"};
  }

  void declare(Options& options) override {
    options.files(paths_, "A program or a bundle, its .ptd files, and perhaps its record");
    options.choice("--by", {"kind", "module", "tensor", "method"}, options_.by, "(default: kind)");
    options.count("--top", top_,
                  "Add up all but the N largest; 0 lists all (default: 20 in a table)");
    options.text("--method", "NAME", options_.method, "Add up the other methods in one row");
    declare_format(options, format_, {"csv", "tsv"});
  }

  ExitStatus run() override {
    options_.top = top_.value_or(format_ == "table" ? kRowsInTable : 0);
    const SizeSummary summary = summarize_sizes({paths_.begin(), paths_.end()}, options_);
    if (format_ == "table") {
      print(size_text(summary, output_terminal()));
    } else {
      print(format_ == "json" ? size_json(summary)
                              : to_delimited(size_table(summary), separator_in(format_)));
    }
    for (const std::string& note : summary.sizes.notes) print_note(note);
    const std::vector<SizePart>& parts = summary.sizes.parts;
    const auto is_nameless = [](const SizePart& part) {
      return !part.tensor.empty() && !part.module;
    };
    if ((options_.by == "module" || options_.by == "tensor") && !summary.has_record &&
        std::any_of(parts.begin(), parts.end(), is_nameless)) {
      print_note("Pass the export's ETRecord too, to see the names of weights and modules.");
    }
    return ExitStatus::Fine;
  }

 private:
  static constexpr size_t kRowsInTable = 20;

  std::vector<std::string> paths_;
  std::optional<size_t> top_;
  std::string format_ = "table";
  SizeOptions options_;
};

}  // namespace

std::unique_ptr<Command> size_command() { return std::make_unique<SizeCommand>(); }

}  // namespace etlens::cli
