#include <algorithm>

#include <etlens/analysis/size/waste.h>
#include <etlens/core/text.h>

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
    std::vector<size_t>& suspects = groups_by_ends[end_elements(*item)];
    const auto found = std::find_if(suspects.begin(), suspects.end(), [&](size_t group) {
      return are_copies(*groups[group].front(), *item);
    });
    if (found != suspects.end()) {
      groups[*found].push_back(item);
    } else {
      suspects.push_back(groups.size());
      groups.push_back({item});
    }
  }
  return groups;
}

std::string place_of_copy(const StoredItem& item) {
  const std::string methods = item.methods.empty() ? "named data" : join(item.methods, " and ");
  return item.backend.empty() ? methods : format("{} ({})", methods, item.backend);
}

}  // namespace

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
    const bool is_matrix =
        std::count_if(item.sizes.begin(), item.sizes.end(), [](int64_t n) { return n > 1; }) > 1;
    if (item.role == StoredItem::Role::Weight && is_floating(item.dtype) && is_matrix &&
        item.bytes.size() >= least) {
      found.push_back({item.name.tensor, item.type, item.bytes.size()});
    }
  }
  return found;
}

}  // namespace etlens
