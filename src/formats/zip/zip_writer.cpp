#define ZLIB_CONST
#include <zlib.h>

#include <etlens/core/error.h>
#include <etlens/formats/binary.h>
#include <etlens/formats/zip/zip.h>

namespace etlens {
namespace {

constexpr uint16_t kPlainZipVersion = 20;
constexpr uint16_t kZip64Version = 45;

// A field that is all ones says that the number is in a zip64 record.
template <class Field>
Field saturated(uint64_t number) {
  return static_cast<Field>(std::min<uint64_t>(number, std::numeric_limits<Field>::max()));
}

std::string extra_field(uint16_t id, const std::string& content) {
  return packed(id, static_cast<uint16_t>(content.size())) + content;
}

// It holds just the numbers that overflowed.
std::string zip64_field(std::initializer_list<uint64_t> numbers) {
  std::string content;
  for (const uint64_t number : numbers) {
    if (number >= UINT32_MAX) content += packed(number);
  }
  return content.empty() ? "" : extra_field(zip::kZip64Field, content);
}

// Fills the room from `position` to the next cache line, as torch.save does.
std::string padding_field(uint64_t position) {
  constexpr uint16_t kPaddingId = 0x4246;
  const uint64_t content_start = position + 2 * sizeof(uint16_t);
  return extra_field(kPaddingId, std::string(align_up(content_start, 64) - content_start, 'Z'));
}

}  // namespace

ByteChain::ByteChain(const Bytes& bytes)
    : pieces_{bytes},
      size_(bytes.size()),
      crc_(static_cast<uint32_t>(
          crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()))) {}

void ByteChain::append(const ByteChain& other) {
  pieces_.insert(pieces_.end(), other.pieces_.begin(), other.pieces_.end());
  size_ += other.size_;
  crc_ = static_cast<uint32_t>(crc32_combine(crc_, other.crc_, static_cast<z_off_t>(other.size_)));
}

void ByteChain::write(OutputFile& file) const {
  for (const Bytes& piece : pieces_) file.write(piece.text());
}

void ZipWriter::add(std::string_view name, const ByteChain& content) {
  constexpr uint16_t kUtf8Names = 1 << 11;
  constexpr uint16_t kFirstDayOf1980 = 1 << 5 | 1;
  constexpr uint16_t kZero = 0;
  require(name.size() <= UINT16_MAX, "a zip cannot hold a name of {} bytes", name.size());
  const uint64_t offset = archive_.size();
  const uint64_t size = content.size();
  const std::string directory_extras = zip64_field({size, size, offset});
  const uint16_t version = directory_extras.empty() ? kPlainZipVersion : kZip64Version;
  const std::string description = packed(
      version, kUtf8Names, zip::kStored, /*time=*/kZero, kFirstDayOf1980, content.crc(),
      saturated<uint32_t>(size), saturated<uint32_t>(size), static_cast<uint16_t>(name.size()));

  std::string header = zip::kLocalHeader + description;
  std::string extras = zip64_field({size, size});
  extras += padding_field(offset + header.size() + sizeof(uint16_t) + name.size() + extras.size());
  header.append(packed(static_cast<uint16_t>(extras.size()))).append(name).append(extras);
  archive_.append(ByteChain(header));
  archive_.append(content);

  directory_ += zip::kDirectoryEntry + packed(version) + description;
  directory_ +=
      packed(static_cast<uint16_t>(directory_extras.size()), /*comment=*/kZero,
             /*disk=*/kZero, /*attributes=*/kZero, uint32_t{0}, saturated<uint32_t>(offset));
  directory_.append(name).append(directory_extras);
  ++entry_count_;
}

ByteChain ZipWriter::finish() && {
  constexpr uint32_t kFirstDisk = 0;
  const uint64_t offset = archive_.size();
  const uint64_t size = directory_.size();
  std::string end;
  if (entry_count_ >= UINT16_MAX || std::max(offset, size) >= UINT32_MAX) {
    const std::string record = packed(kZip64Version, kZip64Version, kFirstDisk, kFirstDisk,
                                      entry_count_, entry_count_, size, offset);
    end += zip::kZip64DirectoryEnd + packed(uint64_t{record.size()}) + record;
    end += zip::kZip64Locator + packed(kFirstDisk, offset + size, /*disks=*/uint32_t{1});
  }
  const auto count = saturated<uint16_t>(entry_count_);
  end += zip::kDirectoryEnd + packed(kFirstDisk, count, count, saturated<uint32_t>(size),
                                     saturated<uint32_t>(offset), /*comment=*/uint16_t{0});
  archive_.append(ByteChain(directory_ + end));
  return std::move(archive_);
}

}  // namespace etlens
