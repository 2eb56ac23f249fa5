#include <ptd_generated.h>

#include <etlens/formats/extended_header.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/ptd/ptd_reader.h>

namespace etlens {
namespace {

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
    data.entries[copy.text(entry->key())] = entry->layout() != nullptr
                                                ? tensor_entry(*entry->layout(), segment, 0)
                                                : NamedData::Entry{segment};
  }
  return data;
}

}  // namespace

bool is_ptd(const Bytes& bytes) { return bytes.has_at(4, "FT01"); }

NamedData read_ptd(const File& file) {
  return in_file(file.name, kCopyOrExportAgain, [&] {
    const Bytes& bytes = file.bytes;
    require(is_ptd(bytes), "it is not a .ptd file of weights");
    require(bytes.has_at(extended_header::kStart, extended_header::kPtdMagic),
            "truncated or damaged: its header is missing");
    if (require_root<ptd_fb::LayoutProbe>(bytes).fourth() == 0) {
      return import_entries(bytes, require_root<ptd_fb::Weights>(bytes));
    }
    const auto& root = require_root<ptd_fb::PackedWeights>(bytes);
    NamedData data = import_entries(bytes, root);
    Copier copy(bytes);
    for (const ptd_fb::PackedTensor* tensor : or_empty(root.tensors())) {
      data.entries[copy.text(tensor->key())] =
          tensor_entry(*tensor, weights_segment(bytes, root, tensor->segment()), tensor->offset());
    }
    return data;
  });
}

}  // namespace etlens
