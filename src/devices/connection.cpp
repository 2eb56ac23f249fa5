#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <poll.h>
#include <sys/socket.h>

#include <etlens/devices/connection.h>

namespace etlens::devices {
namespace {

constexpr size_t kPieceBytes = 1 << 16;
constexpr size_t kMostLogBytes = 1 << 16;
constexpr int kCleanUpTimeoutMs = 20'000;

// Closes `source` at its end. False if nothing came.
bool append_from(Descriptor& source, std::string& text) {
  std::array<char, kPieceBytes> piece;
  const ssize_t size = recv(source.number(), piece.data(), piece.size(), MSG_DONTWAIT);
  if (size > 0) text.append(piece.data(), size);
  if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) source = Descriptor();
  return size > 0;
}

[[noreturn]] void refuse_reply(std::string_view line) {
  throw Error(format("the runner's reply '{}' makes no sense", line.substr(0, 80)),
              "Build the runner from the sources of this etlens");
}

}  // namespace

int64_t Message::number(size_t index) const {
  if (index >= numbers.size()) refuse_reply(word);
  return numbers[index];
}

Connection::Connection(const std::vector<std::string>& command, ExplainEnd explain_end)
    : explain_end_(std::move(explain_end)) {
  Channel input = make_channel();
  Channel output = make_channel();
  Channel errors = make_channel();
  // In our own group, ssh can ask on the terminal for a password or about a host's key.
  child_ = spawn({.command = command,
                  .input = input.reader.number(),
                  .output = output.writer.number(),
                  .errors = errors.writer.number(),
                  .group = getpgrp()});
  if (!child_) {
    throw Error(format("cannot run {}: {}", command[0], std::strerror(errno)),
                "Install it, and put it on the PATH");
  }
  input_ = std::move(input.writer);
  output_ = std::move(output.reader);
  errors_ = std::move(errors.reader);
}

// All three streams move at once, so that the child never waits on a full one. False on a timeout.
bool Connection::exchange(std::string_view& unsent, int timeout_ms) {
  std::array<pollfd, 3> streams = {{{unsent.empty() ? -1 : input_.number(), POLLOUT},
                                    {output_.number(), POLLIN},
                                    {errors_.number(), POLLIN}}};
  if (poll(streams.data(), streams.size(), timeout_ms) == 0) return false;
  if (streams[0].revents != 0) {
    const ssize_t size =
        send(input_.number(), unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0) unsent.remove_prefix(size);
    if (size < 0 && errno != EAGAIN && errno != EINTR) input_ = Descriptor();
  }
  if (streams[1].revents != 0) append_from(output_, unread_);
  if (streams[2].revents != 0) append_from(errors_, log_);
  if (log_.size() > 2 * kMostLogBytes) log_.erase(0, log_.size() - kMostLogBytes);
  return true;
}

void Connection::wait_for_more(std::string_view& unsent) {
  if (!output_.is_open() || !input_.is_open()) {
    close();
    throw explain_end_(log_);
  }
  exchange(unsent, -1);
}

// The end of its input tells the shell to clean up. Its log is not read to the end, since an ssh
// that shares connections leaves a process behind that holds it open.
void Connection::close() {
  if (!child_) return;
  shutdown(input_.number(), SHUT_WR);
  for (std::string_view nothing; output_.is_open(); unread_.clear()) {
    if (exchange(nothing, kCleanUpTimeoutMs)) continue;
    kill(*child_, SIGKILL);
    output_ = Descriptor();
  }
  wait_for_child(*child_);
  child_.reset();
  while (errors_.is_open() && append_from(errors_, log_)) {
  }
}

void Connection::write(std::string_view bytes) {
  while (!bytes.empty()) wait_for_more(bytes);
}

void Connection::write_message(const Message& message) {
  write(format("{} {}\n", message.word, join(message.numbers, " ")));
}

Bytes Connection::read(size_t size) {
  const std::shared_ptr<std::byte> memory = allocate_zeroed(size);
  std::string_view nothing;
  for (size_t done = 0; done < size;) {
    if (unread_.empty()) wait_for_more(nothing);
    const size_t copied = unread_.copy(reinterpret_cast<char*>(memory.get()) + done, size - done);
    unread_.erase(0, copied);
    done += copied;
  }
  return {memory.get(), size, memory};
}

std::string Connection::read_line() {
  for (std::string_view nothing; unread_.find('\n') == std::string::npos;) wait_for_more(nothing);
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

Message Connection::read_message() {
  const std::string line = read_line();
  const std::vector<std::string_view> words = split(trimmed(line), ' ');
  Message message{std::string(words[0])};
  for (size_t i = 1; i < words.size(); ++i) {
    const std::optional<int64_t> number = parse_integer(words[i]);
    if (!number) refuse_reply(line);
    message.numbers.push_back(*number);
  }
  return message;
}

std::string Connection::read_log_until(std::string_view marker) {
  for (std::string_view nothing; log_.find(marker) == std::string::npos;) wait_for_more(nothing);
  std::string log = log_.substr(0, log_.find(marker));
  log_.erase(0, log.size() + marker.size());
  return log;
}

}  // namespace etlens::devices
