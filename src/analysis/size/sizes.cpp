#include <algorithm>

#include <etlens/analysis/size/range_map.h>
#include <etlens/analysis/size/waste.h>
#include <etlens/core/error.h>
#include <etlens/core/optional.h>
#include <etlens/core/progress.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/regions.h>

namespace etlens {
namespace {

void add_stored_parts(std::vector<SizePart>& parts, RangeMap& ranges,
                      const std::vector<StoredItem>& items) {
  for (const StoredItem& item : items) {
    SizePart part{.kind = item.kind,
                  .tensor = item.name.tensor,
                  .module = item.name.module,
                  .method = item.methods.size() == 1 ? item.methods.front() : "",
                  .is_in_delegate = !item.backend.empty(),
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
    return std::tie(a.kind, a.tensor, a.module, a.method, a.is_in_delegate) <
           std::tie(b.kind, b.tensor, b.module, b.method, b.is_in_delegate);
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
  std::stable_sort(items.begin(), items.end(),
                   [](const Sized& a, const Sized& b) { return a.bytes > b.bytes; });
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
      if (std::any_of(counted_files.begin(), counted_files.end(), is_same)) continue;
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
