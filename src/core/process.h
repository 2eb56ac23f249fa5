// Child processes, and what they need of the system: descriptors and a temporary folder.
#pragma once

#include <optional>
#include <string>
#include <sys/types.h>
#include <unistd.h>
#include <utility>
#include <vector>

namespace etlens {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }

 private:
  int number_;
};

struct Channel {
  Descriptor reader;
  Descriptor writer;
};

/// A connected pair of sockets, which children do not inherit. Unlike a pipe, it can be written
/// without a signal after the reader has gone.
Channel make_channel();

struct Launch {
  std::vector<std::string> command;    // No shell reads it. PATH gives the program.
  std::vector<std::string> variables;  // "NAME=value", over this process's own.
  int input = -1;                      // Each stream is a descriptor, or none for /dev/null.
  int output = -1;
  int errors = -1;
  /// The process group to join. Zero makes one, which neither Ctrl-C nor the terminal reaches.
  pid_t group = 0;
};

/// Nothing if there is no such program, or it cannot be run. Then errno says why.
std::optional<pid_t> spawn(Launch launch);

enum class ChildState { Running, Succeeded, Failed };

/// Once a child is not running, its id is given up, and must not be used again.
ChildState poll_child(pid_t child);
void wait_for_child(pid_t child);

/// A new folder among the temporary files, which only this user can read.
std::string make_private_folder();

/// This machine's, as `uname -n` gives it.
std::string host_name();

}  // namespace etlens
