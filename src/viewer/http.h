// Just enough HTTP to talk to Model Explorer's server: no TLS, proxies or redirects.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace etlens::viewer {

constexpr std::string_view kLoopback = "127.0.0.1";

struct Endpoint {
  std::string host;
  uint16_t port = 0;

  /// "127.0.0.1:8080", or "[::1]:8080".
  std::string authority() const;
};

/// Both give the body of a 200 response. They throw on anything else, or after `timeout`.
std::string http_get(const Endpoint& server, std::string_view path, std::chrono::seconds timeout);
std::string http_post_file(const Endpoint& server, std::string_view path,
                           std::string_view file_name, std::string_view content,
                           std::chrono::seconds timeout);

bool is_plain_in_url(char c);

/// For a URL's path, or one value in its query.
std::string percent_encoded(std::string_view text);

}  // namespace etlens::viewer
