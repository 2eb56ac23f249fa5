// The commands that take any set of files. commands.h has the conventions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/commands/messages.h>
#include <etlens/viewer/viewer.h>

namespace etlens::commands {

/// What `doctor`, `report`, `view` and `export` all take.
struct OverviewRequest {
  std::vector<FileSource> files;
  std::vector<FileSource> values;
  std::vector<GivenCall> inputs;
  std::string method;
  std::optional<TimeUnit> source_unit;
};

Overview doctor(const OverviewRequest& request, const Messages& messages = {});

struct ReportRequest : OverviewRequest {
  std::string output;
  std::string title;  // In place of the one that follows from the files' names.
  std::optional<size_t> skip;
  std::optional<size_t> run;
  std::vector<std::string> group_by;
};

struct Report {
  Overview overview;
  size_t written_bytes = 0;
};

Report report(const ReportRequest& request, const Messages& messages = {});

struct ViewRequest : OverviewRequest {
  const Overview* overview = nullptr;  // One that is at hand, in place of the files.
  bool no_browser = false;
  bool model_explorer = false;
  std::string host;
  std::string port;
  bool new_server = false;
  std::string local_ports;
  std::vector<std::string> server_command = viewer::ShowOptions().server_command;
};

viewer::Shown view(const ViewRequest& request, const Messages& messages = {});

enum class ExportFormat { Perfetto, Chrome, ModelExplorer, Dot };

struct ExportRequest : OverviewRequest {
  std::optional<ExportFormat> to;
  std::string output;
};

struct ExportedFile {
  std::string path;
  std::string content;
};

struct Export {
  std::vector<ExportedFile> files;  // The output, and then its overlays.
  std::vector<std::string> notes;
};

Export export_files(const ExportRequest& request, const Messages& messages = {});

}  // namespace etlens::commands
