#define ZLIB_CONST
#include <algorithm>
#include <mutex>
#include <zlib.h>

#include <etlens/core/error.h>
#include <etlens/core/limits.h>
#include <etlens/formats/zip/zip.h>

namespace etlens {
namespace {

constexpr std::string_view kDirectory = "the zip directory";

Bytes central_directory(const Bytes& archive) {
  constexpr size_t kLongestEnd = 22 + UINT16_MAX;  // The record, and then a comment.
  constexpr size_t kLocatorSize = 20;
  const size_t tail = archive.size() - std::min(archive.size(), kLongestEnd);
  const size_t found = archive.text().substr(tail).rfind(zip::kDirectoryEnd);
  require(found != std::string_view::npos, "truncated: the zip archive has no end");
  const size_t end = tail + found;

  uint64_t size = archive.read<uint32_t>(end + 12, kDirectory);
  uint64_t offset = archive.read<uint32_t>(end + 16, kDirectory);
  uint64_t directory_end = end;
  if (end >= kLocatorSize && archive.has_at(end - kLocatorSize, zip::kZip64Locator)) {
    directory_end = archive.read<uint64_t>(end - kLocatorSize + 8, kDirectory);
    const Bytes end64 = archive.slice(directory_end, 56, kDirectory);
    size = end64.read<uint64_t>(40, kDirectory);
    offset = end64.read<uint64_t>(48, kDirectory);
    require(end64.has_at(0, zip::kZip64DirectoryEnd), "truncated: the zip archive has no end");
  }
  // In a truncated file, the end that was found may be that of an archive stored inside it.
  require(checked_add(offset, size) == directory_end, "truncated: the zip archive has no end");
  return archive.slice(offset, size, kDirectory);
}

// A zip64 extra field holds, in a fixed order, just the numbers that overflowed.
void widen_entry(ZipReader::Entry& entry, const Bytes& extras) {
  for (size_t at = 0; extras.contains(at, 4); at += 4 + extras.read<uint16_t>(at + 2, kDirectory)) {
    if (extras.read<uint16_t>(at, kDirectory) != zip::kZip64Field) continue;
    size_t next = at + 4;
    for (uint64_t* number : {&entry.size, &entry.packed_size, &entry.header_offset}) {
      if (*number != UINT32_MAX) continue;
      *number = extras.read<uint64_t>(next, kDirectory);
      next += sizeof(uint64_t);
    }
  }
}

// Zipping a folder adds entries for folders, and on macOS "._name" for a file's attributes. Some
// tools on Windows write backslashes.
ZipReader::Entries without_archivers_marks(ZipReader::Entries entries) {
  const bool has_slashes = std::ranges::any_of(
      entries, [](const auto& entry) { return entry.first.find('/') != std::string::npos; });
  ZipReader::Entries kept;
  while (!entries.empty()) {
    auto entry = entries.extract(entries.begin());
    std::string& name = entry.key();
    if (!has_slashes) std::ranges::replace(name, '\\', '/');
    const std::string_view last_part = std::string_view(name).substr(name.rfind('/') + 1);
    if (!last_part.empty() && !last_part.starts_with("._")) {
      kept.insert(kept.end(), std::move(entry));
    }
  }
  return kept;
}

// Graphs shrink some fifty times, and weights hardly at all, unless they are zeros.
void require_modest_unpacking(const ZipReader::Entries& entries, uint64_t archive_size) {
  const uint64_t limit = std::max(kGibibyte, 100 * archive_size);
  uint64_t total = 0;
  for (const auto& [name, entry] : entries) {
    if (entry.method == zip::kDeflated) total += std::min(entry.size, limit + 1);
    if (total <= limit) continue;
    throw Error(format("it unpacks to more than {}, the limit for an archive of {}",
                       byte_size(limit), byte_size(archive_size)),
                "If it is sound, zip it again without compression (zip -0)");
  }
}

Bytes inflated(const Bytes& packed, uint64_t size, std::string_view name) {
  constexpr uint64_t kBestDeflateRatio = 1032;
  require(size / kBestDeflateRatio <= packed.size(), "damaged: {} claims an impossible size", name);
  const auto output = allocate_zeroed(size);
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.next_out = reinterpret_cast<Bytef*>(output.get());
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {  // zlib takes at most 4 GiB at a time.
    stream.avail_in = std::min<uint64_t>(packed.size() - stream.total_in, UINT32_MAX);
    stream.avail_out = std::min<uint64_t>(size - stream.total_out, UINT32_MAX);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool is_whole = status == Z_STREAM_END && stream.total_out == size;
  inflateEnd(&stream);
  require(is_whole, "damaged: {} does not decompress", name);
  return {output.get(), static_cast<size_t>(size), output};
}

}  // namespace

struct ZipReader::Unpacked {
  std::mutex mutex;
  std::map<std::string, Bytes, std::less<>> entries;
};

bool is_zip(const Bytes& bytes) { return bytes.has_at(0, zip::kLocalHeader); }

ZipReader::ZipReader(Bytes archive)
    : archive_(std::move(archive)), unpacked_(std::make_shared<Unpacked>()) {
  constexpr size_t kNameAt = 46;  // After an entry's fixed fields. Extras and a comment follow.
  const Bytes directory = central_directory(archive_);
  for (size_t at = 0; at < directory.size();) {
    require(directory.has_at(at, zip::kDirectoryEntry), "damaged: the zip directory is unreadable");
    const auto field16 = [&](size_t offset) {
      return directory.read<uint16_t>(at + offset, kDirectory);
    };
    const auto field32 = [&](size_t offset) {
      return directory.read<uint32_t>(at + offset, kDirectory);
    };
    Entry entry{.header_offset = field32(42),
                .packed_size = field32(20),
                .size = field32(24),
                .method = field16(10),
                .flags = field16(8)};
    const Bytes name = directory.slice(at + kNameAt, field16(28), kDirectory);
    const Bytes extras = directory.slice(at + kNameAt + name.size(), field16(30), kDirectory);
    widen_entry(entry, extras);
    const bool is_new = entries_.emplace(name.text(), entry).second;
    require(is_new || name.text().ends_with('/'), "it has the entry {} twice", name.text());
    at += kNameAt + name.size() + extras.size() + field16(32);
  }
  entries_ = without_archivers_marks(std::move(entries_));
  require_modest_unpacking(entries_, archive_.size());
}

bool ZipReader::enter_folder_of(std::string_view marker) {
  if (contains(marker)) return true;
  const std::string ending = format("/{}", marker);
  std::multimap<ptrdiff_t, std::string> folders_by_depth;
  for (const auto& [name, entry] : entries_) {
    if (!name.ends_with(ending)) continue;
    folders_by_depth.emplace(std::count(name.begin(), name.end(), '/'),
                             name.substr(0, name.size() - marker.size()));
  }
  if (folders_by_depth.empty()) return false;
  const auto& [depth, folder] = *folders_by_depth.begin();
  if (folders_by_depth.count(depth) > 1) {
    throw Error(format("it holds one model in {} and another in {}", folder,
                       std::next(folders_by_depth.begin())->second),
                "Zip each folder by itself");
  }
  Entries inside;
  for (const auto& [name, entry] : entries_) {
    if (name.starts_with(folder)) inside[name.substr(folder.size())] = entry;
  }
  entries_ = std::move(inside);
  return true;
}

Bytes ZipReader::read(std::string_view name) const {
  const auto found = entries_.find(name);
  require(found != entries_.end(), "damaged: the archive has no entry {}", name);
  const Entry& entry = found->second;
  require((entry.flags & 1) == 0, "the entry {} is encrypted", name);

  const Bytes header = archive_.slice(entry.header_offset, 30, name);
  require(header.has_at(0, zip::kLocalHeader), "damaged: the entry {} has no header", name);
  const uint64_t start = entry.header_offset + header.size() + header.read<uint16_t>(26, name) +
                         header.read<uint16_t>(28, name);
  Bytes packed = archive_.slice(start, entry.packed_size, name);
  if (entry.method == zip::kStored) return packed;
  if (entry.method == zip::kDeflated) {
    const std::scoped_lock lock(unpacked_->mutex);
    Bytes& bytes = unpacked_->entries[found->first];
    if (bytes.empty()) bytes = inflated(packed, entry.size, name);
    return bytes;
  }
  throw Error(format("the entry {} uses compression method {}", name, entry.method),
              "Zip it again, stored or deflated");
}

}  // namespace etlens
