#include <ptd_generated.h>

#include <etlens/formats/binary.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/ptd/ptd.h>
#include <etlens/formats/read_checks.h>
#include <etlens/formats/segments.h>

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

void write_ptd(const NamedData& data, OutputFile& file, uint64_t tensor_padding) {
  Segments segments;
  std::vector<Segments::Extent> places;
  places.reserve(data.entries.size());
  for (const auto& [key, entry] : data.entries) {
    places.push_back(segments.add_blob(entry.bytes, entry.layout ? tensor_padding : 0));
  }

  flatbuffers::FlatBufferBuilder builder;
  std::vector<flatbuffers::Offset<ptd_fb::Entry>> entries;
  for (const auto& [key, entry] : data.entries) {
    flatbuffers::Offset<ptd_fb::Layout> layout;
    if (entry.layout) {
      const auto sizes = narrowed_vector<int32_t>(builder, entry.layout->sizes);
      const auto order = narrowed_vector<uint8_t>(builder, entry.layout->dim_order);
      layout =
          ptd_fb::CreateLayout(builder, static_cast<int8_t>(entry.layout->dtype), sizes, order);
    }
    const uint32_t segment = segments.index_of(places[entries.size()]);
    entries.push_back(ptd_fb::CreateEntry(builder, builder.CreateString(key), segment, layout));
  }
  std::vector<flatbuffers::Offset<ptd_fb::Segment>> extents;
  for (const Segments::Extent& extent : segments.extents()) {
    extents.push_back(ptd_fb::CreateSegment(builder, extent.offset, extent.size));
  }
  ptd_fb::FinishWeightsBuffer(builder, ptd_fb::CreateWeightsDirect(builder, 0, &extents, &entries));

  constexpr uint32_t kHeaderSize = 40;
  constexpr uint64_t kPaddedSize = 48;
  const uint64_t size = builder.GetSize();
  std::string header = std::string(extended_header::kPtdMagic) +
                       packed(kHeaderSize, kPaddedSize, size,
                              Segments::base_after(kPaddedSize + size), segments.size());
  header.resize(kPaddedSize);
  segments.write([&](std::string_view piece) { file.write(piece); },
                 {builder.GetBufferPointer(), builder.GetSize()}, header);
}

}  // namespace etlens
