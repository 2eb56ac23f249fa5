#include <etlens/api/input_files.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/ptd/ptd_reader.h>
#include <etlens/views/contents_view.h>
#include <etlens/views/graph_view.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/program_view.h>

namespace etlens::cli {
namespace {

class ShowCommand final : public Command {
 public:
  Help help() const override {
    return {"show", "Describe a program, record, trace, bundle, export or file of weights",
            "  etlens show model.pte --memory\n"
            "  etlens show model.pte model.etrecord --instruction 12"};
  }

  void declare(Options& options) override {
    options.files(paths_, "The file. A record beside a program adds modules and source lines");
    options.flag("--memory", view_.with_memory, "Give each tensor's arena and offset");
    options.count("--instruction", view_.instruction, "Show one instruction in detail");
    options.text("--method", "NAME", view_.method, "Show only this method");
    declare_format(options, format_);
  }

  ExitStatus run() override {
    // Of several files, the first kind here is the subject.
    const auto kinds = {FileKind::Program, FileKind::Bundle, FileKind::Record,
                        FileKind::Export,  FileKind::Trace,  FileKind::Weights};
    const InputFiles files(paths_, kinds);
    for (const FileKind kind : kinds) {
      const File* file = files.find(kind);
      if (file == nullptr) continue;
      const bool is_program = kind == FileKind::Program || kind == FileKind::Bundle;
      if (view_.instruction && !is_program) files.fail_for_lack_of(FileKind::Program);
      const std::optional<Record> record = is_program ? files.record() : std::nullopt;
      if (record) view_.record = &*record;
      print(format_ == "json" ? as_json(*file, kind) : as_text(*file, kind));
      note_files_left_out(files, *file);
      return ExitStatus::Fine;
    }
    files.fail_for_lack_of(FileKind::Program);
  }

 private:
  void note_files_left_out(const InputFiles& files, const File& subject) const {
    std::vector<std::string> names;
    for (const InputFile& input : files.all()) {
      const bool is_used =
          &input.file == &subject || (input.kind == FileKind::Record && view_.record != nullptr);
      if (!is_used) names.push_back(input.file.name);
    }
    if (!names.empty()) print_note(format("Name one of these alone to see it: {}.", join(names)));
  }

  std::string as_text(const File& file, FileKind kind) const {
    const Terminal terminal = output_terminal();
    const std::string title = format("{}: {} of {}\n\n", terminal.bold(printable(file.name)),
                                     description_of(kind), byte_size(file.bytes.size()));
    switch (kind) {
      case FileKind::Program:
        return title + program_text(load_program(file), view_, terminal);
      case FileKind::Bundle: {
        const Bundle bundle = read_bpte(file);
        return title + test_cases_text(bundle, terminal) + "\n" +
               program_text(load_program(bundle.program), view_, terminal);
      }
      case FileKind::Record:
        return title + record_text(Record(file), view_.method, terminal);
      case FileKind::Export:
        return title + export_text(file, view_.method, terminal);
      case FileKind::Trace:
        return title + trace_text(read_etdump(file), terminal);
      default:
        return title + weights_text(read_ptd(file), terminal);
    }
  }

  std::string as_json(const File& file, FileKind kind) const {
    return json_document([&](JsonWriter& json) {
      json.field("format", format_name(kind));
      json.field("file_bytes", file.bytes.size());
      switch (kind) {
        case FileKind::Program:
          return write_program_fields(json, load_program(file), view_);
        case FileKind::Bundle: {
          const Bundle bundle = read_bpte(file);
          write_test_case_fields(json, bundle);
          return write_program_fields(json, load_program(bundle.program), view_);
        }
        case FileKind::Record:
          return write_record_fields(json, Record(file), view_.method);
        case FileKind::Export:
          return write_export_fields(json, file, view_.method);
        case FileKind::Trace:
          return write_trace_fields(json, read_etdump(file));
        default:
          return write_weights_fields(json, read_ptd(file));
      }
    });
  }

  std::vector<std::string> paths_;
  std::string format_ = "table";
  ProgramView view_;
};

}  // namespace

std::unique_ptr<Command> show_command() { return std::make_unique<ShowCommand>(); }

}  // namespace etlens::cli
