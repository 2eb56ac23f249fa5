#include <ptd_generated.h>

#include <etlens/formats/binary.h>
#include <etlens/formats/extended_header.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/ptd/ptd_writer.h>
#include <etlens/formats/segments.h>

namespace etlens {

void write_ptd(const NamedData& data, OutputFile& file) {
  flatbuffers::FlatBufferBuilder builder;
  DistinctBlobs blobs;
  std::vector<flatbuffers::Offset<ptd_fb::Entry>> entries;
  for (const auto& [key, entry] : data.entries) {
    flatbuffers::Offset<ptd_fb::Layout> layout;
    if (entry.layout) {
      const auto sizes = narrowed_vector<int32_t>(builder, entry.layout->sizes);
      const auto order = narrowed_vector<uint8_t>(builder, entry.layout->dim_order);
      layout =
          ptd_fb::CreateLayout(builder, static_cast<int8_t>(entry.layout->dtype), sizes, order);
    }
    entries.push_back(
        ptd_fb::CreateEntry(builder, builder.CreateString(key), blobs.add(entry.bytes), layout));
  }

  Segments segments;
  for (const Bytes& blob : blobs.blobs()) segments.add({&blob, 1});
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
