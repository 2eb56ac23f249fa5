#include <ptd_generated.h>

#include <etlens/formats/extended_header.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/keys.h>
#include <etlens/formats/ptd/ptd_reader.h>
#include <etlens/formats/versions.h>

namespace etlens {
namespace {

constexpr std::string_view kPtdIdentifier = "FT01";

template <class Root>
Bytes weights_segment(const Bytes& file, const Root& root, uint32_t index) {
  const ptd_fb::Segment* segment = item_at(root.segments(), index, "segment");
  if (segment->size() == 0) return {};
  const auto base = file.read<uint64_t>(extended_header::kPtdSegmentsBaseAt, "the header");
  return file.slice(checked_add(base, segment->offset()), segment->size(), "a segment of weights");
}

template <class Layout>
NamedData::Entry tensor_entry(const Layout& source, const Bytes& segment, uint64_t offset) {
  const NamedData::Layout layout{dtype_from_code(source.dtype()),
                                 Dims::of(or_empty(source.sizes())),
                                 Dims::of(or_empty(source.dim_order()))};
  const uint64_t size = element_count(layout.sizes) * size_of(layout.dtype);
  return {segment.slice(offset, size, "a tensor"), layout};
}

template <class Root>
NamedData import_entries(const Bytes& file, const Root& root) {
  NamedData data;
  Copier copy(file);
  for (const ptd_fb::Entry* entry : or_empty(root.entries())) {
    const Bytes segment = weights_segment(file, root, entry->segment());
    add_once(data.entries, copy.view(entry->key()),
             entry->layout() != nullptr ? tensor_entry(*entry->layout(), segment, 0)
                                        : NamedData::Entry{segment});
  }
  return data;
}

}  // namespace

bool is_ptd(const Bytes& bytes) { return has_identifier_like(bytes, 4, kPtdIdentifier); }

NamedData read_ptd(const File& file) {
  return in_file(file.name, kCopyOrExportAgain, [&] {
    const Bytes& bytes = file.bytes;
    require(is_ptd(bytes), "it is not a .ptd file of weights");
    require_known_identifier(bytes, 4, kPtdIdentifier);
    require_known_identifier(bytes, extended_header::kStart, extended_header::kPtdMagic);
    require(bytes.has_at(extended_header::kStart, extended_header::kPtdMagic),
            "truncated or damaged: its header is missing");
    const auto& probe = require_root<ptd_fb::LayoutProbe>(bytes);
    require_known_version("the .ptd schema", probe.version(), 0);
    if (probe.fourth() == 0) {
      return import_entries(bytes, require_root<ptd_fb::Weights>(bytes));
    }
    const auto& root = require_root<ptd_fb::PackedWeights>(bytes);
    NamedData data = import_entries(bytes, root);
    Copier copy(bytes);
    for (const ptd_fb::PackedTensor* tensor : or_empty(root.tensors())) {
      add_once(
          data.entries, copy.view(tensor->key()),
          tensor_entry(*tensor, weights_segment(bytes, root, tensor->segment()), tensor->offset()));
    }
    return data;
  });
}

}  // namespace etlens
