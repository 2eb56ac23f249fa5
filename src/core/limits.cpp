#include <cstdlib>

#include <etlens/core/error.h>
#include <etlens/core/limits.h>

namespace etlens {
namespace {

constexpr const char* kBlockVariable = "ETLENS_MAX_BLOCK_BYTES";

uint64_t configured_largest_block() {
  const char* text = std::getenv(kBlockVariable);
  if (text == nullptr || *text == '\0') return 64 * kGibibyte;
  const int64_t bytes = parse_integer(text).value_or(0);
  if (bytes <= 0) {
    throw Error(format("{} is {}", kBlockVariable, text), "Set it to a whole number of bytes");
  }
  return bytes;
}

}  // namespace

uint64_t largest_block() {
  static const uint64_t kBytes = configured_largest_block();
  return kBytes;
}

void require_within_largest_block(uint64_t size) {
  if (size <= largest_block()) return;
  throw Error(format("it needs {} of memory in one block, above the limit of {}", byte_size(size),
                     byte_size(largest_block())),
              format("If the model really is that large, raise {}", kBlockVariable));
}

void ExpansionLimit::refuse() const {
  throw Error(format("{} unfold to more than {}, the limit for a file of its size", what_,
                     byte_size(limit_)),
              "No exporter writes such a file, so get it again from its source");
}

}  // namespace etlens
