#include <algorithm>
#include <array>

#include <etlens/delegates/xnnpack/rewrites.h>

namespace etlens::xnnpack {
namespace {

bool has_eight_bits(const BlobValue& value) {
  return value.datatype == Datatype::Int8 || value.datatype == Datatype::UInt8;
}

bool swaps_last_two_dims(const Layer& transpose) {
  const Dims permutation = Dims::of(transpose.lists[0]);
  Dims swapped = identity_order(permutation.size());
  if (swapped.size() < 2) return false;
  std::swap(swapped.back(), swapped[swapped.size() - 2]);
  return permutation == swapped;
}

bool pads_image_with_zeros(const Layer& pad) {
  return pad.real == 0 && std::ranges::all_of(pad.lists, [](const std::vector<uint32_t>& sides) {
           return sides.size() == 4 && sides[0] == 0 && sides[3] == 0;
         });
}

class MergeFinder {
 public:
  explicit MergeFinder(const Blob& blob)
      : blob_(blob),
        readers_(readers_of_values(blob)),
        writers_(blob.values.size()),
        merged_(blob.layers.size()) {}

  std::vector<std::optional<size_t>> find() && {
    for (size_t index = 0; index < blob_.layers.size(); ++index) {
      const Layer& layer = blob_.layers[index];
      writers_[layer.output] = index;
      if (!layer.inputs[0] || merged_[index]) continue;
      if (joins_writer(layer)) {
        merged_[index] = writers_[*layer.inputs[0]];
      } else if (joins_readers(layer)) {
        merged_[index] = readers_[layer.output].front();
      } else {
        merge_lookup_table(index);
      }
    }
    return std::move(merged_);
  }

 private:
  bool joins_writer(const Layer& layer) const {
    const size_t source = *layer.inputs[0];
    if (!writers_[source] || readers_[source].size() != 1) return false;
    const Kind writer = blob_.layers[*writers_[source]].kind;
    const bool can_clamp = facts_of(writer).has_filter() || writer == Kind::Clamp ||
                           writer == Kind::MaxPooling || writer == Kind::AveragePooling;
    return layer.kind == Kind::Copy || (layer.kind == Kind::Clamp && can_clamp);
  }

  bool joins_readers(const Layer& layer) const {
    const std::vector<size_t>& readers = readers_[layer.output];
    return !readers.empty() && std::ranges::all_of(readers, [&](size_t reader) {
      return reader < blob_.layers.size() &&
             takes_over(blob_.layers[reader], layer, readers.size() == 1);
    });
  }

  bool takes_over(const Layer& reader, const Layer& layer, bool is_only_reader) const {
    const Datatype datatype = blob_.values[layer.output].datatype;
    switch (layer.kind) {
      case Kind::Square:
      case Kind::Multiply:
        return reader.kind == Kind::GlobalAveragePooling && !layer.clamp &&
               layer.inputs.front() == layer.inputs.back() && is_floating(dtype_of(datatype));
      case Kind::Convert:
        return datatype == Datatype::DynamicInt8 &&
               (reader.kind == Kind::FullyConnected || becomes_fully_connected(reader));
      case Kind::Copy:
        return is_only_reader;
      case Kind::Reshape:
        return is_only_reader && reader.kind == Kind::Reshape &&
               std::ranges::count(reader.lists[0], 0U) == 0;
      case Kind::Transpose:
        return is_only_reader && swaps_last_two_dims(layer) &&
               (reader.kind == Kind::BatchMatrixMultiply || reader.kind == Kind::FullyConnected) &&
               reader.inputs[1] == layer.output;
      case Kind::Pad:
        return is_only_reader && pads_image_with_zeros(layer) && datatype != Datatype::Float16 &&
               (reader.kind == Kind::Convolution || reader.kind == Kind::DepthwiseConvolution);
      default:
        return false;
    }
  }

  bool is_function_of_one_element(size_t index) const {
    if (index >= blob_.layers.size()) return false;
    const Layer& layer = blob_.layers[index];
    return is_elementwise(layer.kind) && layer.kind != Kind::Copy && layer.inputs.size() == 1;
  }

  // A chain of such functions from 8 bits to 8 bits becomes one lookup table.
  void merge_lookup_table(size_t first) {
    constexpr size_t kLongestChain = 10;
    if (!has_eight_bits(blob_.values[*blob_.layers[first].inputs[0]])) return;
    std::vector<size_t> chain;
    for (size_t next = first; is_function_of_one_element(next) && chain.size() < kLongestChain;) {
      chain.push_back(next);
      const std::vector<size_t>& readers = readers_[blob_.layers[next].output];
      if (readers.size() != 1) break;
      next = readers.front();
    }
    while (!chain.empty() && !has_eight_bits(blob_.values[blob_.layers[chain.back()].output])) {
      chain.pop_back();
    }
    for (const size_t index : chain) {
      if (index != chain.back()) merged_[index] = chain.back();
    }
  }

  const Blob& blob_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<std::optional<size_t>> writers_;  // By value.
  std::vector<std::optional<size_t>> merged_;
};

}  // namespace

bool becomes_fully_connected(const Layer& layer) {
  constexpr std::array<uint32_t, kDilation> kPaddingSizeAndStride = {0, 0, 0, 0, 1, 1, 1, 1};
  return layer.kind == Kind::Convolution && layer.numbers[kGroups] == 1 &&
         std::ranges::equal(std::span(layer.numbers).first<kDilation>(), kPaddingSizeAndStride);
}

std::vector<std::vector<size_t>> readers_of_values(const Blob& blob) {
  std::vector<std::vector<size_t>> readers(blob.values.size());
  for (size_t index = 0; index < blob.layers.size(); ++index) {
    for (const std::optional<size_t> input : blob.layers[index].inputs) {
      if (!input || (!readers[*input].empty() && readers[*input].back() == index)) continue;
      readers[*input].push_back(index);
    }
  }
  for (const size_t output : blob.outputs) readers[output].push_back(blob.layers.size());
  return readers;
}

std::vector<std::optional<size_t>> merged_layers(const Blob& blob) {
  return MergeFinder(blob).find();
}

}  // namespace etlens::xnnpack
