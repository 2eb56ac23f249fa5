// Finds any number of traces, and for each the files of its build. It keeps only their paths.
#pragma once

#include <string>
#include <vector>

#include <etlens/api/input_files.h>
#include <etlens/core/error.h>

namespace etlens {

struct FoundTrace {
  FileSource source;
  size_t build = 0;  // An index into TraceSet::builds.
};

struct TraceSet {
  std::vector<FoundTrace> traces;  // Those of one build are neighbours.
  std::vector<std::vector<FileSource>> builds;
  std::vector<Error> unreadable;  // Folders and files that might have held more.
  ProtectedInputs inputs;

  /// The trace and its build, as for a command that takes one.
  std::vector<FileSource> files_of(const FoundTrace& trace) const;
};

/// With each pipe read into memory, so that the sources can be looked at twice.
std::vector<FileSource> with_pipes_read(std::vector<FileSource> sources);

/// What the sources are without their subfolders.
struct ShallowCount {
  size_t traces = 0;  // Those that were named, or if none was, those in the folders.
  bool has_other_files = false;
  bool has_labelled_folders = false;  // Among the subfolders.
};

ShallowCount count_shallow(const std::vector<FileSource>& sources);

/// Walks folders to any depth. A trace's build is the nearest folder around it that has a record or
/// a program, or else such files that lie with no trace. One that is named alone serves every
/// trace.
TraceSet find_traces(const std::vector<FileSource>& sources);

}  // namespace etlens
