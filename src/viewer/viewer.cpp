#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <string>

#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/core/os/processes.h>
#include <etlens/core/os/sockets.h>
#include <etlens/core/text.h>
#include <etlens/viewer/explorer_client.h>
#include <etlens/viewer/explorer_server.h>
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
    if (os::may_be_listening(port) && explorer_answers(candidate)) return candidate;
  }
  return std::nullopt;
}

/// By preference one where the next viewer will find the server.
uint16_t port_for_new_server(PortRange preferred) {
  for (int port = preferred.first; port <= preferred.last; ++port) {
    if (const std::optional<uint16_t> found = os::free_loopback_port(port)) return *found;
  }
  const std::optional<uint16_t> any = os::free_loopback_port(0);
  require(any.has_value(), "no port is free on {}", kLoopback);
  return *any;
}

/// By $BROWSER's convention, the URL takes the place of "%s", or else comes last.
std::vector<std::string> browser_command(std::string_view pattern, const std::string& url) {
  constexpr std::string_view kPlaceholder = "%s";
  std::vector<std::string> words;
  for (const std::string_view word : split(pattern, ' ')) {
    if (word.empty()) continue;
    std::string& added = words.emplace_back(word);
    const size_t place = added.find(kPlaceholder);
    if (place != std::string::npos) added.replace(place, kPlaceholder.size(), url);
  }
  if (!words.empty() && pattern.find(kPlaceholder) == std::string_view::npos) words.push_back(url);
  return words;
}

// Tries the commands in $BROWSER, then the desktop's choice. False if none of them took the URL.
bool open_in_browser(const std::string& url) {
  // A launcher ends at once, but a browser itself runs on. So one that has not failed soon is fine.
  constexpr std::chrono::seconds kPatience{1};
  const char* chosen = std::getenv("BROWSER");
  for (const std::string_view pattern :
       split(chosen != nullptr ? chosen : "", os::kListSeparator)) {
    const os::Command command = browser_command(pattern, url);
    if (!command.empty() && os::start_detached(command, kPatience)) return true;
  }
  return os::open_on_desktop(url, kPatience);
}

std::string file_url(const std::string& path) {
  const std::string drive = std::filesystem::path(path).root_name().string();
  return format("file://{}{}{}", drive.empty() ? "" : "/", drive,
                percent_encoded(path.substr(drive.size())));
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
  shown.url = file_url(shown.path);
  shown.is_in_browser = open_browser && open_in_browser(shown.url);
  return shown;
}

}  // namespace etlens::viewer
