#include <etlens/formats/saved_model.h>

namespace etlens {
namespace {

// A zip keeps its entries at any alignment, unless its writer took care.
Tensor aligned_tensor(const Tensor& tensor) {
  const bool is_aligned = reinterpret_cast<uintptr_t>(tensor.data) % size_of(tensor.dtype) == 0;
  return is_aligned ? tensor : tensor.clone();
}

}  // namespace

Model model_with_weights(ExportedGraph exported, const TensorsByName& weights) {
  Model model{.exported = std::move(exported)};
  const Graph& graph = model.exported.graph;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const std::string& target = model.exported.input_roles[i].target;
    if (target.empty()) continue;
    const auto found = weights.find(target);
    require(found != weights.end() && found->second.has_data(), "it has no data for the weight {}",
            target);
    const Tensor& weight = found->second;
    const auto* input = graph.inputs[i].get_if<ValueName>();
    const TensorType* type = input != nullptr ? graph.type_of(input->name) : nullptr;
    require(type != nullptr, "damaged: its graph has no type for the weight {}", target);
    if (type->dtype != weight.dtype || !type->admits(weight.sizes)) {
      fail("the weight {} is {}, but its graph expects {}", target, type_string(weight),
           to_string(*type));
    }
    model.weights.emplace(target, aligned_tensor(weight));
  }
  return model;
}

std::optional<std::vector<Value>> read_sample_inputs(const Bytes& pickle,
                                                     const ExportedGraph& exported) {
  const auto user_inputs =
      std::count_if(exported.input_roles.begin(), exported.input_roles.end(),
                    [](const PortRole& role) { return role.kind == PortRole::Kind::User; });
  try {
    std::vector<Value> inputs = leaves_of(TorchPickle(pickle).root());
    if (std::ssize(inputs) != user_inputs) return std::nullopt;
    for (Value& input : inputs) {
      auto* tensor = std::get_if<Tensor>(&input);
      if (tensor == nullptr) continue;
      if (!tensor->has_data()) return std::nullopt;
      *tensor = aligned_tensor(*tensor);
    }
    return inputs;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace etlens
