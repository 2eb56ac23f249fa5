// Text files as editors and spreadsheets save them.
#pragma once

#include <string>
#include <string_view>

namespace etlens {

/// As UTF-8, from UTF-8, or from UTF-16 with a byte-order mark. Throws for anything else.
std::string decoded_text(std::string_view bytes);

}  // namespace etlens
