#include <algorithm>
#include <limits>

#include <etlens/core/error.h>
#include <etlens/core/optional.h>
#include <etlens/core/overloaded.h>
#include <etlens/trace/trace.h>
#include <etlens/tracer/fingerprint.h>

namespace etlens {
namespace {

Tensor logged_tensor(const Trace& trace, const LoggedTensor& logged, const File* buffer) {
  const auto layout = std::span(trace.layouts).subspan(logged.layout, size_t{2} * logged.rank);
  const Dims sizes = Dims::of(layout.first(logged.rank));
  const Dims strides = Dims::of(layout.last(logged.rank));
  if (buffer == nullptr || logged.offset < 0) return {logged.dtype, sizes, strides};
  return Tensor::view(logged.dtype, sizes, strides, buffer->bytes, logged.offset);
}

// Where each tensor starts and ends in the buffer, in order. Throws if one lies outside it.
std::vector<std::pair<uint64_t, uint64_t>> logged_ranges(const Trace& trace, const File& buffer) {
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  for (const LoggedItem& item : trace.logged) {
    const auto* tensor = std::get_if<LoggedTensor>(&item);
    if (tensor == nullptr || tensor->offset < 0) continue;
    const uint64_t size = logged_tensor(trace, *tensor, &buffer).span_bytes();
    if (size > 0) ranges.emplace_back(tensor->offset, tensor->offset + size);
  }
  std::sort(ranges.begin(), ranges.end());
  return ranges;
}

// Without fingerprints, only data where the trace logs none can give a buffer away. Sinks align
// each tensor with zeros. But an application may save all of a fixed buffer that it never cleared.
bool has_unlogged_data(std::string_view buffer,
                       const std::vector<std::pair<uint64_t, uint64_t>>& ranges) {
  constexpr uint64_t kMostPadding = 63;
  uint64_t end = 0;
  for (const auto& [first, last] : ranges) {
    const bool is_padded = first > end && first - end <= kMostPadding;
    if (is_padded && !is_all_zeros(buffer.substr(end, first - end))) return true;
    end = std::max(end, last);
  }
  const bool has_round_size = buffer.size() % 1024 == 0 || buffer.size() % 1000 == 0;
  return !ranges.empty() && !has_round_size && !is_all_zeros(buffer.substr(end));
}

void require_own_buffer(const Trace& trace, const File& buffer) {
  const auto ranges = logged_ranges(trace, buffer);
  // They are of tensors at its two ends, so the search goes inwards and touches few pages.
  const auto is_there = [&](uint32_t fingerprint) {
    for (size_t i = 0; i < ranges.size(); ++i) {
      const auto [first, last] = ranges[i % 2 == 0 ? i / 2 : ranges.size() - 1 - i / 2];
      if (tracer::fingerprint_of(buffer.bytes.data() + first, last - first) == fingerprint)
        return true;
    }
    return ranges.empty();
  };
  require(std::all_of(trace.fingerprints.begin(), trace.fingerprints.end(), is_there),
          "this debug buffer does not belong to the trace: it holds the values of another run");
  const bool was_summarized = trace.losses.sinks_used > 0;  // Its tracer may have dropped events.
  require(was_summarized || !has_unlogged_data(buffer.bytes.text(), ranges),
          "this debug buffer does not belong to the trace: it has data where the trace logs none");
}

}  // namespace

std::vector<std::string> describe(const TraceLosses& losses) {
  std::vector<std::string> notes;
  if (losses.events > 0 || losses.runs > 0) {
    notes.push_back(format(
        "The tracer's buffer was too small: it dropped {} and {}. {} bytes would have been enough.",
        counted(losses.events, "event"), counted(losses.runs, "whole run"),
        losses.buffer_bytes_needed));
  }
  if (losses.values > 0) {
    notes.push_back(
        format("The data sink was full or failed: it dropped {}. {} bytes would have been enough.",
               counted(losses.values, "value"), losses.sink_bytes_needed));
  }
  if (losses.misuses > 0) {
    notes.push_back(
        format("The tracer dropped {} that made no sense, such as an event before any run.",
               counted(losses.misuses, "call")));
  }
  if (losses.evicted_runs > 0) {
    notes.push_back(
        format("The tracer's ring gave up its oldest {}.", counted(losses.evicted_runs, "run")));
  }
  if (losses.sinks_used > 1) {
    notes.push_back(
        format("Tensors went to {} data sinks in turn, so one debug buffer is right for only some "
               "of them.",
               losses.sinks_used));
  }
  return notes;
}

std::string describe(const Fate& fate) {
  if (fate.kind == Fate::Kind::Fused) return format("fused into {}", fate.into);
  return fate.kind == Fate::Kind::Hoisted ? "hoisted" : "made a view";
}

void Trace::add_tensor(DType dtype, const Dims& sizes, const Dims& strides, int64_t offset) {
  // Hand-written dumps may leave the strides out.
  const Dims dense = contiguous_strides(sizes);
  const Dims& used = strides.size() == sizes.size() ? strides : dense;
  logged.emplace_back(LoggedTensor{dtype, static_cast<uint8_t>(sizes.size()),
                                   static_cast<uint32_t>(layouts.size()), offset});
  layouts.insert(layouts.end(), sizes.begin(), sizes.end());
  layouts.insert(layouts.end(), used.begin(), used.end());
}

bool Trace::logs_tensors() const {
  return std::any_of(logged.begin(), logged.end(), [](const LoggedItem& item) {
    return std::holds_alternative<LoggedTensor>(item);
  });
}

Value Trace::value(size_t index) const {
  return match(
      logged[index],
      [&](const LoggedTensor& tensor) -> Value {
        return logged_tensor(*this, tensor, pointer_to(debug_buffer));
      },
      [](auto scalar) -> Value { return scalar; });
}

void Trace::attach_debug_buffer(File buffer) {
  const std::string remedy =
      format("Pass the whole debug buffer that was written together with {}", file.name);
  in_file(buffer.name, remedy, [&] { require_own_buffer(*this, buffer); });
  debug_buffer = std::move(buffer);
}

std::optional<uint64_t> duration_in_ticks(const Span& span) {
  if (span.start <= span.end) return span.end - span.start;
  if (span.start > std::numeric_limits<uint32_t>::max()) return std::nullopt;
  return static_cast<uint32_t>(span.end - span.start);
}

}  // namespace etlens
