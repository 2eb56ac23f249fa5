// The delegate formats, by their backends' ids.
#pragma once

#include <etlens/core/error.h>
#include <etlens/delegates/delegate_format.h>

namespace etlens {

std::span<const std::unique_ptr<const DelegateFormat>> delegate_formats();

/// Adds the format of one more backend. No other thread may be using etlens meanwhile.
void register_delegate_format(std::unique_ptr<const DelegateFormat> delegate_format);

/// A backend that is not registered gets a plain `DelegateFormat`.
const DelegateFormat& format_of(std::string_view backend);

/// For a call whose backend no file names: the format that recognizes one of its events.
const DelegateFormat& format_of_events(std::span<const std::string_view> events);

/// An event as the format that recognizes it reads it. The result views `name`.
DelegateEvent parse_any_event(std::string_view name);

/// What `compile --target` takes: "portable", and then the name of each format's target.
std::vector<std::string> target_names();

/// For programs that the release `oldest` can run. Throws for an unknown name.
const Target& target_named(std::string_view name, Release oldest = kNewestRelease);

/// The format to recommend for products and convolutions of floats. It has a target.
const DelegateFormat& recommended_format();

/// The most that the method's delegates may read past the end of a tensor.
uint64_t tail_padding_for(const Method& method);

struct CallPayload {
  std::unique_ptr<const Payload> payload;
  std::optional<Error> problem;  // Why the blob could not be read.
};

/// Both are empty unless the instruction is a delegate call whose format has layers.
CallPayload payload_at(const Method& method, size_t instruction);

}  // namespace etlens
