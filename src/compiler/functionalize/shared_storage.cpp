// An export lists a buffer that is a view of another as an input of its own. Only their addresses
// show that a write to one changes the other.
#include <algorithm>

#include <etlens/compiler/functionalize/functionalize.h>
#include <etlens/compiler/functionalize/graph_writer.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/error.h>

namespace etlens::compiler::functional {
namespace {

const Tensor& weight_at(const Model& model, size_t input) {
  return model.weights.at(model.exported.input_roles[input].target);
}

std::byte* end_of(const Tensor& tensor) { return tensor.data + tensor.span_bytes(); }

class StorageMerger {
 public:
  explicit StorageMerger(Model& model)
      : model_(model),
        graph_(model.exported.graph),
        writer_(graph_),
        is_merged_(graph_.inputs.size()) {}

  void run(const std::vector<std::vector<size_t>>& groups) && {
    std::vector<Node> nodes = writer_.take_nodes();
    for (const std::vector<size_t>& group : groups) merge(group);
    std::ranges::move(nodes, std::back_inserter(graph_.nodes));
    write_back_outputs();
    for (size_t i = is_merged_.size(); i-- > 0;) {
      if (!is_merged_[i]) continue;
      graph_.inputs.erase(graph_.inputs.begin() + static_cast<ptrdiff_t>(i));
      roles().erase(roles().begin() + static_cast<ptrdiff_t>(i));
    }
  }

 private:
  std::vector<PortRole>& roles() { return model_.exported.input_roles; }

  // A member that is the whole storage keeps its place. Otherwise a new buffer is.
  std::string base_of(const std::vector<size_t>& group, const Tensor& storage) {
    for (const size_t input : group) {
      const Tensor& weight = weight_at(model_, input);
      if (!weight.is_contiguous() || weight.numel() != storage.numel()) continue;
      is_merged_[input] = false;
      return name_in(graph_.inputs[input]);
    }
    const std::string target = roles()[group[0]].target + "_storage";
    std::string name = writer_.claim("storage");
    graph_.inputs.push_back(use_of(name));
    graph_.tensor_types[name] = static_type(storage.dtype, storage.sizes);
    roles().push_back({PortRole::Kind::Buffer, target});
    model_.weights[target] = storage;
    return name;
  }

  void merge(const std::vector<size_t>& group) {
    Tensor storage = weight_at(model_, group[0]);
    std::byte* end = storage.data;
    for (const size_t input : group) {
      end = std::max(end, end_of(weight_at(model_, input)));
      is_merged_[input] = true;
      names_[roles()[input].target] = name_in(graph_.inputs[input]);
    }
    const auto width = static_cast<int64_t>(size_of(storage.dtype));
    storage.sizes = {(end - storage.data) / width};
    storage.strides = {1};
    const std::string flat =
        writer_.add("aten.view.default",
                    {{"self", use_of(base_of(group, storage))}, {"size", integer_list({-1})}},
                    static_type(storage.dtype, storage.sizes), {});
    for (const size_t input : group) {
      const Tensor& weight = weight_at(model_, input);
      if (is_merged_[input]) add_view(input, flat, (weight.data - storage.data) / width);
    }
  }

  // Defines the input's own name as a view of `flat`.
  void add_view(size_t input, const std::string& flat, int64_t offset) {
    const Tensor& weight = weight_at(model_, input);
    const std::string span = writer_.add("aten.narrow.default",
                                         {{"self", use_of(flat)},
                                          {"dim", {int64_t{0}}},
                                          {"start", {offset}},
                                          {"length", {length_of(weight)}}},
                                         static_type(weight.dtype, {length_of(weight)}), {});
    Node view{.name = name_in(graph_.inputs[input]),
              .op = weight.is_contiguous() ? "aten.view.default" : "aten.as_strided.default",
              .inputs = {{"self", use_of(span)}, {"size", integer_list(weight.sizes)}},
              .outputs = {graph_.inputs[input]}};
    if (!weight.is_contiguous()) view.inputs.push_back({"stride", integer_list(weight.strides)});
    graph_.nodes.push_back(std::move(view));
  }

  static int64_t length_of(const Tensor& weight) {
    return static_cast<int64_t>(weight.span_bytes() / size_of(weight.dtype));
  }

  // A graph that is already functional gives new values as outputs. They become writes again.
  void write_back_outputs() {
    std::vector<PortRole>& output_roles = model_.exported.output_roles;
    for (size_t i = 0; i < output_roles.size();) {
      const auto name = names_.find(output_roles[i].target);
      if (output_roles[i].kind != PortRole::Kind::BufferMutation || name == names_.end()) {
        ++i;
        continue;
      }
      writer_.add("aten.copy_.default",
                  {{"self", use_of(name->second)}, {"src", graph_.outputs[i]}},
                  TensorType(writer_.type_of(name->second)), {});
      graph_.outputs.erase(graph_.outputs.begin() + static_cast<ptrdiff_t>(i));
      output_roles.erase(output_roles.begin() + static_cast<ptrdiff_t>(i));
    }
  }

  Model& model_;
  Graph& graph_;
  GraphWriter writer_;
  std::vector<bool> is_merged_;               // For each input: whether it becomes a view.
  std::map<std::string, std::string> names_;  // Of the members of all groups, by their targets.
};

// The inputs of the graph whose weights lie in overlapping bytes, in groups of two or more.
std::vector<std::vector<size_t>> overlapping_weights(const Model& model) {
  std::vector<size_t> inputs;
  for (size_t i = 0; i < model.exported.input_roles.size(); ++i) {
    const PortRole& role = model.exported.input_roles[i];
    const auto weight = model.weights.find(role.target);
    if (role.kind != PortRole::Kind::User && weight != model.weights.end() &&
        weight->second.data != nullptr && weight->second.numel() > 0) {
      inputs.push_back(i);
    }
  }
  std::ranges::stable_sort(inputs, {}, [&](size_t i) { return weight_at(model, i).data; });
  std::vector<std::vector<size_t>> groups;
  std::byte* end = nullptr;
  for (const size_t input : inputs) {
    const Tensor& weight = weight_at(model, input);
    if (groups.empty() || !std::less()(weight.data, end)) groups.emplace_back();
    groups.back().push_back(input);
    end = std::max(end, end_of(weight), std::less());
  }
  std::erase_if(groups, [](const auto& group) { return group.size() < 2; });
  // By their place in the graph, since addresses differ from run to run.
  std::ranges::sort(groups);
  return groups;
}

}  // namespace

void merge_aliased_buffers(Model& model) {
  std::vector<std::vector<size_t>> groups = overlapping_weights(model);
  std::erase_if(groups, [&](const std::vector<size_t>& group) {
    const auto is_parameter = [&](size_t i) {
      return model.exported.input_roles[i].kind == PortRole::Kind::Parameter;
    };
    const auto has_other_dtype = [&](size_t i) {
      return weight_at(model, i).dtype != weight_at(model, group[0]).dtype;
    };
    return std::ranges::all_of(group, is_parameter) || std::ranges::any_of(group, has_other_dtype);
  });
  if (!groups.empty()) StorageMerger(model).run(groups);
}

void refuse_writes_to_shared_weights(const Model& model) {
  const std::set<std::string_view> changed = model.exported.changed_buffers();
  if (changed.empty()) return;
  std::set<std::string_view> read;
  for (const Node& node : model.exported.graph.nodes) {
    for (const std::string_view name : operand_names(node)) read.insert(name);
  }
  for (std::vector<size_t> group : overlapping_weights(model)) {
    const auto target = [&](size_t i) { return model.exported.input_roles[i].target; };
    const auto is_changed = [&](size_t i) { return changed.contains(target(i)); };
    std::erase_if(group, [&](size_t i) {
      return !is_changed(i) && !read.contains(name_in(model.exported.graph.inputs[i]));
    });
    if (group.size() < 2 || std::ranges::none_of(group, is_changed)) continue;
    throw Error(format("it changes one of the weights {}, which share their storage",
                       join(group, ", ", target)),
                "Register one buffer, and take the views of it in forward");
  }
}

}  // namespace etlens::compiler::functional
