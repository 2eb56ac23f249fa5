// What the analyses take: views of loaded files, which the caller keeps alive.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/program/bundle.h>
#include <etlens/program/program.h>
#include <etlens/trace/trace.h>

namespace etlens {

/// The files of one build. Any of them may be missing.
struct Build {
  const Record* record = nullptr;
  const Trace* trace = nullptr;
  const Program* program = nullptr;
  std::vector<NamedData> weights;  // The contents of .ptd files.
};

/// The inputs of one call, flattened.
struct InputSet {
  std::string name;  // For messages: a folder, or "the record".
  std::vector<Value> inputs;
  std::vector<Value> expected_outputs;  // May be empty.
  std::string method;                   // Empty if any that can take them may.
  std::optional<size_t> position;       // Among the user's sets. `compare` numbers them.
  size_t suite = SIZE_MAX;              // For a test case, which of its bundle's suites holds it.
};

/// The subject's own record is the reference, unless one of the other two is given.
struct CompareSources {
  Build subject;
  std::optional<Build> reference;   // With a trace. It may share the subject's record.
  const Model* exported = nullptr;  // From a .pt2.
  bool needs_reference = false;     // So it is an error if no call can be held against either.
  /// The user's word for what the calls ran on. Those of a record or bundle are only tried.
  std::vector<InputSet> inputs;
  const Bundle* bundle = nullptr;
};

}  // namespace etlens
