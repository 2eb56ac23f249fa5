// The bulk of a program's files: weights, scales, initial state and delegates' blobs.
#pragma once

#include <etlens/analysis/size/weight_names.h>

namespace etlens {

/// One range of a file, however many values and methods refer to it.
struct StoredItem {
  /// Weights and scales may lie inside a blob, so they come first.
  enum class Role { Weight, Scales, State, Blob };

  Role role = Role::Weight;
  std::string kind;
  Bytes bytes;
  WeightName name;
  std::string type;  // "f32[8, 3]". Empty for a blob.
  DType dtype = DType::UInt8;
  Dims sizes;
  bool is_quantized = false;
  /// Of a filter that a delegate's exporter reordered: the dimension that holds each of PyTorch's.
  Dims original_order;
  std::string backend;  // Empty outside a delegate.
  std::vector<std::string> methods;
  uint64_t inline_scale_bytes = 0;  // Of a blob's section that holds scales too.
};

struct StoredData {
  std::vector<StoredItem> items;  // In the order of their roles.
  size_t missing_tensors = 0;     // In a .ptd that was not given.
  uint64_t missing_bytes = 0;
  std::vector<std::string> notes;
};

constexpr std::string_view kDelegateBlobsKind = "delegate blobs";  // The backend follows.

/// "NAME scales", with the name of the backend's format.
std::string delegate_kind(std::string_view backend, std::string_view part);

/// `program` and `record` may be null. Throws if the record is of another export.
StoredData stored_data_of(const Program* program, const std::vector<NamedData>& weight_files,
                          const Record* record);

}  // namespace etlens
