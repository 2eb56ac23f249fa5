#pragma once

#include <string>

namespace etlens::viewer {

/// Tries the commands in $BROWSER, then xdg-open and open. False if none of them took the URL.
bool open_in_browser(const std::string& url);

}  // namespace etlens::viewer
