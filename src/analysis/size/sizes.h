// Where every byte of a program's files goes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/api/input_files.h>

namespace etlens {

/// Bytes that are alike in all of these respects.
struct SizePart {
  std::string kind;                   // "instructions", "constants (float32)", "padding".
  std::string tensor;                 // Empty unless it is a weight, or the scales of one.
  std::optional<std::string> module;  // Of that weight, if a record tells.
  std::string method;                 // Empty if it is of none, or of several.
  std::string backend;                // Of the delegate that holds it, if any.
  uint64_t bytes = 0;
};

struct DuplicateWeight {
  std::string name;
  uint64_t bytes = 0;                 // Of one copy.
  std::vector<std::string> places;    // One for each copy: "encode", "decode (BACKEND)".
  std::vector<std::string> backends;  // One for each copy that a delegate holds.
};

/// A large float tensor in a model whose other weights are quantized.
struct FloatWeight {
  std::string name;
  std::string type;  // "f32[49152, 576]".
  uint64_t bytes = 0;
};

struct Sizes {
  uint64_t file_bytes = 0;      // Of all the files. The parts add up to it.
  std::vector<SizePart> parts;  // The largest first, as are the next two.
  std::vector<DuplicateWeight> duplicates;
  std::vector<FloatWeight> float_weights;
  uint64_t missing_bytes = 0;  // Of weights in a .ptd that was not given.
  std::vector<std::string> notes;

  uint64_t duplicate_bytes() const;  // Of all copies but the first.
};

/// Of the program or bundle and the .ptd files among `files`; other kinds are passed over. `record`
/// may be null.
Sizes sizes_of(const std::vector<InputFile>& files, const Record* record);

}  // namespace etlens
