#pragma once

#include <optional>
#include <string>
#include <sys/types.h>
#include <vector>

#include <etlens/core/process.h>
#include <etlens/viewer/http.h>

namespace etlens::viewer {

/// A Model Explorer that we started on loopback. It and its files go when this object does, or
/// this process, however that ends.
class ExplorerServer {
 public:
  /// Returns once the server answers. Throws if it is not installed, or does not start.
  ExplorerServer(std::vector<std::string> command, uint16_t port);
  ExplorerServer(const ExplorerServer&) = delete;
  ExplorerServer& operator=(const ExplorerServer&) = delete;
  ~ExplorerServer() { stop(); }

  const Endpoint& endpoint() const { return endpoint_; }
  bool is_running();
  void stop();

 private:
  void start_guard();
  void start_server(std::vector<std::string> command);
  void wait_until_it_answers();
  std::string log_path() const { return folder_ + "/server.log"; }

  Endpoint endpoint_;
  std::string folder_;     // Its log, and what is uploaded to it.
  Descriptor guard_pipe_;  // When this pipe closes, the guard stops the server.
  std::optional<pid_t> guard_;
  std::optional<pid_t> server_;
};

}  // namespace etlens::viewer
