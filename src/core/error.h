// The three kinds of failure: bad input, input that is not supported, and a bug in etlens.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <etlens/core/text.h>

namespace etlens {

/// A failure that the user can act on. `what()` reads "file: cause. Remedy."
class Error : public std::exception {
 public:
  enum class Kind {
    BadInput,
    Unsupported,  ///< Nothing is wrong with the input, but etlens cannot handle it.
  };

  explicit Error(std::string cause, std::string remedy = {}, std::string file = {},
                 Kind kind = Kind::BadInput);

  const char* what() const noexcept override { return message_.c_str(); }
  const std::string& cause() const { return cause_; }
  const std::string& remedy() const { return remedy_; }
  const std::string& file() const { return file_; }
  Kind kind() const { return kind_; }

  /// This error, with `file` and `remedy` wherever it had none of its own.
  Error completed(std::string_view file, std::string_view remedy) const;

 private:
  std::string cause_;
  std::string remedy_;
  std::string file_;
  std::string message_;
  Kind kind_;
};

/// A bug in etlens. It is not an `Error`, so code that handles bad input lets it through.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void throw_formatted(fmt::string_view cause, fmt::format_args args);

/// Throws an Error that has only a cause. A caller that knows more adds it with `in_file`.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> cause, Args&&... args) {
  throw_formatted(text_of_pattern(cause), fmt::make_format_args(args...));
}

template <class... Args>
void require(bool condition, fmt::format_string<Args...> cause, Args&&... args) {
  if (!condition) [[unlikely]] {
    throw_formatted(text_of_pattern(cause), fmt::make_format_args(args...));
  }
}

/// Throws an Error of the kind `Unsupported`.
template <class... Args>
[[noreturn]] void fail_unsupported(fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(format(cause, std::forward<Args>(args)...), {}, {}, Error::Kind::Unsupported);
}

[[noreturn]] void throw_internal(fmt::string_view what, fmt::format_args args);

/// For what no input can make false. Throws an InternalError.
template <class... Args>
void check_invariant(bool condition, fmt::format_string<Args...> what, Args&&... args) {
  if (!condition) [[unlikely]] {
    throw_internal(text_of_pattern(what), fmt::make_format_args(args...));
  }
}

/// Calls `work`, and completes any Error from it with the file's name and a default remedy.
template <class Work>
decltype(auto) in_file(std::string_view file, std::string_view remedy, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    throw error.completed(file, remedy);
  }
}

/// Calls `work`, and puts `place` in front of the cause of any Error from it.
template <class Work>
decltype(auto) at_place(std::string_view place, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    throw Error(format("{}: {}", place, error.cause()), error.remedy(), error.file(), error.kind());
  }
}

}  // namespace etlens
