// TCP, as a client.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace etlens::os {

/// Connects, sends `request`, and returns all that comes until the server closes the connection.
/// Throws if that fails, takes longer than `timeout`, or is more than `most_bytes`.
std::string exchange_over_tcp(const std::string& host, uint16_t port, std::string_view request,
                              size_t most_bytes, std::chrono::seconds timeout);

/// False if `port` on loopback is known to be closed without connecting to it.
bool may_be_listening(uint16_t port);

/// `port` if a server could listen there on loopback now. Zero asks for any such port.
std::optional<uint16_t> free_loopback_port(uint16_t port);

}  // namespace etlens::os
