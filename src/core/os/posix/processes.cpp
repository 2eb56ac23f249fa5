#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <thread>

#include <etlens/core/error.h>
#include <etlens/core/os/posix/descriptor.h>
#include <etlens/core/os/processes.h>

// POSIX has it in no header.
extern char** environ;  // NOLINT(readability-redundant-declaration)

namespace etlens::os {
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

struct Channel {
  Descriptor reader;
  Descriptor writer;
};

// Of sockets: unlike a pipe, they can be written without a signal after the reader has gone.
Channel make_channel() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, kStreamSocket, 0, ends.data()) != 0) {
    fail("cannot make a pair of sockets: {}", std::strerror(errno));
  }
  return {not_inherited(ends[0]), not_inherited(ends[1])};
}

struct Launch {
  Command command;
  std::vector<std::string> variables;
  int input = -1;  // Each stream is a descriptor, or none for /dev/null.
  int output = -1;
  int errors = -1;
  /// The process group to join. Zero makes one, which neither Ctrl-C nor the terminal reaches.
  pid_t group = 0;
};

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

enum class ChildState { Running, Succeeded, Failed };

// Once a child is not running, its id is given up, and must not be used again.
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

// A killed process cannot clean up, but its pipes close. So a guard waits for that, and then ends
// its own process group, which the server joins. Linux's parent-death signal would not do: it
// follows the starting thread, which in a Python program may end early.
class GuardedServer final : public Server {
 public:
  explicit GuardedServer(const std::string& folder) {
    constexpr const char* kScript = R"(read -r line; command -p rm -rf -- "$1"; kill -s KILL 0)";
    Channel channel = make_channel();
    const std::optional<pid_t> guard =
        spawn({.command = {"/bin/sh", "-c", kScript, "etlens-guard", folder},
               .input = channel.reader.number()});
    if (!guard) fail("cannot run /bin/sh: {}", std::strerror(errno));
    guard_ = *guard;
    guard_pipe_ = std::move(channel.writer);
  }

  ~GuardedServer() override {
    if (is_running()) {
      kill(*server_, SIGKILL);
      wait_for_child(*server_);
    }
    // A copy of this process that was made by fork may hold the pipe open, so end the line too.
    if (poll_child(guard_) == ChildState::Running && write(guard_pipe_.number(), "\n", 1) == 1) {
      wait_for_child(guard_);
    }
  }

  bool start(const Options& options) {
    const Descriptor log(open(options.log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    server_ = spawn({.command = options.command,
                     .variables = options.variables,
                     .output = log.number(),
                     .errors = log.number(),
                     .group = guard_});
    return server_.has_value();
  }

  bool is_running() override {
    if (server_ && poll_child(*server_) != ChildState::Running) server_.reset();
    return server_.has_value();
  }

 private:
  Descriptor guard_pipe_;
  pid_t guard_ = 0;
  std::optional<pid_t> server_;
};

class PolledChild final : public PipedChild {
 public:
  PolledChild(pid_t child, Descriptor input, Descriptor output, Descriptor errors)
      : child_(child),
        input_(std::move(input)),
        output_(std::move(output)),
        errors_(std::move(errors)) {}

  bool exchange(std::string_view& unsent, std::string& output, std::string& errors,
                std::optional<std::chrono::milliseconds> timeout) override {
    std::array<pollfd, 3> streams = {{{unsent.empty() ? -1 : input_.number(), POLLOUT},
                                      {output_.number(), POLLIN},
                                      {errors_.number(), POLLIN}}};
    const int timeout_ms = timeout ? static_cast<int>(timeout->count()) : -1;
    if (poll(streams.data(), streams.size(), timeout_ms) == 0) return false;
    if (streams[0].revents != 0) {
      const ssize_t size =
          send(input_.number(), unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (size >= 0) unsent.remove_prefix(size);
      if (size < 0 && errno != EAGAIN && errno != EINTR) input_ = Descriptor();
    }
    if (streams[1].revents != 0) append_from(output_, output);
    if (streams[2].revents != 0) append_from(errors_, errors);
    return true;
  }

  bool takes_input() const override { return input_.is_open(); }
  bool gives_output() const override { return output_.is_open(); }
  void end_input() override { shutdown(input_.number(), SHUT_WR); }
  void wait() override { wait_for_child(child_); }

  void kill() override {
    ::kill(child_, SIGKILL);
    output_ = Descriptor();
  }

 private:
  // Closes `source` at its end.
  static void append_from(Descriptor& source, std::string& text) {
    std::array<char, 1 << 16> piece;
    const ssize_t size = recv(source.number(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (size > 0) text.append(piece.data(), size);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) source = Descriptor();
  }

  pid_t child_;
  Descriptor input_;
  Descriptor output_;
  Descriptor errors_;
};

}  // namespace

const char kListSeparator = ':';

int64_t process_id() { return getpid(); }

bool start_detached(const Command& command, std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds kPause{10};
  const std::optional<pid_t> child = spawn({command});
  if (!child) return false;
  for (; patience.count() > 0; patience -= kPause) {
    const ChildState state = poll_child(*child);
    if (state != ChildState::Running) return state == ChildState::Succeeded;
    std::this_thread::sleep_for(kPause);
  }
  std::thread(wait_for_child, *child).detach();
  return true;
}

bool open_on_desktop(const std::string& url, std::chrono::milliseconds patience) {
  return start_detached({"xdg-open", url}, patience) || start_detached({"open", url}, patience);
}

std::unique_ptr<Server> Server::start(const Options& options) {
  auto server = std::make_unique<GuardedServer>(options.folder);
  if (server->start(options)) return server;
  const int cause = errno;
  server.reset();
  errno = cause;
  return nullptr;
}

const bool PipedChild::kIsSupported = true;

std::unique_ptr<PipedChild> PipedChild::start(const Command& command) {
  Channel input = make_channel();
  Channel output = make_channel();
  Channel errors = make_channel();
  const std::optional<pid_t> child = spawn({.command = command,
                                            .input = input.reader.number(),
                                            .output = output.writer.number(),
                                            .errors = errors.writer.number(),
                                            .group = getpgrp()});
  if (!child) return nullptr;
  return std::make_unique<PolledChild>(*child, std::move(input.writer), std::move(output.reader),
                                       std::move(errors.reader));
}

}  // namespace etlens::os
