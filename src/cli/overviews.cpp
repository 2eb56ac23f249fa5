// The commands that take any set of files.
#include <csignal>
#include <thread>

#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/core/json_writer.h>
#include <etlens/viewer/explorer_server.h>
#include <etlens/views/diagnosis_view.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

volatile std::sig_atomic_t is_asked_to_stop = 0;

void declare_overview(Options& options, commands::OverviewRequest& request) {
  options.files(request.files,
                "Any of a .pt2, a program, a record and a trace; or a folder of them");
  options.texts("--values", "FILE", append_to(request.values),
                "The debug buffer (default: <trace stem>.bin)");
  options.texts("--inputs", "DIR", append_folder_to(request.inputs),
                "What a call ran on, from DIR/input_<i>.npy; once for each call");
  options.text("--method", "NAME", request.method, "Show only this method");
  options.source_unit(request.source_unit);
}

void print_written(const std::string& path, size_t bytes) {
  print(format("Wrote {} ({}).\n", printable(path), byte_size(bytes)));
}

void serve_until_interrupted(viewer::ExplorerServer& server) {
  print_note("Model Explorer is running. Press Ctrl-C to stop it.");
  while (is_asked_to_stop == 0) {
    if (!server.is_running()) throw Error("Model Explorer has stopped", "Run this command again");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

std::string shell_word(const std::string& word) {
  if (word.find_first_of(" \t!\"#$&'()*;<>?[\\]^`{|}~") == std::string::npos) return word;
  return "'" + join(split(word, '\''), "'\\''") + "'";
}

// Empty for a trace, which a web page opens.
std::string opening_command(commands::ExportFormat to,
                            std::span<const commands::ExportedFile> files) {
  const std::string output = shell_word(files.front().path);
  if (to == commands::ExportFormat::Dot) return "dot -Tsvg -O " + output;
  if (to != commands::ExportFormat::ModelExplorer) return "";
  const std::string overlays = join(files.subspan(1), ",", [](const auto& x) { return x.path; });
  return "model-explorer " + output +
         (overlays.empty() ? "" : " --node_data_paths " + shell_word(overlays));
}

}  // namespace

ExitStatus doctor(Options& options, const commands::Messages& messages) {
  commands::OverviewRequest request;
  options.examples(
      {"etlens doctor model.pte model.etrecord run.etdp", "etlens doctor model.pte --format json"});
  declare_overview(options, request);
  options.formats({"csv", "tsv"});
  const std::string style = options.parse();

  const Overview overview = commands::doctor(request, messages);
  print_as(style, overview, diagnosis_text, diagnosis_json, diagnosis_table);
  return ExitStatus::Fine;  // Advice is no failed check.
}

ExitStatus report(Options& options, const commands::Messages& messages) {
  commands::ReportRequest request;
  request.output = "report.html";
  options.examples({"etlens report model.pte model.etrecord run.etdp -o report.html",
                    "etlens report model.pt2", "etlens report lab/ --group-by device --skip 1"});
  declare_overview(options, request);
  options.count("--skip", request.skip, "Leave out the first N calls, as a warm-up");
  options.count("--run", request.run, "Open on the times of this call (default: their mean)");
  options.texts("--group-by", "KEY", append_to(request.group_by),
                "Set many traces side by side, as `inspect` does; may be repeated");
  options.text("-o,--output", "OUT.html", request.output, "(default: report.html)");
  options.formats();
  const std::string style = options.parse();

  const commands::Report made = commands::report(request, messages);
  if (style == "json") {
    print(json_document([&](JsonWriter& json) {
      json.field("output", request.output);
      json.field("bytes", made.written_bytes);
      json.field("notes", made.overview.notes);
    }));
  } else {
    print_written(request.output, made.written_bytes);
  }
  return status_of(!made.overview.groups || made.overview.groups->remarks.skipped.empty());
}

ExitStatus view(Options& options, const commands::Messages&) {
  commands::ViewRequest request;
  options.examples({"etlens view model.etrecord run.etdp", "etlens view out/ --model-explorer"});
  declare_overview(options, request);
  options.flag("--no-browser", request.no_browser, "Only print the path or the URL");
  options.formats();
  options.heading("Model Explorer");
  options.flag("--model-explorer", request.model_explorer,
               "Show the graph there; implied by the rest");
  options.text("--host", "HOST", request.host, "Of a running server (default: 127.0.0.1)");
  options.text("--port", "PORT", request.port, "Of a running server (default: 8080)");
  options.flag("--new-server", request.new_server, "Start a server even if a local one answers");
  options.text("--local-ports", "FIRST-LAST", request.local_ports,
               "Where to look for a local server, or start one (default: 8080-8099)");
  const std::string style = options.parse();

  // With a server the command goes on, so its messages do not wait for the end.
  const viewer::Shown shown = commands::view(request, {print_note, print_warning});
  if (shown.server) {
    for (const int signal : {SIGINT, SIGTERM})
      std::signal(signal, [](int) { is_asked_to_stop = 1; });
  }
  if (style == "json") {
    print(json_document([&](JsonWriter& json) {
      json.field("url", shown.url);
      json.text_or_null("path", shown.path);
      json.field("started_server", shown.server != nullptr);
    }));
  } else {
    print(printable(shown.path.empty() ? shown.url : shown.path) + "\n");
  }
  if (shown.server) serve_until_interrupted(*shown.server);
  return ExitStatus::Fine;
}

ExitStatus export_files(Options& options, const commands::Messages& messages) {
  commands::ExportRequest request;
  options.examples({"etlens export run.etdp model.etrecord --to perfetto -o run.pftrace",
                    "etlens export out/ --to model-explorer -o graph.json"});
  declare_overview(options, request);
  options.choice<commands::ExportFormat>("--to", request.to,
                                         "The first two show a trace, and the others a graph");
  options.text("-o,--output", "FILE", request.output, "Model Explorer's overlays go beside it");
  options.formats();
  const std::string style = options.parse();

  const commands::Export made = commands::export_files(request, messages);
  const std::string command = opening_command(*request.to, made.files);
  if (style == "json") {
    print(json_document([&](JsonWriter& json) {
      json.objects("files", made.files, [&](const commands::ExportedFile& file) {
        json.field("path", file.path);
        json.field("bytes", file.content.size());
      });
      json.text_or_null("command", command);
      json.field("notes", made.notes);
    }));
  } else {
    for (const auto& file : made.files) print_written(file.path, file.content.size());
    print(command.empty() ? "Open it at https://ui.perfetto.dev.\n"
                          : format("To see it: {}\n", printable(command)));
  }
  return ExitStatus::Fine;
}

}  // namespace etlens::cli
