// A coroutine that yields references, one at a time: the little of std::generator that we need.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <utility>

namespace etlens {

template <class T>
class Generator {
 public:
  struct promise_type {
    T* current = nullptr;
    std::unique_ptr<Generator> nested;
    std::exception_ptr failure;

    Generator get_return_object() { return Generator(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(T& item) noexcept {
      current = &item;
      return {};
    }
    /// Yields each item of another generator.
    std::suspend_always yield_value(Generator&& items) {
      nested = std::make_unique<Generator>(std::move(items));
      return {};
    }
    void return_void() noexcept {}
    void unhandled_exception() { failure = std::current_exception(); }
  };

  Generator(Generator&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Generator& operator=(Generator&&) = delete;
  ~Generator() {
    if (handle_) handle_.destroy();
  }

  /// The next item, which lasts until the call after; or null at the end.
  T* next() {
    promise_type& promise = handle_.promise();
    while (!handle_.done()) {
      if (T* item = promise.nested ? promise.nested->next() : nullptr) return item;
      promise.nested.reset();
      handle_.resume();
      if (promise.failure) std::rethrow_exception(promise.failure);
      if (!handle_.done() && !promise.nested) return promise.current;
    }
    return nullptr;
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Generator(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace etlens
