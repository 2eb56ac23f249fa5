// A child process that etlens talks to: a shell, or the ssh or adb that leads to one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <etlens/core/bytes.h>
#include <etlens/core/error.h>
#include <etlens/core/os/processes.h>

namespace etlens::devices {

/// One line of either protocol: a word, and some numbers.
struct Message {
  std::string word;
  std::vector<int64_t> numbers;

  /// Throws if there is none at `index`.
  int64_t number(size_t index) const;
};

class Connection {
 public:
  /// Gives the error for a child that has ended, from what it last wrote to its standard error.
  using ExplainEnd = std::function<Error(std::string_view log)>;

  Connection(const std::vector<std::string>& command, ExplainEnd explain_end);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(); }

  // Each of these waits, and throws if the child ends first.

  void write(std::string_view bytes);
  void write_message(const Message& message);
  Bytes read(size_t size);
  std::string read_line();
  Message read_message();

  /// The child's standard error, from the last call up to `marker`.
  std::string read_log_until(std::string_view marker);

 private:
  bool exchange(std::string_view& unsent, std::optional<std::chrono::milliseconds> timeout);
  void wait_for_more(std::string_view& unsent);
  void close();

  ExplainEnd explain_end_;
  std::unique_ptr<os::PipedChild> child_;
  std::string unread_;
  std::string log_;
};

}  // namespace etlens::devices
