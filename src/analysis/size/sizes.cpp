#include <algorithm>
#include <map>

#include <etlens/analysis/size/sizes.h>
#include <etlens/analysis/size/stored_data.h>
#include <etlens/core/error.h>
#include <etlens/core/optional.h>
#include <etlens/core/progress.h>
#include <etlens/core/text.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/regions.h>

namespace etlens {
namespace {

// Smaller ones are often equal by chance, as biases of zeros are, and cost next to nothing.
constexpr uint64_t kLeastDuplicateBytes = 1024;
constexpr uint64_t kLeastFloatWeightBytes = 4096;
constexpr uint64_t kLeastFloatWeightPercent = 1;  // Of all weights.

using WeightCopies = std::vector<const StoredItem*>;

// The first and the last element stay where they are in any order of dimensions.
std::string end_elements(const StoredItem& item) {
  const std::string_view bytes = item.bytes.text();
  const size_t width = size_of(item.dtype);
  return format("{}{}", bytes.substr(0, width), bytes.substr(bytes.size() - width));
}

bool is_reordered_copy(const StoredItem& filter, const StoredItem& plain) {
  if (filter.original_order.empty() || !plain.original_order.empty()) return false;
  if (element_count(filter.sizes) * size_of(filter.dtype) != filter.bytes.size()) return false;
  const Dims stored_strides = contiguous_strides(filter.sizes);
  Dims sizes;
  Dims strides;
  for (const int64_t dim : filter.original_order) {
    sizes.push_back(filter.sizes[dim]);
    strides.push_back(stored_strides[dim]);
  }
  return same_bits(Tensor::view(filter.dtype, sizes, strides, filter.bytes),
                   Tensor::view(filter.dtype, sizes, contiguous_strides(sizes), plain.bytes));
}

bool are_copies(const StoredItem& a, const StoredItem& b) {
  return a.bytes.text() == b.bytes.text() || is_reordered_copy(a, b) || is_reordered_copy(b, a);
}

std::vector<WeightCopies> sorted_into_copies(const std::vector<const StoredItem*>& of_one_size) {
  std::vector<WeightCopies> groups;
  std::map<std::string, std::vector<size_t>> groups_by_ends;
  for (const StoredItem* item : of_one_size) {
    std::vector<size_t>& candidates = groups_by_ends[end_elements(*item)];
    const auto found = std::ranges::find_if(
        candidates, [&](size_t group) { return are_copies(*groups[group].front(), *item); });
    if (found != candidates.end()) {
      groups[*found].push_back(item);
    } else {
      candidates.push_back(groups.size());
      groups.push_back({item});
    }
  }
  return groups;
}

std::string place_of_copy(const StoredItem& item) {
  const std::string methods = item.methods.empty() ? "named data" : join(item.methods, " and ");
  return item.backend.empty() ? methods : format("{} ({})", methods, item.backend);
}

// Reads all of a weight only if another has the same size, first element and last element.
std::vector<DuplicateWeight> find_duplicates(const std::vector<StoredItem>& items) {
  std::map<uint64_t, std::vector<const StoredItem*>> by_size;
  for (const StoredItem& item : items) {
    if (item.role == StoredItem::Role::Weight && item.bytes.size() >= kLeastDuplicateBytes) {
      by_size[item.bytes.size()].push_back(&item);
    }
  }
  std::vector<DuplicateWeight> duplicates;
  for (const auto& [size, alike] : by_size) {
    if (alike.size() < 2) continue;
    for (const WeightCopies& copies : sorted_into_copies(alike)) {
      if (copies.size() < 2) continue;
      DuplicateWeight duplicate{copies.front()->name.tensor, size};
      for (const StoredItem* copy : copies) {
        duplicate.places.push_back(place_of_copy(*copy));
        if (!copy->backend.empty()) duplicate.backends.push_back(copy->backend);
      }
      duplicates.push_back(std::move(duplicate));
    }
  }
  return duplicates;
}

// Nothing, unless some weight is quantized.
std::vector<FloatWeight> find_float_weights(const std::vector<StoredItem>& items) {
  uint64_t total = 0;
  bool has_quantized = false;
  for (const StoredItem& item : items) {
    if (item.role != StoredItem::Role::Weight) continue;
    total += item.bytes.size();
    has_quantized |= item.is_quantized;
  }
  if (!has_quantized) return {};
  const uint64_t least = std::max(kLeastFloatWeightBytes, total * kLeastFloatWeightPercent / 100);
  std::vector<FloatWeight> found;
  for (const StoredItem& item : items) {
    // Biases and norms are meant to stay floats.
    const bool is_matrix = std::ranges::count_if(item.sizes, [](int64_t n) { return n > 1; }) > 1;
    if (item.role == StoredItem::Role::Weight && is_floating(item.dtype) && is_matrix &&
        item.bytes.size() >= least) {
      found.push_back({item.name.tensor, item.type, item.bytes.size()});
    }
  }
  return found;
}

// The bytes of some files that nothing has claimed yet. As in Bloaty, the first claim on a byte
// wins, so no byte is counted twice however the claims overlap.
class RangeMap {
 public:
  // `file` must outlive the map.
  void add_file(const Bytes& file) {
    free_.emplace(reinterpret_cast<uintptr_t>(file.data()) + file.size(), file.text());
  }

  // Returns how many of these bytes lie in a file and were still free.
  uint64_t claim(const void* start, uint64_t size) {
    const auto first = reinterpret_cast<uintptr_t>(start);
    const uintptr_t last = first + size;
    uint64_t claimed = 0;
    for (auto range = free_.upper_bound(first); size > 0 && range != free_.end();) {
      const auto [end, bytes] = *range;
      const uintptr_t begin = end - bytes.size();
      if (begin >= last) break;
      claimed += std::min(end, last) - std::max(begin, first);
      if (begin < first) free_.emplace_hint(range, first, bytes.substr(0, first - begin));
      if (end > last) {
        range->second = bytes.substr(last - begin);
        break;
      }
      range = free_.erase(range);
    }
    return claimed;
  }

  std::vector<std::string_view> unclaimed() const {
    std::vector<std::string_view> ranges;
    ranges.reserve(free_.size());
    for (const auto& [end, bytes] : free_) ranges.push_back(bytes);
    return ranges;
  }

 private:
  std::map<uintptr_t, std::string_view> free_;  // By the address of their end.
};

void add_stored_parts(std::vector<SizePart>& parts, RangeMap& ranges,
                      const std::vector<StoredItem>& items) {
  for (const StoredItem& item : items) {
    SizePart part{.kind = item.kind,
                  .tensor = item.name.tensor,
                  .module = item.name.module,
                  .method = item.methods.size() == 1 ? item.methods.front() : "",
                  .backend = item.backend,
                  .bytes = ranges.claim(item.bytes.data(), item.bytes.size())};
    SizePart scales = part;
    scales.kind = delegate_kind(item.backend, "scales");
    scales.bytes = std::min(item.inline_scale_bytes, part.bytes);
    part.bytes -= scales.bytes;
    parts.push_back(std::move(part));
    parts.push_back(std::move(scales));
  }
}

void add_structure_parts(std::vector<SizePart>& parts, RangeMap& ranges,
                         const std::vector<InputFile>& files) {
  std::map<std::pair<std::string_view, std::string_view>, uint64_t> totals;
  const VisitRegion claim = [&](const Region& region) {
    totals[{region.kind, region.method}] += ranges.claim(region.start, region.size);
  };
  for (const InputFile& input : files) {
    if (input.kind == FileKind::Program) visit_pte_regions(input.file.bytes, claim);
    if (input.kind == FileKind::Weights) visit_ptd_regions(input.file.bytes, claim);
    if (input.kind == FileKind::Bundle) {
      visit_pte_regions(read_bpte(input.file).program.bytes, claim);
      visit_bpte_regions(input.file.bytes, claim);
    }
  }
  for (const std::string_view gap : ranges.unclaimed()) {
    totals[{is_all_zeros(gap) ? "padding" : "unexplained", ""}] += gap.size();
  }
  for (const auto& [key, bytes] : totals) {
    parts.push_back(
        {.kind = std::string(key.first), .method = std::string(key.second), .bytes = bytes});
  }
}

std::vector<SizePart> merged_parts(const std::vector<SizePart>& parts) {
  const auto comes_first = [](const SizePart& a, const SizePart& b) {
    return std::tie(a.kind, a.tensor, a.module, a.method, a.backend) <
           std::tie(b.kind, b.tensor, b.module, b.method, b.backend);
  };
  std::map<SizePart, uint64_t, decltype(comes_first)> totals(comes_first);
  for (const SizePart& part : parts) {
    if (part.bytes > 0) totals[part] += part.bytes;
  }
  std::vector<SizePart> merged;
  merged.reserve(totals.size());
  for (const auto& [part, bytes] : totals) merged.emplace_back(part).bytes = bytes;
  return merged;
}

template <class Sized>
std::vector<Sized> largest_first(std::vector<Sized> items) {
  std::ranges::stable_sort(items, std::greater(), &Sized::bytes);
  return items;
}

}  // namespace

uint64_t Sizes::duplicate_bytes() const {
  uint64_t sum = 0;
  for (const DuplicateWeight& weight : duplicates) sum += weight.bytes * (weight.places.size() - 1);
  return sum;
}

Sizes sizes_of(const std::vector<InputFile>& files, const Record* record) {
  const Phase phase("attributing bytes");
  Sizes sizes;
  RangeMap ranges;
  std::optional<Program> program;
  std::vector<InputFile> counted_files;
  for (const InputFile& input : files) {
    const bool is_bundle = input.kind == FileKind::Bundle;
    // One that was named may come again with its folder.
    const auto is_same = [&](const InputFile& other) { return other.file.name == input.file.name; };
    if (input.kind == FileKind::Weights) {
      if (std::ranges::any_of(counted_files, is_same)) continue;
    } else if (!program && (is_bundle || input.kind == FileKind::Program)) {
      program = load_program(is_bundle ? read_bpte(input.file).program : input.file);
    } else {
      continue;
    }
    counted_files.push_back(input);
    ranges.add_file(input.file.bytes);
    sizes.file_bytes += input.file.bytes.size();
  }

  const std::vector<NamedData> weight_files = load_weights(counted_files, pointer_to(program));
  StoredData stored = stored_data_of(pointer_to(program), weight_files, record);
  std::vector<SizePart> parts;
  add_stored_parts(parts, ranges, stored.items);
  add_structure_parts(parts, ranges, counted_files);
  sizes.parts = largest_first(merged_parts(parts));
  sizes.duplicates = largest_first(find_duplicates(stored.items));
  sizes.float_weights = largest_first(find_float_weights(stored.items));
  sizes.missing_bytes = stored.missing_bytes;
  sizes.notes = std::move(stored.notes);
  return sizes;
}

}  // namespace etlens
