#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include <etlens/core/error.h>
#include <etlens/viewer/private_folder.h>

namespace etlens::viewer {

std::string make_private_folder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::filesystem::path parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = std::filesystem::absolute(parent / "etlens-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) {
    throw Error(format("cannot make a folder in it: {}", std::strerror(errno)),
                "Set TMPDIR to a folder that you can write to", parent);
  }
  return path;
}

}  // namespace etlens::viewer
