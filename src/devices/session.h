// A shell on a device, with a folder of its own. scripts/session.sh is the other end.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/core/file.h>
#include <etlens/devices/connection.h>

namespace etlens::devices {

constexpr std::string_view kThisMachine = "executorch";

/// Files there have names that etlens makes up, and a command is a list of words that no shell
/// reads. So no text of the user's can become code.
class Session {
 public:
  /// `place` is "executorch" for this machine, "ssh://HOST", "adb" or "adb:SERIAL".
  explicit Session(std::string place);

  /// The model of a phone, or else the host's name.
  const std::string& device() const { return device_; }
  /// Of a phone. Otherwise it is empty.
  const std::string& serial() const { return serial_; }
  const std::string& folder() const { return folder_; }
  std::string path_of(std::string_view name) const { return format("{}/{}", folder_, name); }

  /// Makes the file available there, and returns its name. It is sent only if the device does not
  /// have it from an earlier session.
  std::string provide(const File& file);
  /// The same for a program that the device is to run, of which it returns the path.
  std::string provide_executable(const std::string& path);
  /// By `provide`.
  uint64_t sent_bytes() const { return sent_bytes_; }

  /// For this session alone.
  void put(const std::string& name, std::string_view content, std::string_view label);
  /// Removes it there. Nothing if there is no such file.
  std::optional<Bytes> take(const std::string& name);

  struct Outcome {
    int64_t status = 0;
    std::string log;
  };
  Outcome run(const std::vector<std::string>& command);

  /// Starts the command, and hands it the connection for the rest of the session.
  Connection& serve(const std::vector<std::string>& command);

 private:
  Message ask(std::string_view request);
  Message start(const std::vector<std::string>& command, std::string_view request);
  Error explain_end(std::string_view log) const;

  std::string place_;
  std::string folder_;  // Empty until the shell has answered.
  std::string device_;
  std::string serial_;
  std::vector<std::string> provided_;
  uint64_t sent_bytes_ = 0;
  Connection connection_;
};

}  // namespace etlens::devices
