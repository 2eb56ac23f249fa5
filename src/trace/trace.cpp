#include <limits>

#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/trace/trace.h>

namespace etlens {
namespace {

Tensor logged_tensor(const Trace& trace, const LoggedTensor& logged, const File* buffer) {
  const auto layout = std::span(trace.layouts).subspan(logged.layout, size_t{2} * logged.rank);
  const Dims sizes = Dims::of(layout.first(logged.rank));
  const Dims strides = Dims::of(layout.last(logged.rank));
  if (buffer == nullptr || logged.offset < 0) return {logged.dtype, sizes, strides};
  return Tensor::view(logged.dtype, sizes, strides, buffer->bytes, logged.offset);
}

}  // namespace

Value Trace::value(size_t index) const {
  return match(
      logged[index],
      [&](const LoggedTensor& tensor) -> Value {
        return logged_tensor(*this, tensor, debug_buffer ? &*debug_buffer : nullptr);
      },
      [](auto scalar) -> Value { return scalar; });
}

void Trace::attach_debug_buffer(File buffer) {
  const std::string remedy =
      format("Pass the whole debug buffer that was written together with {}", file.name);
  in_file(buffer.name, remedy, [&] {
    for (const LoggedItem& item : logged) {
      if (const auto* tensor = std::get_if<LoggedTensor>(&item)) {
        logged_tensor(*this, *tensor, &buffer);
      }
    }
  });
  debug_buffer = std::move(buffer);
}

std::optional<uint64_t> duration_in_ticks(const Span& span) {
  if (span.start <= span.end) return span.end - span.start;
  if (span.start > std::numeric_limits<uint32_t>::max()) return std::nullopt;
  return static_cast<uint32_t>(span.end - span.start);
}

}  // namespace etlens
