#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/viewer/explorer_client.h>
#include <etlens/viewer/explorer_server.h>

namespace etlens::viewer {
namespace {

// Where torch is installed, the server imports it first.
constexpr std::chrono::seconds kStartTimeout{120};

std::string last_line_of(const std::filesystem::path& path) {
  std::ifstream log(path);
  std::string last = "it printed nothing";
  for (std::string line; std::getline(log, line);) {
    if (!trimmed(line).empty()) last = trimmed(line);
  }
  return last;
}

}  // namespace

ExplorerServer::ExplorerServer(os::Command command, uint16_t port)
    : endpoint_{std::string(kLoopback), port} {
  command.insert(command.end(), {"--host", endpoint_.host, "--port", std::to_string(port),
                                 "--no_open_in_browser", "--skip_health_check"});
  const std::string folder = make_private_folder();  // Uploads go there too.
  const std::string log = folder + "/server.log";
  server_ = os::Server::start({.command = command,
                               .variables = {"TMPDIR=" + folder, "PYTHONUNBUFFERED=1"},
                               .folder = folder,
                               .log = log});
  if (!server_) {
    const char* reason = std::strerror(errno);
    throw Error(format("cannot run {}: {}", command.front(), reason),
                "Install it with `pip install ai-edge-model-explorer`");
  }

  const auto deadline = std::chrono::steady_clock::now() + kStartTimeout;
  while (!explorer_answers(endpoint_)) {
    if (!is_running() || std::chrono::steady_clock::now() > deadline) {
      throw Error(format("Model Explorer did not start: {}", last_line_of(log)),
                  "Run `model-explorer` to see why, or `pip install -U ai-edge-model-explorer`");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace etlens::viewer
