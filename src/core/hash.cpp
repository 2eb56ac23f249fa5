#include <etlens/core/hash.h>

#define XXH_INLINE_ALL
#ifndef NDEBUG
#define XXH_NO_INLINE_HINTS 1  // At -Og, GCC 12 cannot inline what the header says it must.
#endif
#include <xxhash.h>

namespace etlens {

std::string content_hash(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  constexpr int kDigitBits = 6;
  XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  std::string text;
  for (int bit = 0; bit < 128; bit += kDigitBits) {
    text += kDigits[hash.high64 >> (64 - kDigitBits)];
    hash.high64 = hash.high64 << kDigitBits | hash.low64 >> (64 - kDigitBits);
    hash.low64 <<= kDigitBits;
  }
  return text;
}

}  // namespace etlens
