#include <filesystem>

#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/overview_files.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/json_writer.h>
#include <etlens/core/output_group.h>
#include <etlens/core/progress.h>
#include <etlens/views/export/export.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

struct ExportedFile {
  std::string path;
  std::string content;
};

/// A failure to write any of them leaves all as they were.
void write_together(const std::vector<ExportedFile>& files) {
  OutputGroup outputs;
  for (const ExportedFile& file : files) write_file(file.path, file.content);
  outputs.commit();
}

std::string shell_word(const std::string& word) {
  if (word.find_first_of(" \t!\"#$&'()*;<>?[\\]^`{|}~") == std::string::npos) return word;
  return "'" + join(split(word, '\''), "'\\''") + "'";
}

class ExportCommand final : public Command {
 public:
  Help help() const override {
    return {"export", "Write a trace or a graph for Perfetto, Chrome, Model Explorer or Graphviz",
            "  etlens export run.etdp model.etrecord --to perfetto -o run.pftrace\n"
            "  etlens export out/ --to model-explorer -o graph.json"};
  }

  void declare(Options& options) override {
    files_.declare(options);
    options.choice("--to", {"perfetto", "chrome", "model-explorer", "dot"}, target_,
                   "The first two show a trace, and the others a graph");
    options.text("-o,--output", "FILE", path_, "Model Explorer's overlays go beside it");
    declare_format(options, format_);
  }

  ExitStatus run() override {
    if (target_.empty() || path_.empty()) {
      throw Error("an export needs a format and a name",
                  "Give --to perfetto, chrome, model-explorer or dot, and -o FILE");
    }
    const bool is_trace = target_ == "perfetto" || target_ == "chrome";
    const Overview overview = files_.read(
        possible_paths(),
        {.keeps_all_calls = is_trace, .compares_values = !is_trace, .diagnoses = false});
    const Phase phase("writing " + path_);
    const std::vector<ExportedFile> files = exported(overview);
    write_together(files);
    print_summary(files, overview.notes);
    for (const std::string& note : overview.notes) print_note(note);
    return ExitStatus::Fine;
  }

 private:
  /// A device or a pipe has no place beside it.
  bool has_overlays() const {
    std::error_code ignored;
    return target_ == "model-explorer" && !std::filesystem::is_other(path_, ignored);
  }

  std::string overlay_path(std::string_view kind) const {
    return std::filesystem::path(path_).replace_extension(format("{}.json", kind));
  }

  std::vector<std::string> possible_paths() const {
    std::vector<std::string> paths{path_};
    if (!has_overlays()) return paths;
    for (const std::string_view kind : kOverlayKinds) paths.push_back(overlay_path(kind));
    return paths;
  }

  std::vector<ExportedFile> exported(const Overview& overview) const {
    if (target_ == "perfetto") return {{path_, perfetto_trace(overview)}};
    if (target_ == "chrome") return {{path_, chrome_trace(overview)}};
    if (target_ == "dot") return {{path_, dot_graph(overview)}};
    std::vector<ExportedFile> files{{path_, model_explorer_graphs(overview)}};
    if (!has_overlays()) return files;
    for (Overlay& overlay : model_explorer_overlays(overview)) {
      files.push_back({overlay_path(overlay.kind), std::move(overlay.json)});
    }
    return files;
  }

  /// Empty for a trace, which a web page opens.
  std::string opening_command(const std::vector<ExportedFile>& files) const {
    if (target_ == "dot") return "dot -Tsvg -O " + shell_word(path_);
    if (target_ != "model-explorer") return "";
    const std::string overlays =
        join(std::span(files).subspan(1), ",", [](const ExportedFile& file) { return file.path; });
    return "model-explorer " + shell_word(path_) +
           (overlays.empty() ? "" : " --node_data_paths " + shell_word(overlays));
  }

  void print_summary(const std::vector<ExportedFile>& files,
                     const std::vector<std::string>& notes) const {
    const std::string command = opening_command(files);
    if (format_ == "json") {
      return print(json_document([&](JsonWriter& json) {
        json.objects("files", files, [&](const ExportedFile& file) {
          json.field("path", file.path);
          json.field("bytes", file.content.size());
        });
        json.text_or_null("command", command);
        json.field("notes", notes);
      }));
    }
    for (const ExportedFile& file : files) {
      print(format("Wrote {} ({}).\n", printable(file.path), byte_size(file.content.size())));
    }
    print(command.empty() ? "Open it at https://ui.perfetto.dev.\n"
                          : format("To see it: {}\n", printable(command)));
  }

  OverviewFiles files_;
  std::string target_;
  std::string path_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace etlens::cli
