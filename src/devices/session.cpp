#include <algorithm>
#include <filesystem>

#include <etlens/core/hash.h>
#include <etlens/core/limits.h>
#include <etlens/core/progress.h>
#include <etlens/devices/failures.h>
#include <etlens/devices/scripts.h>
#include <etlens/devices/session.h>

namespace etlens::devices {
namespace {

std::string_view session_script() { return scripts().at("session.sh"); }

// The script comes on the input, so that the command is plain enough for any login shell.
std::vector<std::string> shell_command(const std::string& place) {
  if (!os::PipedChild::kIsSupported) {
    throw Error("--on does not work on Windows", "Use etlens's Linux build in WSL", {},
                Error::Kind::Unsupported);
  }
  const std::string script = format("eval \"$(head -c {})\"", session_script().size());
  const std::string remote = format("sh -c '{}' sh", script);
  if (place == kThisMachine) return {"/bin/sh", "-c", script, "sh", make_private_folder()};
  if (place.starts_with("ssh://") && place != "ssh://") {
    // Without the probes, ssh would wait forever for a board that has lost its power.
    return {"ssh", "-T", "-oServerAliveInterval=5", "-oServerAliveCountMax=6", "--", place, remote};
  }
  if (place == "adb" || (place.starts_with("adb:") && place != "adb:")) {
    std::vector<std::string> command = {"adb", "shell", "-T", remote + " /data/local/tmp/etlens"};
    if (place != "adb")
      command.insert(command.begin() + 1, {"-s", place.substr(place.find(':') + 1)});
    return command;
  }
  throw Error(format("--on '{}' names no place to run", place),
              "Give executorch, ssh://HOST, adb or adb:SERIAL");
}

// A bundle's program, for one, has the name of a file of which it is only a part.
bool is_on_disk(const File& file) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(std::filesystem::symlink_status(file.name, ignored)) &&
         open_file(file.name).bytes.text() == file.bytes.text();
}

}  // namespace

Session::Session(std::string place)
    : place_(std::move(place)), connection_(shell_command(place_), [this](std::string_view log) {
        return explain_end(log);
      }) {
  connection_.write(session_script());
  while (connection_.read_line() != "etlens-session") {  // A login may print its own lines first.
  }
  folder_ = connection_.read_line();
  device_ = connection_.read_line();
  serial_ = connection_.read_line();
}

Error Session::explain_end(std::string_view log) const {
  if (const auto ends = texts_after("etlens: the runner ended with status ", log); !ends.empty()) {
    return runner_failure(device_, parse_integer(ends.back()).value_or(0), log);
  }
  if (const auto folders = texts_after("etlens: cannot write in ", log); !folders.empty()) {
    return Error(with_log(format("cannot write in {} on {}", folders.back(),
                                 device_.empty() ? place_ : device_),
                          log),
                 "Make room there, and check that the folder is writable");
  }
  if (!folder_.empty()) {
    return Error(with_log(format("the connection to {} was lost", device_), log),
                 "Check the device and its link, and try again");
  }
  return Error(with_log(format("cannot connect to {}", place_), log),
               place_.starts_with("adb") ? "`adb devices` lists the serials for --on adb:SERIAL"
                                         : "Check that `ssh` gives you a shell there");
}

Message Session::ask(std::string_view request) {
  connection_.write(format("{}\n", request));
  return connection_.read_message();
}

std::string Session::provide(const File& file) {
  if (place_ == kThisMachine) {
    std::string name = provided_.emplace_back(format("file{}", provided_.size()));
    if (is_on_disk(file)) {
      std::filesystem::create_symlink(std::filesystem::absolute(file.name), path_of(name));
    } else {
      put(name, file.bytes.text(), file.name);
    }
    return name;
  }
  std::string name = "file" + content_hash(file.bytes.text());
  if (std::ranges::count(provided_, name) > 0) return name;
  if (ask("reuse " + name).number(0) == 0) {
    put(name, file.bytes.text(), file.name);
    ask("keep " + name);
    sent_bytes_ += file.bytes.size();
  }
  return provided_.emplace_back(std::move(name));
}

std::string Session::provide_executable(const std::string& path) {
  const File file = open_file(path);
  // Here it stays beside the libraries that it needs.
  return place_ == kThisMachine ? std::filesystem::absolute(path).string() : path_of(provide(file));
}

void Session::put(const std::string& name, std::string_view content, std::string_view label) {
  Phase phase(format("sending {}, in MiB", label), align_up(content.size(), kMebibyte) / kMebibyte);
  connection_.write(format("put {} {}\n", name, content.size()));
  for (size_t done = 0; done < content.size(); done += kMebibyte, phase.advance()) {
    connection_.write(content.substr(done, kMebibyte));
  }
  connection_.read_message();
}

std::optional<Bytes> Session::take(const std::string& name) {
  const Message reply = ask("take " + name);
  if (reply.numbers.empty()) return std::nullopt;
  return connection_.read(reply.number(0));
}

Message Session::start(const std::vector<std::string>& command, std::string_view request) {
  for (const std::string& word : command) {
    if (word.find('\n') != std::string::npos) {
      fail_unsupported("the runner cannot be given '{}', which has a line break", word);
    }
    connection_.write(format("word\n{}\n", word));
  }
  return ask(request);
}

Session::Outcome Session::run(const std::vector<std::string>& command) {
  const int64_t status = start(command, "run").number(0);
  return {status, std::string(take("log").value_or(Bytes()).text())};
}

Connection& Session::serve(const std::vector<std::string>& command) {
  start(command, "serve");
  return connection_;
}

}  // namespace etlens::devices
