#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utility>

namespace etlens::os {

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
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

inline Descriptor not_inherited(int number) {
  if (number >= 0) fcntl(number, F_SETFD, FD_CLOEXEC);
  return Descriptor(number);
}

// Without the flag, a child that another thread starts just then may still inherit a socket.
#if defined(SOCK_CLOEXEC)
constexpr int kStreamSocket = SOCK_STREAM | SOCK_CLOEXEC;
#else
constexpr int kStreamSocket = SOCK_STREAM;
#endif

}  // namespace etlens::os
