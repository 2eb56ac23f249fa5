#include <set>

#include <etlens/analysis/compare/causes/stored_constants.h>
#include <etlens/analysis/compare/replay/opened_call.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/values/tolerance.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/delegates/registry.h>
#include <etlens/ops/views.h>
#include <etlens/program/binding.h>
#include <etlens/program/operands.h>

namespace etlens::comparing {
namespace {

using Role = StoredConstant::Role;

}  // namespace

StoredConstants::StoredConstants(const Build& build, const Method& method, const MethodGraph& graph)
    : method_(method), graph_(graph), named_data_(all_named_data(build)) {
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const auto* call = std::get_if<DelegateCall>(&method.instructions[index]);
    try {
      if (call != nullptr) index_layers(*call, index);
    } catch (const Error& error) {
      notes_.push_back(format("The weights inside {} were not held against the record's: {}.",
                              method.delegates[call->delegate].backend, error.cause()));
    }
  }
}

void StoredConstants::index_layers(const DelegateCall& call, int32_t instruction) {
  const Delegate& delegate = method_.delegates[call.delegate];
  const DelegateFormat& backend = format_of(delegate.backend);
  if (!backend.has_layers()) fail_unsupported("etlens cannot read its blobs");
  const std::shared_ptr<const Payload> payload = backend.read(delegate);
  const std::vector<LinkedLayer> linked = link_layers(*payload, &graph_, instruction);
  for (size_t i = 0; i < linked.size(); ++i) {
    if (linked[i].nodes.empty() || linked[i].is_inserted) continue;
    const Node& node = *linked[i].nodes.front().node;
    // A batch norm that is a layer of its own stores folded constants, not its operands.
    if (!backend.may_become(node, *payload->layers[i].kind) || is_batch_norm(node)) continue;
    StoredLayer found{payload, &call, i};
    for (const PlacedNode& placed : std::span(linked[i].nodes).subspan(1)) {
      if (is_batch_norm(*placed.node)) found.norm = placed.node;
    }
    layers_.emplace(std::pair(node.origin.debug_handle, std::string_view(node.op)), found);
  }
}

// A node that was decomposed after the record was taken has a run of instructions of one handle.
std::vector<int32_t> StoredConstants::kernels_of(const NodeSite& site) const {
  if (site.kind == NodeSite::Kind::Unrelated) return {};
  std::vector<int32_t> kernels = site.instructions();
  const auto& mapped = graph_.debug_map().instructions;
  const auto last = mapped.find(site.instruction);
  if (site.kind != NodeSite::Kind::LastPart || last == mapped.end()) return kernels;
  for (auto part = std::make_reverse_iterator(last);
       part != mapped.rend() && part->second.handles == last->second.handles; ++part) {
    kernels.push_back(part->first);
  }
  return kernels;
}

std::optional<StoredConstant> StoredConstants::constant_at(ValueId id) const {
  const TensorSpec* spec = method_.tensor(id);
  if (spec == nullptr || !spec->has_contents()) return std::nullopt;
  require(!spec->is_external || named_data_.entries.contains(spec->name),
          "they are in a .ptd that was not given");
  return StoredConstant{spec->is_constant() ? Role::Operand : Role::State,
                        contents_of(*spec, named_data_)};
}

void StoredConstants::add_kernel_constants(const NodeSite& site,
                                           std::vector<StoredConstant>& constants) const {
  std::set<ValueId> seen;
  for (const int32_t index : kernels_of(site)) {
    if (index < 0 || index >= std::ssize(method_.instructions)) continue;
    const auto* call = std::get_if<KernelCall>(&method_.instructions[index]);
    if (call == nullptr) continue;
    for (const ValueId id : with_lists_opened(method_, operands_of(method_, *call).inputs)) {
      std::optional<StoredConstant> constant = constant_at(id);
      if (!constant || !seen.insert(id).second) continue;
      constant->may_be_permuted = site.kind == NodeSite::Kind::LastPart;
      constants.push_back(std::move(*constant));
    }
  }
}

void StoredConstants::add_layer_constants(const StoredLayer& found, const Node& node,
                                          std::vector<StoredConstant>& constants) const {
  const PayloadLayer& layer = found.payload->layers[found.index];
  const auto as_in_graph = [&](const Tensor& filter) {
    return OpName(node.op).base.ends_with("mm") ? transposed(filter, 0, 1) : filter;
  };
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    if (!layer.inputs[i]) continue;
    if (!found.payload->values[*layer.inputs[i]].constant) {
      const auto& inputs = found.payload->inputs;
      const size_t position = std::ranges::find(inputs, layer.inputs[i]) - inputs.begin();
      const bool is_argument = position < std::min(inputs.size(), found.call->args.size());
      auto passed = is_argument ? constant_at(found.call->args[position]) : std::nullopt;
      if (passed) constants.emplace_back(std::move(*passed)).may_be_permuted = true;
      continue;
    }
    const LayerConstant stored = found.payload->constant_of(found.index, i, named_data_);
    const double roundings = stored.precision == DType::Float32 ? kExportedWeightEpsilons : 1;
    StoredConstant& constant = constants.emplace_back(
        StoredConstant{.rounding = roundings * epsilon_of(stored.precision), .step = stored.step});
    constant.is_inferred = found.payload->delegate_format.facts.lacks_debug_handles;
    if (!layer.kind->has_filter() || i == 0 || constant.is_inferred) {
      constant.tensor = stored.real;
      constant.may_be_permuted = true;
      continue;
    }
    constant.role = i == 1 ? Role::Filter : Role::Bias;
    constant.tensor = i == 1 ? as_in_graph(stored.real) : stored.real;
    constant.norm = found.norm;
    if (stored.channels && found.norm != nullptr) constant.channels = as_in_graph(*stored.channels);
  }
}

std::vector<StoredConstant> StoredConstants::read_by(const Node& node, const NodeSite& site) const {
  std::vector<StoredConstant> constants;
  add_kernel_constants(site, constants);
  const auto [first, end] = layers_.equal_range({node.origin.debug_handle, node.op});
  for (auto entry = first; entry != end; ++entry) {
    add_layer_constants(entry->second, node, constants);
  }
  return constants;
}

}  // namespace etlens::comparing
