#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <spawn.h>
#include <string_view>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <etlens/core/error.h>
#include <etlens/core/process.h>
#include <etlens/core/system.h>

// POSIX has it in no header.
extern char** environ;  // NOLINT(readability-redundant-declaration)

namespace etlens {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& overrides) {
  std::vector<std::string> variables = overrides;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const auto overrides_it = [&](const std::string& variable) {
      return inherited.starts_with(variable.substr(0, variable.find('=') + 1));
    };
    if (std::ranges::none_of(overrides, overrides_it)) {
      variables.emplace_back(inherited);
    }
  }
  return variables;
}

}  // namespace

Channel make_channel() {
  std::array<int, 2> ends{};
  if (open_socket_pair(ends) != 0) {
    fail("cannot make a pair of sockets: {}", std::strerror(errno));
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::optional<pid_t> spawn(Launch launch) {
  std::vector<std::string> variables = environment_with(launch.variables);
  const std::vector<char*> environment = null_terminated(variables);
  const std::vector<char*> arguments = null_terminated(launch.command);

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  int stream = STDIN_FILENO;
  for (const int descriptor : {launch.input, launch.output, launch.errors}) {
    if (descriptor >= 0) {
      posix_spawn_file_actions_adddup2(&streams, descriptor, stream++);
    } else {
      posix_spawn_file_actions_addopen(&streams, stream++, "/dev/null", O_RDWR, 0);
    }
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, launch.group);

  pid_t child = 0;
  const int error = posix_spawnp(&child, launch.command.at(0).c_str(), &streams, &attributes,
                                 arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  errno = error;
  return error == 0 ? std::optional(child) : std::nullopt;
}

ChildState poll_child(pid_t child) {
  int status = 0;
  const pid_t ended = waitpid(child, &status, WNOHANG);
  if (ended == 0) return ChildState::Running;
  return ended == child && status == 0 ? ChildState::Succeeded : ChildState::Failed;
}

void wait_for_child(pid_t child) {
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::string make_private_folder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::filesystem::path parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = std::filesystem::absolute(parent / "etlens-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) {
    throw Error(format("cannot make a folder in it: {}", std::strerror(errno)),
                "Set TMPDIR to a folder that you can write to", parent);
  }
  return path;
}

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

}  // namespace etlens
