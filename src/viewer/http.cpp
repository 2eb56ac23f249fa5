#include <array>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <memory>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <etlens/core/error.h>
#include <etlens/core/process.h>
#include <etlens/core/system.h>
#include <etlens/viewer/http.h>

namespace etlens::viewer {
namespace {

using Clock = std::chrono::steady_clock;

Descriptor stream_socket(int family) {
  Descriptor socket(open_stream_socket(family));
  if (socket.is_open()) fcntl(socket.number(), F_SETFL, O_NONBLOCK);
  return socket;
}

/// One exchange, all of which must be over by a deadline.
class Connection {
 public:
  Connection(const Endpoint& server, std::chrono::seconds timeout)
      : deadline_(Clock::now() + timeout) {
    const addrinfo wanted{.ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    const int status =
        getaddrinfo(server.host.c_str(), std::to_string(server.port).c_str(), &wanted, &first);
    if (status != 0) fail("{}", gai_strerror(status));
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(first, freeaddrinfo);

    int error = 0;
    for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
      error = connect_to(*address);
      if (error == 0) return;
    }
    fail("{}", std::strerror(error));
  }

  void send_all(std::string_view bytes) {
    while (!bytes.empty()) {
      wait_until_ready(POLLOUT);
      bytes.remove_prefix(
          transferred(send(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL)));
    }
  }

  std::string receive_all() {
    constexpr size_t kLongestAnswer = 1 << 20;  // The expected ones are a line long.
    std::string bytes;
    std::array<char, 4096> chunk{};
    while (bytes.size() <= kLongestAnswer) {
      wait_until_ready(POLLIN);
      const ssize_t count = recv(socket_.number(), chunk.data(), chunk.size(), 0);
      if (count == 0) return bytes;
      bytes.append(chunk.data(), transferred(count));
    }
    fail("its answer is too long");
  }

 private:
  /// Gives an errno.
  int connect_to(const addrinfo& address) {
    socket_ = stream_socket(address.ai_family);
    if (!socket_.is_open()) return errno;
    if (connect(socket_.number(), address.ai_addr, address.ai_addrlen) == 0) return 0;
    if (errno != EINPROGRESS) return errno;
    wait_until_ready(POLLOUT);
    int error = 0;
    socklen_t size = sizeof error;
    return getsockopt(socket_.number(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
  }

  void wait_until_ready(short events) const {
    pollfd wanted{.fd = socket_.number(), .events = events};
    while (true) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
      require(left.count() > 0, "it took too long");
      if (transferred(poll(&wanted, 1, static_cast<int>(left.count()))) > 0) return;
    }
  }

  /// A system call's count, which is zero if the call should be made again.
  static size_t transferred(ssize_t result) {
    if (result >= 0) return result;
    if (errno != EINTR && errno != EAGAIN) fail("{}", std::strerror(errno));
    return 0;
  }

  Clock::time_point deadline_;
  Descriptor socket_;
};

/// In HTTP/1.0 the answer is never chunked, and ends where the connection does.
std::string exchange(const Endpoint& server, std::string_view method, std::string_view path,
                     std::string_view headers_and_body, std::chrono::seconds timeout) {
  Connection connection(server, timeout);
  connection.send_all(format("{} {} HTTP/1.0\r\nHost: {}\r\n", method, path, server.authority()));
  connection.send_all(headers_and_body);
  const std::string answer = connection.receive_all();

  constexpr std::string_view kBlankLine = "\r\n\r\n";
  const size_t headers_end = answer.find(kBlankLine);
  require(answer.starts_with("HTTP/") && headers_end != std::string::npos,
          "its answer is not HTTP");
  const std::string status = answer.substr(answer.find(' ') + 1, 3);
  require(status == "200", "it answered with status {}", status);
  return answer.substr(headers_end + kBlankLine.size());
}

}  // namespace

std::string Endpoint::authority() const {
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return is_ipv6 ? format("[{}]:{}", host, port) : format("{}:{}", host, port);
}

std::string http_get(const Endpoint& server, std::string_view path, std::chrono::seconds timeout) {
  return exchange(server, "GET", path, "\r\n", timeout);
}

std::string http_post_file(const Endpoint& server, std::string_view path,
                           std::string_view file_name, std::string_view content,
                           std::chrono::seconds timeout) {
  std::string boundary = "etlens-boundary";
  for (size_t attempt = 0; content.find(boundary) != std::string_view::npos; ++attempt) {
    boundary = format("etlens-boundary-{}", attempt);
  }
  const std::string form = format(
      "--{0}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{1}\"\r\n\r\n"
      "{2}\r\n--{0}--\r\n",
      boundary, file_name, content);
  return exchange(
      server, "POST", path,
      format("Content-Type: multipart/form-data; boundary={}\r\nContent-Length: {}\r\n\r\n{}",
             boundary, form.size(), form),
      timeout);
}

bool is_plain_in_url(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
         c == '.' || c == '_' || c == '/';
}

std::string percent_encoded(std::string_view text) {
  return join(text, "", [](char c) {
    return is_plain_in_url(c) ? std::string(1, c) : format("%{:02X}", static_cast<uint8_t>(c));
  });
}

std::optional<uint16_t> free_loopback_port(uint16_t port) {
  const Descriptor probe = stream_socket(AF_INET);
  const int yes = 1;  // As servers do, so that a port that was just given up counts as free.
  setsockopt(probe.number(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);

  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(probe.number(), generic, size) != 0) return std::nullopt;
  if (getsockname(probe.number(), generic, &size) != 0) return std::nullopt;
  return ntohs(address.sin_port);
}

}  // namespace etlens::viewer
