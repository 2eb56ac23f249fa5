#pragma once

#include <memory>

#include <etlens/core/os/processes.h>
#include <etlens/viewer/http.h>

namespace etlens::viewer {

/// A Model Explorer that we started on loopback. It and its files go when this object does, or
/// this process, however that ends.
class ExplorerServer {
 public:
  /// Returns once the server answers. Throws if it is not installed, or does not start.
  ExplorerServer(os::Command command, uint16_t port);

  const Endpoint& endpoint() const { return endpoint_; }
  bool is_running() { return server_ && server_->is_running(); }
  void stop() { server_.reset(); }

 private:
  Endpoint endpoint_;
  std::unique_ptr<os::Server> server_;
};

}  // namespace etlens::viewer
