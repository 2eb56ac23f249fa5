#include <algorithm>
#include <map>

#include <etlens/core/error.h>
#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/delegates/xnnpack/layout_fault.h>

namespace etlens::xnnpack {
namespace {

// The sizes from outermost to innermost, in which the runtime hands a tensor to a blob.
Dims sizes_in_memory_order(const TensorSpec& tensor) {
  Dims sizes;
  for (const int64_t dim : tensor.dim_order) sizes.push_back(tensor.sizes[dim]);
  return sizes;
}

bool has_ambiguous_layout(const TensorSpec* tensor) {
  return tensor != nullptr && sizes_in_memory_order(*tensor) != tensor->sizes &&
         Tensor{tensor->dtype, tensor->sizes, tensor->strides()}.is_contiguous();
}

// The argument to blame. An elementwise layer hands a permuted shape on, and an output in the same
// layout undoes it, so a blob of only those works.
std::optional<ValueId> misread_argument(const Method& method, const DelegateCall& call,
                                        const Blob& blob) {
  const auto is_misread = [&](ValueId id, size_t value) {
    return has_ambiguous_layout(method.tensor(id)) &&
           blob.values[value].sizes == method.tensor(id)->sizes;
  };
  std::map<size_t, ValueId> permuted;  // The argument behind each such value of the blob.
  for (size_t i = 0; i < blob.inputs.size(); ++i) {
    const std::optional<size_t> value = blob.inputs[i];
    if (value && is_misread(call.args[i], *value)) permuted[*value] = call.args[i];
  }
  for (const Layer& layer : blob.layers) {
    bool fits = is_elementwise(layer.kind);
    std::optional<ValueId> argument;
    for (const std::optional<size_t>& input : layer.inputs) {
      if (!input) continue;
      if (permuted.contains(*input)) {
        argument = permuted[*input];
      } else {
        fits &= element_count(blob.values[*input].sizes) == 1;
      }
    }
    if (!argument) continue;
    if (!fits) return argument;
    permuted[layer.output] = *argument;
  }
  for (size_t i = 0; i < blob.outputs.size(); ++i) {
    const ValueId id = call.args[blob.inputs.size() + i];
    const bool is_permuted = permuted.contains(blob.outputs[i]);
    if (is_misread(id, blob.outputs[i]) == is_permuted) continue;
    return is_permuted ? permuted[blob.outputs[i]] : id;
  }
  return std::nullopt;
}

std::string port_or_value(const Method& method, ValueId id) {
  const auto input = std::find(method.inputs.begin(), method.inputs.end(), id);
  if (input != method.inputs.end()) return format("input {}", input - method.inputs.begin());
  const std::span<const ValueId> outputs = method.user_outputs();
  const auto output = std::find(outputs.begin(), outputs.end(), id);
  return output != outputs.end() ? format("output {}", output - outputs.begin())
                                 : format("value {}", id);
}

}  // namespace

std::optional<CallFault> layout_fault(const Method& method, const DelegateCall& call) {
  const auto is_ambiguous = [&](ValueId id) { return has_ambiguous_layout(method.tensor(id)); };
  if (std::none_of(call.args.begin(), call.args.end(), is_ambiguous)) return std::nullopt;
  Blob blob;
  try {
    blob = read_xnnpack(method.delegates[call.delegate].blob);
  } catch (const Error&) {
    return std::nullopt;  // `verify` warns that the delegate is not checked.
  }
  if (call.args.size() != blob.inputs.size() + blob.outputs.size()) return std::nullopt;
  const std::optional<ValueId> id = misread_argument(method, call, blob);
  if (!id) return std::nullopt;
  const TensorSpec& tensor = *method.tensor(*id);
  std::string cause = format(
      "{} ({}) is channels-last with {}, but its XNNPACK blob takes it for contiguous, so the call "
      "fails on the stock runtime too",
      port_or_value(method, *id), etlens::type_string(tensor.dtype, tensor.sizes),
      tensor.sizes[1] == 1 ? "one channel" : "one pixel");
  return CallFault{"layout", std::move(cause),
                   "Export the model and its example inputs in the contiguous memory format"};
}

}  // namespace etlens::xnnpack
