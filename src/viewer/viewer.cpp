#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/viewer/browser.h>
#include <etlens/viewer/explorer_client.h>
#include <etlens/viewer/explorer_server.h>
#include <etlens/viewer/private_folder.h>
#include <etlens/viewer/viewer.h>
#include <etlens/views/report/report.h>

namespace etlens::viewer {
namespace {

std::optional<Endpoint> running_server(const ShowOptions& options) {
  const std::string host = options.host.empty() ? std::string(kLoopback) : options.host;
  if (!options.host.empty() || options.port) {
    return Endpoint{host, options.port.value_or(options.local_ports.first)};
  }
  if (!options.reuse_server) return std::nullopt;
  for (int port = options.local_ports.first; port <= options.local_ports.last; ++port) {
    Endpoint candidate{host, static_cast<uint16_t>(port)};
    if (explorer_answers(candidate)) return candidate;
  }
  return std::nullopt;
}

/// By preference one where the next viewer will find the server.
uint16_t port_for_new_server(PortRange preferred) {
  for (int port = preferred.first; port <= preferred.last; ++port) {
    if (const std::optional<uint16_t> found = free_loopback_port(port)) return *found;
  }
  const std::optional<uint16_t> any = free_loopback_port(0);
  require(any.has_value(), "no port is free on {}", kLoopback);
  return *any;
}

}  // namespace

Shown show(const Overview& overview, const ShowOptions& options) {
  const ExplorerFiles files(overview);  // First, so that no server starts in vain.
  Shown shown;
  std::optional<Endpoint> endpoint = running_server(options);
  if (!endpoint) {
    shown.server = std::make_shared<ExplorerServer>(options.server_command,
                                                    port_for_new_server(options.local_ports));
    endpoint = shown.server->endpoint();
  }
  shown.url = send_to_explorer(*endpoint, files);
  shown.is_in_browser = options.open_browser && open_in_browser(shown.url);
  return shown;
}

Shown show_report(const Overview& overview, bool open_browser) {
  const std::string html = report_html(overview);
  Shown shown;
  shown.path = make_private_folder() + "/report.html";
  write_file(shown.path, html);
  shown.url = "file://" + percent_encoded(shown.path);
  shown.is_in_browser = open_browser && open_in_browser(shown.url);
  return shown;
}

}  // namespace etlens::viewer
