#pragma once

#include <string>

namespace etlens::viewer {

/// A new folder among the temporary files, which only this user can read.
std::string make_private_folder();

}  // namespace etlens::viewer
