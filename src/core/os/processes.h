// Child processes. No shell reads a command, and PATH gives its program.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace etlens::os {

using Command = std::vector<std::string>;

int64_t process_id();

/// Between the entries of a variable such as PATH.
extern const char kListSeparator;

/// Starts a program that runs on by itself, with no streams. Returns false if it cannot start, or
/// has failed within `patience`.
bool start_detached(const Command& command, std::chrono::milliseconds patience);

/// As a double click would. False if nothing took it.
bool open_on_desktop(const std::string& url, std::chrono::milliseconds patience);

/// A child that Ctrl-C does not reach. It ends, with its own children, when this object does or
/// this process, however that ends.
class Server {
 public:
  struct Options {
    Command command;
    std::vector<std::string> variables;  // "NAME=value", over this process's own.
    std::string folder;                  // Is removed with the server.
    std::string log;                     // A file in that folder, for all that it prints.
  };

  /// Null if the program cannot be run. Then errno says why, and the folder is gone.
  static std::unique_ptr<Server> start(const Options& options);

  virtual ~Server() = default;
  virtual bool is_running() = 0;
};

/// A child whose three streams lead to this process. It shares our terminal, where ssh can ask for
/// a password.
class PipedChild {
 public:
  static const bool kIsSupported;

  /// Null if the program cannot be run. Then errno says why.
  static std::unique_ptr<PipedChild> start(const Command& command);

  virtual ~PipedChild() = default;

  /// Sends a part of `unsent` and appends what has come, whichever is possible first, so that the
  /// child never waits on a full stream. False on a timeout.
  virtual bool exchange(std::string_view& unsent, std::string& output, std::string& errors,
                        std::optional<std::chrono::milliseconds> timeout) = 0;

  virtual bool takes_input() const = 0;
  virtual bool gives_output() const = 0;
  virtual void end_input() = 0;
  virtual void kill() = 0;
  virtual void wait() = 0;
};

}  // namespace etlens::os
