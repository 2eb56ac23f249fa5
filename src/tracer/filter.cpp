#include "filter.h"

namespace etlens::tracer {
namespace {

// On a mismatch, the latest star takes one more byte. Earlier stars never need to.
bool matches(const char* pattern, const char* name) {
  const char* after_star = nullptr;
  const char* retry = nullptr;
  while (*name != '\0') {
    if (*pattern == '*') {
      after_star = ++pattern;
      retry = name;
    } else if (*pattern == '?' || *pattern == *name) {
      ++pattern;
      ++name;
    } else if (after_star != nullptr) {
      pattern = after_star;
      name = ++retry;
    } else {
      return false;
    }
  }
  while (*pattern == '*') ++pattern;
  return *pattern == '\0';
}

}  // namespace

bool PatternFilter::add_pattern(const char* pattern) {
  if (pattern == nullptr || pattern_count_ == kMaxPatterns) return false;
  patterns_[pattern_count_++] = pattern;
  return true;
}

bool PatternFilter::set_range(int32_t first, int32_t end) {
  if (first >= end) return false;
  first_ = first;
  end_ = end;
  return true;
}

bool PatternFilter::keeps(DelegateId id) {
  if (pattern_count_ == 0 && first_ == end_) return true;
  if (id.name == nullptr) return first_ <= id.number && id.number < end_;
  for (size_t i = 0; i < pattern_count_; ++i) {
    if (matches(patterns_[i], id.name)) return true;
  }
  return false;
}

}  // namespace etlens::tracer
