// Chooses which of a delegate's intermediate outputs to log. A match means keep.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace etlens::tracer {

/// A backend labels an event of its own with either a name or a number, never both.
struct DelegateId {
  const char* name = nullptr;
  int32_t number = -1;

  static DelegateId named(const char* name) { return {name, -1}; }
  static DelegateId numbered(int32_t number) { return {nullptr, number}; }

  bool is_valid() const { return (name != nullptr) != (number != -1); }
};

class Filter {
 public:
  virtual bool keeps(DelegateId id) = 0;

 protected:
  ~Filter() = default;
};

/// Keeps names that match one of its patterns, and numbers in its range. While it has neither
/// patterns nor a range, it keeps everything.
class PatternFilter final : public Filter {
 public:
  static constexpr size_t kMaxPatterns = 8;

  /// A pattern covers the whole name: `*` is any text and `?` any one byte. It is not copied.
  /// False if it is null, or one too many.
  bool add_pattern(const char* pattern);

  /// From `first` up to, but not including, `end`. False if that is empty.
  bool set_range(int32_t first, int32_t end);

  bool keeps(DelegateId id) override;

 private:
  const char* patterns_[kMaxPatterns] = {};
  size_t pattern_count_ = 0;
  int32_t first_ = 0;
  int32_t end_ = 0;
};

}  // namespace etlens::tracer
