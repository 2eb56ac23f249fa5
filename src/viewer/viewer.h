// Shows an overview in a browser: as the report, or in Google's Model Explorer.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/overview/overview_of_files.h>

namespace etlens::viewer {

class ExplorerServer;

struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;  // Included.
};

struct ShowOptions {
  /// Either names a server that is running, and then none is started. The other is by default
  /// loopback, or the first of `local_ports`.
  std::string host;
  std::optional<uint16_t> port;

  bool reuse_server = true;
  bool open_browser = true;
  /// Where to look for a server on loopback, and to start one if a port is free.
  PortRange local_ports{8080, 8099};
  std::vector<std::string> server_command{"model-explorer"};
};

struct Shown {
  std::string url;
  std::string path;  // Of the report.
  bool is_in_browser = false;
  std::shared_ptr<ExplorerServer> server;  // Null unless one was started. It stops with this.
};

/// In Model Explorer. Throws if there is no graph, or no server can be reached or started.
Shown show(const Overview& overview, const ShowOptions& options = {});

/// As a report in a private temporary folder, which stays, since a browser reads it later.
Shown show_report(const Overview& overview, bool open_browser = true);

}  // namespace etlens::viewer
