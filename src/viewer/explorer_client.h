// Model Explorer's HTTP interface, as of its release 0.1.34.
#pragma once

#include <string>
#include <vector>

#include <etlens/viewer/http.h>
#include <etlens/views/export/export.h>

namespace etlens::viewer {

struct ExplorerFiles {
  explicit ExplorerFiles(const Overview& overview);

  std::string title;
  std::string first_graph;  // Its id.
  std::string graphs;
  std::vector<Overlay> overlays;
};

/// Whether a Model Explorer answers there, and promptly.
bool explorer_answers(const Endpoint& server);

/// Uploads the files, since the server may be on another machine. Gives the URL that shows them.
/// Throws if what answers there is not Model Explorer, and then sends nothing.
std::string send_to_explorer(const Endpoint& server, const ExplorerFiles& files);

}  // namespace etlens::viewer
