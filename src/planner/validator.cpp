#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <etlens/core/text.h>
#include <etlens/planner/validator.h>

namespace etlens::planner {
namespace {

bool exclude_each_other(const Buffer& a, const Buffer& b) {
  for (const Branch& of_a : a.branches) {
    for (const Branch& of_b : b.branches) {
      if (of_a.choice == of_b.choice && of_a.side != of_b.side) return true;
    }
  }
  return false;
}

class LiveBuffers {
 public:
  LiveBuffers(std::span<const Buffer> buffers, const Plan& plan) : buffers_(buffers), plan_(plan) {}

  void add(size_t i) {
    if (buffers_[i].branches.empty()) {
      unconditional_.emplace(plan_.offsets[i], i);
    } else {
      conditional_.insert(i);
    }
  }

  void remove(size_t i) {
    if (conditional_.erase(i) == 0) unconditional_.erase(plan_.offsets[i]);
  }

  std::optional<size_t> find_overlap_with(size_t i) const {
    // These are disjoint, so only the last to start before the end of `i` needs a look.
    auto after = unconditional_.lower_bound(end_of(i));
    if (after != unconditional_.begin() && share_bytes(i, (--after)->second)) return after->second;
    for (const size_t other : conditional_) {
      if (share_bytes(i, other) && !exclude_each_other(buffers_[i], buffers_[other])) return other;
    }
    return std::nullopt;
  }

 private:
  uint64_t end_of(size_t i) const { return plan_.offsets[i] + buffers_[i].size; }

  bool share_bytes(size_t a, size_t b) const {
    return plan_.offsets[a] < end_of(b) && plan_.offsets[b] < end_of(a);
  }

  std::span<const Buffer> buffers_;
  const Plan& plan_;
  std::map<uint64_t, size_t> unconditional_;  // By offset.
  std::set<size_t> conditional_;
};

}  // namespace

std::optional<std::string> find_flaw(std::span<const Buffer> buffers, const Plan& plan) {
  if (plan.offsets.size() != buffers.size()) {
    return format("it has {} for {}", counted(plan.offsets.size(), "offset"),
                  counted(buffers.size(), "buffer"));
  }
  std::vector<std::tuple<int64_t, bool, size_t>> events;  // At one time, deaths come first.
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = buffers[i];
    const uint64_t offset = plan.offsets[i];
    if (buffer.size == 0 || buffer.lower >= buffer.upper) continue;
    if (buffer.alignment == 0 || offset % buffer.alignment != 0) {
      return format("buffer {} is at {}, which is no multiple of {}", i, offset, buffer.alignment);
    }
    if (offset > plan.size || buffer.size > plan.size - offset) {
      return format("buffer {} ends beyond the arena's {} bytes", i, plan.size);
    }
    events.emplace_back(buffer.lower, true, i);
    events.emplace_back(buffer.upper, false, i);
  }
  std::ranges::sort(events);

  LiveBuffers live(buffers, plan);
  for (const auto& [time, is_birth, i] : events) {
    if (!is_birth) {
      live.remove(i);
    } else if (const std::optional<size_t> other = live.find_overlap_with(i)) {
      return format("buffers {} and {} share bytes at time {}", *other, i, time);
    } else {
      live.add(i);
    }
  }
  return std::nullopt;
}

}  // namespace etlens::planner
