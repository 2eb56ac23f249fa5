#include <etlens/core/error.h>
#include <etlens/core/os/sockets.h>
#include <etlens/viewer/http.h>

namespace etlens::viewer {
namespace {

/// In HTTP/1.0 the answer is never chunked, and ends where the connection does.
std::string exchange(const Endpoint& server, std::string_view method, std::string_view path,
                     std::initializer_list<std::string_view> headers_and_body,
                     std::chrono::seconds timeout) {
  constexpr size_t kLongestAnswer = 1 << 20;  // The expected ones are a line long.
  std::string request = format("{} {} HTTP/1.0\r\nHost: {}\r\n", method, path, server.authority());
  for (const std::string_view piece : headers_and_body) request += piece;
  const std::string answer =
      os::exchange_over_tcp(server.host, server.port, request, kLongestAnswer, timeout);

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
  return exchange(server, "GET", path, {"\r\n"}, timeout);
}

std::string http_post_file(const Endpoint& server, std::string_view path,
                           std::string_view file_name, std::string_view content,
                           std::chrono::seconds timeout) {
  std::string boundary = "etlens-boundary";
  for (size_t attempt = 0; content.find(boundary) != std::string_view::npos; ++attempt) {
    boundary = format("etlens-boundary-{}", attempt);
  }
  const std::string opening =
      format("--{}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{}\"\r\n\r\n",
             boundary, file_name);
  const std::string closing = format("\r\n--{}--\r\n", boundary);
  const std::string headers =
      format("Content-Type: multipart/form-data; boundary={}\r\nContent-Length: {}\r\n\r\n",
             boundary, opening.size() + content.size() + closing.size());
  return exchange(server, "POST", path, {headers, opening, content, closing}, timeout);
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

}  // namespace etlens::viewer
