#include <algorithm>

#include <etlens/compiler/passes/passes.h>
#include <etlens/compiler/passes/rewriter.h>
#include <etlens/core/name_map.h>
#include <etlens/ops/views.h>

namespace etlens::compiler {
namespace {

// By how much a node's results may outweigh its operands.
constexpr uint64_t kGrowthPerNode = 1 << 20;

// By how much all computed results together may outweigh the weights.
constexpr uint64_t kGrowthPerModel = 32 << 20;

// A weight of up to this size may be stored in a wider dtype.
constexpr uint64_t kSmallWeightBytes = 256;

// The values that are wider copies of a narrow weight, such as int8 or float16, and that the
// program would have to store. Computing them at run time keeps the file as small as the export.
NameSet widened_weights(const Graph& graph, const Rewriter& rewriter) {
  NameMap<size_t> stored_widths;  // Of each value that only constants decide; zero if it is small.
  const auto stored_width = [&](const std::string& name) -> std::optional<size_t> {
    if (const Tensor* weight = rewriter.constant({ValueName{name}})) {
      const bool counts = weight->nbytes() > kSmallWeightBytes && weight->dtype != DType::Bool;
      return counts ? size_of(weight->dtype) : 0;
    }
    return stored_widths.contains(name) ? std::optional(stored_widths[name]) : std::nullopt;
  };
  NameSet needed;
  const auto need = [&](const std::string& name) {
    const TensorType* type = graph.type_of(name);
    const size_t width = stored_widths.contains(name) ? stored_widths[name] : 0;
    if (type != nullptr && width > 0 && size_of(type->dtype) > width) needed.insert(name);
  };
  std::vector<const Node*> constant_nodes;
  graph.for_each_node([&](const Node& node, const Graph&) {
    std::optional<size_t> width = node.bodies().empty() ? std::optional<size_t>(0) : std::nullopt;
    for_each_operand(node, [&](const std::string& name) {
      const std::optional<size_t> own = stored_width(name);
      if (!own) width.reset();
      if (own && width && *own > 0 && (*width == 0 || *own < *width)) width = own;
    });
    if (!width) return for_each_operand(node, need);
    for (const Argument& output : node.outputs) stored_widths[name_in(output)] = *width;
    constant_nodes.push_back(&node);
  });
  for (const Argument& output : graph.outputs) for_each_name(output, need);
  for (auto node = constant_nodes.rbegin(); node != constant_nodes.rend(); ++node) {
    const auto is_needed = [&](const Argument& output) { return needed.contains(name_in(output)); };
    if (std::ranges::any_of((*node)->outputs, is_needed)) for_each_operand(**node, need);
  }
  return needed;
}

class ConstantFolder {
 public:
  explicit ConstantFolder(Model& model)
      : rewriter_(model), widened_(widened_weights(model.exported.graph, rewriter_)) {
    for (const auto& weight : model.weights) budget_ += weight.second.nbytes();
  }

  void run() {
    rewriter_.run([&](Node& node) {
      return try_to_fold(node) ? Rewriter::Verdict::Drop : Rewriter::Verdict::Keep;
    });
    // What is still held is what the remaining nodes read.
    for (const std::string& name : order_) {
      const auto found = held_.find(name);
      if (found == held_.end()) continue;
      const Held& held = found->second;
      rewriter_.replace({ValueName{name}},
                        rewriter_.new_constant(name, held.tensor, held.weight_path));
    }
    if (!held_.empty()) rewriter_.run([](Node&) { return Rewriter::Verdict::Keep; });
  }

 private:
  struct Held {
    Tensor tensor;
    size_t reads_left = 0;
    uint64_t cost = 0;  // Zero for a view.
    std::string weight_path;
  };

  const Tensor* known(const std::string& name) const {
    const auto found = held_.find(name);
    return found != held_.end() ? &found->second.tensor : rewriter_.constant({ValueName{name}});
  }

  // Nothing unless every operand is known.
  std::optional<uint64_t> operand_bytes(const Node& node) const {
    uint64_t bytes = 0;
    bool are_known = true;
    for_each_operand(node, [&](const std::string& name) {
      const Tensor* tensor = known(name);
      are_known = are_known && tensor != nullptr;
      if (tensor != nullptr) bytes += tensor->nbytes();
    });
    return are_known ? std::optional(bytes) : std::nullopt;
  }

  // That of the largest operand that comes from a weight.
  std::string main_weight_path(const Node& node) const {
    std::string main_path;
    size_t most_bytes = 0;
    for_each_operand(node, [&](const std::string& name) {
      const auto found = held_.find(name);
      std::string path = found != held_.end() ? found->second.weight_path
                                              : rewriter_.weight_path({ValueName{name}});
      if (path.empty() || known(name)->nbytes() <= most_bytes) return;
      main_path = std::move(path);
      most_bytes = known(name)->nbytes();
    });
    return main_path;
  }

  // Nothing unless every result is a tensor of a static shape.
  std::optional<uint64_t> result_bytes(const Node& node) const {
    uint64_t bytes = 0;
    for (const Argument& output : node.outputs) {
      const auto sizes = rewriter_.static_sizes(output);
      if (!sizes) return std::nullopt;
      bytes += element_count(*sizes) * size_of(rewriter_.type(output)->dtype);
    }
    return bytes;
  }

  // The result at its operand's memory, so that a transposed weight costs nothing until written.
  std::optional<Tensor> as_view(const Node& node, const Operator& op,
                                const std::vector<Operand>& operands) const {
    const Tensor* source = operands.empty() ? nullptr : std::get_if<Tensor>(operands.data());
    if (source == nullptr || node.outputs.size() != 1 ||
        source->dtype != rewriter_.type(node.outputs[0])->dtype) {
      return std::nullopt;
    }
    if (op.view != nullptr) return evaluate_view(op, operands);
    if (node.op != "aten.view_copy.default") return std::nullopt;
    return reshaped(*source, largest_sizes(*rewriter_.type(node.outputs[0])));
  }

  std::vector<Value> computed(const Node& node, const Operator& op,
                              const std::vector<Operand>& operands) {
    Evaluation how{.kernels = Kernels::Tuned, .workspace = &workspace_};
    for (const Argument& output : node.outputs) {
      how.results.push_back({rewriter_.type(output)->dtype});
    }
    std::vector<Value> results = evaluate(op, operands, how);
    workspace_.release();
    return results;
  }

  bool try_to_fold(const Node& node) {
    const auto bytes_in = operand_bytes(node);
    const auto bytes_out = bytes_in ? result_bytes(node) : std::nullopt;
    if (!bytes_in || !bytes_out || *bytes_out > *bytes_in + kGrowthPerNode) return false;
    const Operator* op = operator_for(node.op);
    // Quantized weights are meant to stay small.
    if (op == nullptr || op->is_random || node.outputs.empty() ||
        widened_.contains(name_in(node.outputs[0])) ||
        node.op.starts_with("quantized_decomposed.dequantize")) {
      return false;
    }

    std::optional<Tensor> view;
    std::vector<Value> results;
    try {
      const std::vector<Operand> operands =
          to_operands(node, *op, [&](const std::string& name) { return Value(*known(name)); });
      view = as_view(node, *op, operands);
      if (!view && *bytes_out > budget_) return false;
      results = view ? std::vector<Value>{*view} : computed(node, *op, operands);
    } catch (const Error&) {
      return false;  // It is reported if and when the node runs.
    }
    const std::string weight_path = main_weight_path(node);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Tensor& result = std::get<Tensor>(results.at(i));
      hold(node.outputs[i], result, view ? 0 : result.nbytes(), weight_path);
    }
    for_each_operand(node, [&](const std::string& name) { note_read(name); });
    return true;
  }

  void hold(const Argument& value, const Tensor& tensor, uint64_t cost,
            const std::string& weight_path) {
    if (rewriter_.use_count(value) == 0) return;
    budget_ -= std::min(cost, budget_);
    held_[name_in(value)] = {tensor, rewriter_.use_count(value), cost, weight_path};
    order_.push_back(name_in(value));
  }

  void note_read(const std::string& name) {
    const auto found = held_.find(name);
    if (found == held_.end() || --found->second.reads_left > 0) return;
    if (found->second.tensor.owner.use_count() == 1) budget_ += found->second.cost;
    held_.erase(found);
  }

  Rewriter rewriter_;
  NameSet widened_;
  Workspace workspace_;
  NameMap<Held> held_;
  std::vector<std::string> order_;
  uint64_t budget_ = kGrowthPerModel;
};

}  // namespace

void fold_constants(Model& model) { ConstantFolder(model).run(); }

}  // namespace etlens::compiler
