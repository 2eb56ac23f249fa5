// The inputs that are mapped and the outputs that are unfinished, listed so that a program's signal
// handlers can name the former and remove the latter. The library installs no handler itself.
#pragma once

#include <span>
#include <string>

namespace etlens {

void add_mapping(const void* start, size_t size, std::string file_name);
void remove_mapping(const void* start);

/// Null if no input is mapped there. A signal handler may call it.
const char* file_mapped_at(const void* address);

/// As `os::create_file` and `os::create_folder`.
int create_unfinished_file(const std::string& path, const std::string& replaced);
bool create_unfinished_folder(const std::string& path);

struct Renaming {
  std::string from;
  std::string to;  // A folder keeps its name.
};

/// Gives them their final names, with no signal handled in between. Returns how many it did; if
/// that is not all, errno says why.
size_t finish_together(std::span<const Renaming> renamings);

void remove_unfinished(const std::string& path);

/// For a signal handler that then ends the process, as all the calls above block from then on.
void remove_all_unfinished();

}  // namespace etlens
