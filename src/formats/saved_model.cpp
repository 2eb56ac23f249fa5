#include <algorithm>

#include <etlens/formats/saved_model.h>

namespace etlens {
namespace {

uintptr_t start_of(const Tensor* tensor) { return reinterpret_cast<uintptr_t>(tensor->data); }

// A zip keeps its entries at any alignment, unless its writer took care.
bool lies_aligned(const Tensor* tensor) { return start_of(tensor) % size_of(tensor->dtype) == 0; }

// Moves tensors that overlap to one copy of their `size` bytes. The first has the lowest address.
void align_together(std::span<Tensor* const> tensors, size_t size) {
  if (std::ranges::all_of(tensors, lies_aligned)) return;
  const Tensor* widest =
      *std::ranges::max_element(tensors, {}, [](auto* x) { return size_of(x->dtype); });
  const std::byte* start = tensors.front()->data;
  const size_t lead = widest->data - start;
  const size_t padding = align_up(lead, size_of(widest->dtype)) - lead;
  const std::shared_ptr<std::byte> copy = allocate_zeroed(padding + size);
  std::memcpy(copy.get() + padding, start, size);
  for (Tensor* tensor : tensors) {
    tensor->data = copy.get() + padding + (tensor->data - start);
    tensor->owner = copy;
    if (!lies_aligned(tensor)) *tensor = tensor->clone();
  }
}

void align_tensors(std::vector<Tensor*> tensors) {
  std::ranges::sort(tensors, {}, start_of);
  for (auto first = tensors.begin(); first != tensors.end();) {
    auto last = first;
    uintptr_t end = 0;
    do {
      end = std::max<uintptr_t>(end, start_of(*last) + (*last)->span_bytes());
    } while (++last != tensors.end() && start_of(*last) < end);
    align_together({first, last}, end - start_of(*first));
    first = last;
  }
}

// Nothing if only their shapes were saved.
std::optional<std::vector<Value>> sample_inputs_in(const Bytes& bytes,
                                                   const ExportedGraph& exported) {
  const TorchPickle pickle(bytes);
  if (std::holds_alternative<None>(pickle.root().content)) return std::nullopt;
  std::vector<Value> inputs = leaves_of(pickle.root());
  const size_t wanted = exported.user_inputs().size();
  require(inputs.size() == wanted, "it holds {}, but the graph takes {}",
          counted(inputs.size(), "value"), wanted);
  std::vector<Tensor*> tensors;
  for (Value& input : inputs) {
    auto* tensor = std::get_if<Tensor>(&input);
    if (tensor == nullptr) continue;
    if (!tensor->has_data()) return std::nullopt;
    tensors.push_back(tensor);
  }
  align_tensors(std::move(tensors));
  return inputs;
}

}  // namespace

Model model_with_weights(ExportedGraph exported, const TensorsByName& weights) {
  Model model{.exported = std::move(exported)};
  std::vector<Tensor*> kept;
  const Graph& graph = model.exported.graph;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const std::string& target = model.exported.input_roles[i].target;
    if (target.empty()) continue;
    const auto found = weights.find(target);
    if (const auto inner = weights.lower_bound(target + ".");
        found == weights.end() && inner != weights.end() &&
        inner->first.starts_with(target + ".")) {
      throw Error(
          format("the weight {} is a tensor subclass, and the graph leaves its code to run time",
                 target),
          "Call torchao.utils.unwrap_tensor_subclass(model) before the export, and "
          "run_decompositions() after it");
    }
    require(found != weights.end(), "it has no data for the weight {}", target);
    const Tensor& weight = found->second;
    if (!weight.has_data()) {
      throw Error(format("it has no data for the weight {}, which was on the meta device or a fake "
                         "tensor when it was saved",
                         target),
                  "Load the model's real weights onto the CPU, and export it again");
    }
    const auto* input = graph.inputs[i].get_if<ValueName>();
    const TensorType* type = input != nullptr ? graph.type_of(input->name) : nullptr;
    require(type != nullptr, "damaged: its graph has no type for the weight {}", target);
    if (type->dtype != weight.dtype || !type->admits(weight.sizes)) {
      fail("the weight {} is {}, but its graph expects {}", target, type_string(weight),
           to_string(*type));
    }
    const auto [entry, is_new] = model.weights.emplace(target, weight);
    if (is_new) kept.push_back(&entry->second);
  }
  align_tensors(std::move(kept));
  return model;
}

SampleInputs read_sample_inputs(const Bytes& pickle, const ExportedGraph& exported) {
  if (pickle.empty()) return {};
  try {
    return {sample_inputs_in(pickle, exported)};
  } catch (const Error& error) {
    return {std::nullopt, error.cause()};
  }
}

}  // namespace etlens
