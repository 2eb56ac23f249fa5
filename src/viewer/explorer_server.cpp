#include <cerrno>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <thread>

#include <etlens/core/error.h>
#include <etlens/core/process.h>
#include <etlens/viewer/explorer_client.h>
#include <etlens/viewer/explorer_server.h>

namespace etlens::viewer {
namespace {

// A killed process cannot clean up, but its pipes close. So a guard waits for that, and then ends
// its own process group, which the server joins. Linux's parent-death signal would not do: it
// follows the starting thread, which in a Python program may end early.
constexpr const char* kGuardScript = R"(read -r line; command -p rm -rf -- "$1"; kill -s KILL 0)";

// Where torch is installed, the server imports it first.
constexpr std::chrono::seconds kStartTimeout{120};

std::string last_line_of(const std::string& path) {
  std::ifstream log(path);
  std::string last = "it printed nothing";
  for (std::string line; std::getline(log, line);) {
    if (!line.empty()) last = line;
  }
  return last;
}

}  // namespace

ExplorerServer::ExplorerServer(std::vector<std::string> command, uint16_t port)
    : endpoint_{std::string(kLoopback), port}, folder_(make_private_folder()) {
  try {
    start_guard();
    start_server(std::move(command));
    wait_until_it_answers();
  } catch (...) {
    stop();
    throw;
  }
}

void ExplorerServer::start_guard() {
  Channel channel = make_channel();
  guard_pipe_ = std::move(channel.writer);
  guard_ = spawn({.command = {"/bin/sh", "-c", kGuardScript, "etlens-guard", folder_},
                  .input = channel.reader.number()});
  if (!guard_) fail("cannot run /bin/sh: {}", std::strerror(errno));
}

void ExplorerServer::start_server(std::vector<std::string> command) {
  command.insert(command.end(), {"--host", endpoint_.host, "--port", std::to_string(endpoint_.port),
                                 "--no_open_in_browser", "--skip_health_check"});
  const Descriptor log(open(log_path().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  server_ = spawn({.command = command,
                   .variables = {"TMPDIR=" + folder_, "PYTHONUNBUFFERED=1"},
                   .output = log.number(),
                   .errors = log.number(),
                   .group = *guard_});
  if (!server_) {
    const char* reason = std::strerror(errno);
    throw Error(format("cannot run {}: {}", command.front(), reason),
                "Install it with `pip install ai-edge-model-explorer`");
  }
}

void ExplorerServer::wait_until_it_answers() {
  const auto deadline = std::chrono::steady_clock::now() + kStartTimeout;
  while (!explorer_answers(endpoint_)) {
    if (!is_running() || std::chrono::steady_clock::now() > deadline) {
      throw Error(format("Model Explorer did not start: {}", last_line_of(log_path())),
                  "Run `model-explorer` to see why, or `pip install -U ai-edge-model-explorer`");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

bool ExplorerServer::is_running() {
  if (server_ && poll_child(*server_) != ChildState::Running) server_.reset();
  return server_.has_value();
}

void ExplorerServer::stop() {
  if (is_running()) {
    kill(*server_, SIGKILL);
    wait_for_child(*std::exchange(server_, std::nullopt));
  }
  if (guard_) {
    // A copy of this process that was made by fork may hold the pipe open, so end the line too.
    if (poll_child(*guard_) == ChildState::Running && write(guard_pipe_.number(), "\n", 1) == 1) {
      wait_for_child(*guard_);
    }
    guard_.reset();
  }
  guard_pipe_ = Descriptor();
}

}  // namespace etlens::viewer
