#include <etlens/commands/result_views.h>
#include <etlens/core/optional.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/ptd/ptd.h>
#include <etlens/views/contents_view.h>
#include <etlens/views/graph_view.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/program_view.h>

namespace etlens::commands {
namespace {

ShownProgram as_requested(const ShownFile& shown, const ShowRequest& request) {
  return shown_program(*shown.program, pointer_to(shown.record), request.method,
                       request.instruction);
}

}  // namespace

std::string file_text(const ShownFile& shown, const ShowRequest& request,
                      const Terminal& terminal) {
  const File& file = shown.input.file;
  const std::string title = format("{}: {} of {}\n\n", terminal.bold(printable(file.name)),
                                   description_of(shown.input.kind), byte_size(file.bytes.size()));
  switch (shown.input.kind) {
    case FileKind::Program:
    case FileKind::Bundle:
      return title + (shown.bundle ? test_cases_text(*shown.bundle, terminal) + "\n" : "") +
             program_text(as_requested(shown, request), request.memory, terminal);
    case FileKind::Record:
      return title + record_text(Record(file), request.method, terminal);
    case FileKind::Export:
      return title + export_text(file, request.method, terminal);
    case FileKind::Trace:
      return title + trace_text(read_etdump(file), terminal);
    default:
      return title + weights_text(read_ptd(file), terminal);
  }
}

std::string file_json(const ShownFile& shown, const ShowRequest& request) {
  const File& file = shown.input.file;
  return json_document([&](JsonWriter& json) {
    json.field("format", format_name(shown.input.kind));
    json.field("file_bytes", file.bytes.size());
    switch (shown.input.kind) {
      case FileKind::Program:
      case FileKind::Bundle:
        if (shown.bundle) write_test_case_fields(json, *shown.bundle);
        return write_program_fields(json, as_requested(shown, request), request.memory);
      case FileKind::Record:
        return write_record_fields(json, Record(file), request.method);
      case FileKind::Export:
        return write_export_fields(json, file, request.method);
      case FileKind::Trace:
        return write_trace_fields(json, read_etdump(file));
      default:
        return write_weights_fields(json, read_ptd(file));
    }
  });
}

}  // namespace etlens::commands
