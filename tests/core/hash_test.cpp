#include <etlens/core/hash.h>

#include "support/testing.h"

namespace etlens {
namespace {

// The expected names are those of the shared libxxhash, and of Python's base64.
TEST(ContentHash, IsXxh3InBase64Url) {
  EXPECT_EQ(content_hash(""), "maoG0wFHmNhgAcMkRo1Jfw");
  EXPECT_EQ(content_hash("abc"), "BrBatnM6YYV4r1-UiS85UA");
  EXPECT_EQ(content_hash(std::string(5000, 'x')), "xAtwbmupr1CNhWfLye49kA");
}

}  // namespace
}  // namespace etlens
