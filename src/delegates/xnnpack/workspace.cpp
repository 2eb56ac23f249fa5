#include <algorithm>
#include <numeric>

#include <etlens/delegates/xnnpack/rewrites.h>
#include <etlens/delegates/xnnpack/workspace.h>

namespace etlens::xnnpack {
namespace {

uint64_t room_for(const BlobValue& value) {
  constexpr uint64_t kAlignment = 16;
  const uint64_t width =
      value.datatype == Datatype::DynamicInt8 ? 1 : size_of(dtype_of(value.datatype));
  const auto count = static_cast<uint64_t>(element_count(value.sizes));
  return align_up(checked_multiply(count, width), kAlignment);
}

// The blob as XNNPACK runs it. The result of a merged layer is its input.
Blob without_merged_layers(const Blob& blob, std::vector<size_t>& layer_numbers) {
  const std::vector<std::optional<size_t>> merged = merged_layers(blob);
  std::vector<size_t> source(blob.values.size());
  std::iota(source.begin(), source.end(), 0);
  Blob kept{.values = blob.values};
  for (size_t index = 0; index < blob.layers.size(); ++index) {
    Layer layer = blob.layers[index];
    for (std::optional<size_t>& input : layer.inputs) {
      if (input) input = source[*input];
    }
    if (merged[index] && layer.inputs[0]) {
      source[layer.output] = *layer.inputs[0];
      continue;
    }
    kept.layers.push_back(std::move(layer));
    layer_numbers.push_back(index);
  }
  for (const size_t output : blob.outputs) kept.outputs.push_back(source[output]);
  return kept;
}

bool may_work_in_place(Kind kind) {
  return is_elementwise(kind) || kind == Kind::Softmax || kind == Kind::Reshape;
}

}  // namespace

std::vector<WorkspaceBuffer> workspace_buffers_of(const Blob& blob) {
  std::vector<size_t> numbers;
  const Blob run = without_merged_layers(blob, numbers);
  const std::vector<std::vector<size_t>> readers = readers_of_values(run);
  std::vector<WorkspaceBuffer> buffers;
  std::vector<std::optional<size_t>> buffer_of(run.values.size());
  for (size_t index = 0; index < run.layers.size(); ++index) {
    const Layer& layer = run.layers[index];
    const size_t number = numbers[index];
    if (facts_of(layer.kind).is_product() && layer.inputs[1] &&
        !run.values[*layer.inputs[1]].constant) {
      buffers.push_back({number, number, room_for(run.values[*layer.inputs[1]])});
    }
    const std::vector<size_t>& later = readers[layer.output];
    if (later.empty() || later.back() == run.layers.size()) continue;  // The caller has the memory.
    const uint64_t bytes = room_for(run.values[layer.output]);
    // A result takes the place of an input only if each of the two has just one reader.
    const auto reused = std::ranges::find_if(layer.inputs, [&](std::optional<size_t> input) {
      return may_work_in_place(layer.kind) && later.size() == 1 && input && buffer_of[*input] &&
             readers[*input].size() == 1 && buffers[*buffer_of[*input]].bytes == bytes;
    });
    if (reused == layer.inputs.end()) {
      buffer_of[layer.output] = buffers.size();
      buffers.push_back({number, number, bytes, layer.output});
    } else {
      buffer_of[layer.output] = buffer_of[**reused];
    }
    size_t& last = buffers[*buffer_of[layer.output]].last_layer;
    last = std::max(last, numbers[later.back()]);
  }
  return buffers;
}

}  // namespace etlens::xnnpack
