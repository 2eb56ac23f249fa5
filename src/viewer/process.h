// Starts other programs, from a list of words that no shell reads.
#pragma once

#include <optional>
#include <string>
#include <sys/types.h>
#include <vector>

namespace etlens::viewer {

struct Launch {
  std::vector<std::string> command;    // The first word is looked up in PATH.
  std::vector<std::string> variables;  // "NAME=value", over this process's own.
  int input = -1;                      // A descriptor, or none.
  std::string output = "/dev/null";    // Of both streams.
  pid_t group = 0;                     // To join. Zero makes one, which Ctrl-C does not reach.
};

/// Nothing if there is no such program, or it cannot be run. Then errno says why.
std::optional<pid_t> spawn(Launch launch);

enum class ChildState { Running, Succeeded, Failed };

/// Once a child is not running, its id is given up, and must not be used again.
ChildState poll_child(pid_t child);
void wait_for_child(pid_t child);

}  // namespace etlens::viewer
