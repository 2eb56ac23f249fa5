// Long work says what it is doing. Nothing is shown unless the program installs an observer.
#pragma once

#include <atomic>
#include <string>

namespace etlens {

class Phase;

class ProgressObserver {
 public:
  virtual ~ProgressObserver() = default;

  /// From the one call to the other, any thread may read the phase.
  virtual void begin(const Phase& phase) = 0;
  virtual void end(const Phase& phase) = 0;

  /// Results are about to be written where they may reach the screen.
  virtual void finish() = 0;
};

/// For the phases of the calling thread. Null removes the observer.
void observe_progress(ProgressObserver* observer);

void finish_progress();

/// A stretch of work, which lasts as long as this object. Phases nest.
class Phase {
 public:
  /// A total of zero is unknown.
  explicit Phase(std::string label, size_t total = 0);
  ~Phase();
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;

  /// One plain store, so it may be called in a tight loop.
  void advance() { done_.store(done() + 1, std::memory_order_relaxed); }

  /// "running 3/50". The label may hold names from a file, and is not escaped.
  std::string text() const;

 private:
  size_t done() const { return done_.load(std::memory_order_relaxed); }

  std::string label_;
  size_t total_;
  std::atomic<size_t> done_ = 0;
  ProgressObserver* observer_;
};

}  // namespace etlens
