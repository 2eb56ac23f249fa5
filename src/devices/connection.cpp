#include <cerrno>
#include <cstring>

#include <etlens/devices/connection.h>

namespace etlens::devices {
namespace {

constexpr size_t kMostLogBytes = 1 << 16;
constexpr std::chrono::seconds kCleanUpTimeout{20};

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
    : explain_end_(std::move(explain_end)), child_(os::PipedChild::start(command)) {
  if (!child_) {
    throw Error(format("cannot run {}: {}", command[0], std::strerror(errno)),
                "Install it, and put it on the PATH");
  }
}

bool Connection::exchange(std::string_view& unsent,
                          std::optional<std::chrono::milliseconds> timeout) {
  if (log_.size() > 2 * kMostLogBytes) log_.erase(0, log_.size() - kMostLogBytes);
  return child_->exchange(unsent, unread_, log_, timeout);
}

void Connection::wait_for_more(std::string_view& unsent) {
  if (!child_ || !child_->gives_output() || !child_->takes_input()) {
    close();
    throw explain_end_(log_);
  }
  exchange(unsent, std::nullopt);
}

// The end of its input tells the shell to clean up. Its log is not read to the end, since an ssh
// that shares connections leaves a process behind that holds it open.
void Connection::close() {
  if (!child_) return;
  child_->end_input();
  std::string_view nothing;
  for (; child_->gives_output(); unread_.clear()) {
    if (!exchange(nothing, kCleanUpTimeout)) child_->kill();
  }
  child_->wait();
  while (exchange(nothing, std::chrono::milliseconds(0))) {
  }
  child_.reset();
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
