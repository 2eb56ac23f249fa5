// The layers inside a method's XNNPACK calls, for `show`.
#pragma once

#include <etlens/analysis/join/delegate_layers.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/table.h>

namespace etlens {

class BlobView {
 public:
  /// `graph` may be null. Both must outlive it.
  BlobView(const Method& method, const MethodGraph* graph);

  /// Nothing for an instruction that is no XNNPACK call. A blob that cannot be read gives why.
  std::string text(size_t instruction, const Terminal& terminal) const;

  /// `nodes`, or else `problem`; likewise.
  void write_fields(JsonWriter& json, size_t instruction) const;

 private:
  struct Contents {
    xnnpack::Blob blob;
    std::vector<LinkedLayer> linked;
    std::string problem;
  };

  std::optional<Contents> contents_at(size_t instruction) const;

  const Method& method_;
  std::optional<LayerLinker> linker_;
};

}  // namespace etlens
