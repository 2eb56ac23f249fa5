#pragma once

#include <memory>
#include <span>
#include <vector>

#include <etlens/core/bytes.h>
#include <etlens/core/thread_pool.h>

namespace etlens {

/// What kernels borrow: threads, and scratch memory that lasts for one call. The memory is kept
/// between calls, so once every kernel has run nothing more is allocated.
class Workspace {
 public:
  explicit Workspace(size_t threads = 1) : threads_(threads) {}

  ThreadPool& threads() { return threads_; }

  /// Aligned to a cache line, with arbitrary contents. Not for use inside a parallel loop.
  template <class T>
  std::span<T> scratch(size_t count) {
    return {reinterpret_cast<T*>(take(checked_multiply(count, sizeof(T)))), count};
  }

  /// Ends the life of all scratch.
  void release() { next_ = 0; }

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    size_t size = 0;
  };

  std::byte* take(size_t size) {
    if (next_ == blocks_.size()) blocks_.emplace_back();
    Block& block = blocks_[next_++];
    if (block.size < size || !block.memory) block = {allocate_zeroed(size), size};
    return block.memory.get();
  }

  ThreadPool threads_;
  std::vector<Block> blocks_;  // A call's nth request takes the nth.
  size_t next_ = 0;
};

}  // namespace etlens
