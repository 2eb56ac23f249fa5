#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#if defined(_WIN32)
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#endif

#include <etlens/core/error.h>
#include <etlens/core/os/sockets.h>

#if !defined(_WIN32)
#include <etlens/core/os/posix/descriptor.h>
#endif

namespace etlens::os {
namespace {

// Winsock differs from POSIX's sockets only in the following.
#if defined(_WIN32)

class Socket {
 public:
  explicit Socket(int family) : handle_(socket(family, SOCK_STREAM, 0)) {
    u_long does_not_block = 1;
    ioctlsocket(handle_, FIONBIO, &does_not_block);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { closesocket(handle_); }

  SOCKET handle() const { return handle_; }

 private:
  SOCKET handle_;
};

constexpr bool kTakesSecondsToRefuse = true;
constexpr int kSendFlags = 0;
constexpr auto& poll = WSAPoll;
int last_error() { return WSAGetLastError(); }
bool means_later(int error) { return error == WSAEWOULDBLOCK; }

void start_sockets() {
  static WSADATA details;
  [[maybe_unused]] static const int kStatus = WSAStartup(MAKEWORD(2, 2), &details);
}

#else

class Socket {
 public:
  explicit Socket(int family) : descriptor_(not_inherited(socket(family, kStreamSocket, 0))) {
    fcntl(handle(), F_SETFL, O_NONBLOCK);
    const int yes = 1;  // As servers do, so that a port that was just given up counts as free.
    setsockopt(handle(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  }

  int handle() const { return descriptor_.number(); }

 private:
  Descriptor descriptor_;
};

constexpr bool kTakesSecondsToRefuse = false;
constexpr int kSendFlags = MSG_NOSIGNAL;
int last_error() { return errno; }
bool means_later(int error) { return error == EINPROGRESS || error == EAGAIN || error == EINTR; }
void start_sockets() {}

#endif

[[noreturn]] void fail_with(int error) { fail("{}", std::system_category().message(error)); }

/// A system call's count, which is zero if the call should be made again.
size_t transferred(int64_t result) {
  if (result >= 0) return result;
  if (!means_later(last_error())) fail_with(last_error());
  return 0;
}

/// All of its life must be over by a deadline.
class TcpConnection {
 public:
  using Clock = std::chrono::steady_clock;

  TcpConnection(const std::string& host, uint16_t port, Clock::time_point deadline)
      : deadline_(deadline) {
    const addrinfo wanted{.ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    const int status = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &first);
    if (status != 0) fail("{}", gai_strerror(status));
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(first, freeaddrinfo);

    int error = 0;
    for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
      error = connect_to(*address);
      if (error == 0) return;
    }
    fail_with(error);
  }

  void send_all(std::string_view bytes) {
    constexpr size_t kPieceBytes = 1 << 20;
    while (!bytes.empty()) {
      wait_until_ready(POLLOUT);
      const auto size = static_cast<int>(std::min(bytes.size(), kPieceBytes));
      bytes.remove_prefix(transferred(send(socket_->handle(), bytes.data(), size, kSendFlags)));
    }
  }

  std::string receive_all(size_t most_bytes) {
    std::string bytes;
    std::array<char, 4096> chunk{};
    while (bytes.size() <= most_bytes) {
      wait_until_ready(POLLIN);
      const int64_t count = recv(socket_->handle(), chunk.data(), chunk.size(), 0);
      if (count == 0) return bytes;
      bytes.append(chunk.data(), transferred(count));
    }
    fail("its answer is too long");
  }

 private:
  /// Gives an error's number, or zero.
  int connect_to(const addrinfo& address) {
    const auto handle = socket_.emplace(address.ai_family).handle();
    if (connect(handle, address.ai_addr, address.ai_addrlen) == 0) return 0;
    if (!means_later(last_error())) return last_error();
    wait_until_ready(POLLOUT);
    int error = 0;
    socklen_t size = sizeof error;
    const int status =
        getsockopt(handle, SOL_SOCKET, SO_ERROR, reinterpret_cast<char*>(&error), &size);
    return status == 0 ? error : last_error();
  }

  void wait_until_ready(short events) const {
    pollfd wanted{.fd = socket_->handle(), .events = events};
    while (true) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
      require(left.count() > 0, "it took too long");
      if (transferred(poll(&wanted, 1, static_cast<int>(left.count()))) > 0) return;
    }
  }

  Clock::time_point deadline_;
  std::optional<Socket> socket_;
};

}  // namespace

std::string exchange_over_tcp(const std::string& host, uint16_t port, std::string_view request,
                              size_t most_bytes, std::chrono::seconds timeout) {
  start_sockets();
  TcpConnection connection(host, port, TcpConnection::Clock::now() + timeout);
  connection.send_all(request);
  return connection.receive_all(most_bytes);
}

bool may_be_listening(uint16_t port) { return !kTakesSecondsToRefuse || !free_loopback_port(port); }

std::optional<uint16_t> free_loopback_port(uint16_t port) {
  start_sockets();
  const Socket probe(AF_INET);
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(probe.handle(), generic, size) != 0) return std::nullopt;
  if (getsockname(probe.handle(), generic, &size) != 0) return std::nullopt;
  return ntohs(address.sin_port);
}

}  // namespace etlens::os
