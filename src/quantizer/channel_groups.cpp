#include <cmath>
#include <numeric>

#include <etlens/ops/views.h>
#include <etlens/quantizer/channel_groups.h>

namespace etlens::quantizer {
namespace {

bool is_sum(const ir::Op& op) { return op.is("aten::add.out") || op.is("aten::sub.out"); }

int64_t count_before(const ir::Type& type, size_t dim) {
  return std::accumulate(type.bounds.begin(), type.bounds.begin() + dim, int64_t{1},
                         std::multiplies());
}

std::optional<size_t> dim_after_mean(const ir::Function& function, const ir::Op& op, size_t dim) {
  const std::optional<Dims> reduced = op.arguments[1].integers();
  if (!reduced || reduced->empty()) return std::nullopt;
  size_t after = dim;
  for (const int64_t each : *reduced) {
    const size_t wrapped = wrap_dim(each, function.type(op.operand(0)).rank());
    if (wrapped == dim) return std::nullopt;
    if (wrapped < dim && function.known_number(op.arguments[2]) == 0) --after;
  }
  return after;
}

// If positive factors along `dim` of the call's tensors come out as the same factors in its result,
// that dimension of the result.
std::optional<size_t> dim_after(const ir::Function& function, const ir::Op& op, size_t dim) {
  const ir::Type& input = function.type(op.operand(0));
  const ir::Type& result = function.type(op.result());
  const auto same_if = [&](bool holds) { return holds ? std::optional(dim) : std::nullopt; };
  const auto is_zero = [&](size_t position) {
    return function.known_number(op.arguments[position]) == 0;
  };
  const std::string_view name = OpName(op.op->name).base;
  if (name == "relu" || name == "leaky_relu") return dim;
  if (is_sum(op))
    return same_if(function.tensor_type(op.arguments[1]) != nullptr &&
                   function.type(op.operand(1)).rank() == input.rank());
  if (name == "max_pool2d_with_indices" || name == "avg_pool2d" || name == "_adaptive_avg_pool2d" ||
      name.starts_with("upsample_")) {
    return same_if(dim + 2 < input.rank());
  }
  if (name == "constant_pad_nd") {
    const auto* amounts = op.arguments[1].get_if<ir::Argument::List>();
    return same_if(is_zero(2) && dim + amounts->size() / 2 < input.rank());
  }
  if (op.is("aten::mean.out")) return dim_after_mean(function, op, dim);
  for (size_t after = 0; after < result.rank(); ++after) {
    const bool is_moved_here =
        op.op->traits.is(Family::Permute)
            ? wrap_dim(op.arguments[1].integers().value()[after], input.rank()) == dim
            : op.is(ir::kReshape) && result.sizes[after] == input.sizes[dim] &&
                  count_before(result, after) == count_before(input, dim);
    if (is_moved_here) return after;
  }
  return std::nullopt;
}

// Follows a layer's input in both directions, up to the layers that make it and that read it.
class GroupSearch {
 public:
  GroupSearch(const ir::Module& module, const std::map<Place, const Layer*>& layers, size_t method,
              int64_t channels)
      : function_(module.methods[method]), layers_(layers), method_(method), group{channels} {}

  // False if the factors would reach anything that cannot undo them.
  bool include(ir::Id id, size_t dim) {
    const auto [entry, is_new] = dims_.try_emplace(id, dim);
    if (!is_new) return entry->second == dim;
    ir::Op* producer = function_.producer(id);
    return function_.type(id).sizes[dim] == group.channels && producer != nullptr &&
           producer->result() == id && include_producer(*producer, dim) &&
           std::ranges::all_of(function_[id].users,
                               [&](ir::Op* user) { return include_user(*user, id, dim); });
  }

 private:
  const Layer* layer_of(const ir::Op& op, ir::Id id, size_t dim) const {
    const auto found = layers_.find({method_, op.result()});
    const bool fits =
        found != layers_.end() && found->second->channel_dim(function_.type(id).rank()) == dim;
    return fits ? found->second : nullptr;
  }

  bool include_producer(ir::Op& op, size_t dim) {
    if (const Layer* layer = layer_of(op, op.result(), dim)) {
      group.producers.push_back(layer);
      return true;
    }
    const ir::Type* input = op.arguments.empty() ? nullptr : function_.tensor_type(op.arguments[0]);
    for (size_t before = 0; input != nullptr && before < input->rank(); ++before) {
      if (dim_after(function_, op, before) == dim) return include_operands(op, before);
    }
    return false;
  }

  bool include_operands(ir::Op& op, size_t dim) {
    group.passed.push_back(&op);
    for (size_t i = 0; i < (is_sum(op) ? 2 : 1); ++i) {
      if (is_sum(op)) group.summands.push_back({{method_, op.result()}, op.operand(i), dim});
      if (!include(op.operand(i), dim)) return false;
    }
    return true;
  }

  bool include_user(const ir::Op& op, ir::Id id, size_t dim) {
    if (op.op == nullptr || op.results.empty()) return false;
    if (op.is("aten::sym_size.int")) return true;
    if (op.arguments[0] != id && !is_sum(op)) return false;
    if (const Layer* layer = layer_of(op, id, dim)) {
      group.consumers.push_back(layer);
      return true;
    }
    const bool has_that_dim = dim < function_.type(op.operand(0)).rank();
    const std::optional<size_t> after = has_that_dim ? dim_after(function_, op, dim) : std::nullopt;
    return after && include(op.result(), *after);
  }

  const ir::Function& function_;
  const std::map<Place, const Layer*>& layers_;
  size_t method_;
  std::map<ir::Id, size_t> dims_;

 public:
  ChannelGroup group;
};

ir::Op* norm_before(const ir::Module& module, const ChannelGroup& group) {
  const std::vector<Place>& calls = group.consumers[0]->calls;
  const ir::Function& function = module.methods[calls[0].method];
  const ir::Id input = call_at(module, calls[0]).operand(0);
  ir::Op* op = function.producer(input);
  const auto reads_numbers = [](const ir::Op* user) { return !user->is("aten::sym_size.int"); };
  if (op == nullptr || calls.size() > 1 || op->result() != input ||
      std::ranges::count_if(function[input].users, reads_numbers) != std::ssize(group.consumers)) {
    return nullptr;
  }
  const auto is_vector = [&](size_t position) {
    const Tensor* numbers = function.constant(op->arguments[position]);
    return numbers != nullptr && numbers->dtype == DType::Float32 &&
           numbers->sizes == Dims{group.channels};
  };
  if (op->is("aten::mul.out")) return is_vector(0) || is_vector(1) ? op : nullptr;
  return op->is("aten::native_layer_norm.out") && is_vector(2) &&
                 (op->arguments[3].is_none() || is_vector(3))
             ? op
             : nullptr;
}

}  // namespace

std::vector<ChannelGroup> find_channel_groups(const ir::Module& module,
                                              std::span<const Layer> layers) {
  // A weight that two layers rescaled in different ways would be stored twice.
  const auto is_rescalable = [](const Layer& layer) {
    return layer.has_input_rows() && !layer.shares_levels(Scheme::Int8);
  };
  std::map<Place, const Layer*> rescalable;
  for (const Layer& layer : layers) {
    if (is_rescalable(layer) && layer.calls.size() == 1) rescalable[layer.calls[0]] = &layer;
  }
  std::vector<ChannelGroup> groups;
  std::set<const Layer*> placed;
  for (const Layer& layer : layers) {
    if (!is_rescalable(layer) || std::ranges::none_of(layer.schemes, is_integer) ||
        placed.contains(&layer)) {
      continue;
    }
    const Place call = layer.calls[0];
    const ir::Id input = call_at(module, call).operand(0);
    const int64_t channels = layer.weight.sizes[1] * layer.groups;
    GroupSearch search(module, rescalable, call.method, channels);
    if (search.include(input, layer.channel_dim(module.methods[call.method].type(input).rank()))) {
      groups.push_back(std::move(search.group));
    } else if (layer.kind == Layer::Kind::Linear) {
      groups.push_back({channels});
      for (const Layer& other : layers) {
        if (is_rescalable(other) && have_same_inputs(module, layer, other))
          groups.back().consumers.push_back(&other);
      }
      groups.back().norm = norm_before(module, groups.back());
    } else {
      continue;  // A multiplication of a whole image costs too much beside a convolution in int8.
    }
    placed.insert(groups.back().consumers.begin(), groups.back().consumers.end());
  }
  return groups;
}

}  // namespace etlens::quantizer
