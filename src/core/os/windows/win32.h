// What the files for Windows share.
#pragma once

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <io.h>
#include <memory>
#include <string>
#include <system_error>
#include <windows.h>

namespace etlens::os {

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};

using Handle = std::unique_ptr<void, HandleCloser>;

inline HANDLE handle_of(std::FILE* stream) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
}

/// After a call that failed, sets errno from Windows's own code.
inline bool succeeded(bool result) {
  if (!result) {
    errno =
        std::system_category().default_error_condition(static_cast<int>(GetLastError())).value();
  }
  return result;
}

inline Handle owned(HANDLE handle) {
  return Handle(succeeded(handle != nullptr && handle != INVALID_HANDLE_VALUE) ? handle : nullptr);
}

/// The narrow calls take UTF-8 only in a program whose manifest says so, and Python's does not.
inline std::wstring wide(const std::string& text) { return std::filesystem::path(text).native(); }

}  // namespace etlens::os
