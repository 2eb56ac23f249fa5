#include <numeric>

#include <etlens/compiler/llm/positions.h>

namespace etlens::compiler::llm {
namespace {

// The runner gives all positions to an input that has room for several, and else only the first.
bool are_runner_inputs(std::span<const ir::Type> inputs) {
  const auto holds_integers = [](const ir::Type& type, size_t rank) {
    return type.is_tensor() && type.dtype == DType::Int64 && type.rank() == rank;
  };
  if (inputs.empty() || inputs.size() > 2 || !holds_integers(inputs[0], 2) ||
      inputs[0].sizes[0] != 1) {
    return false;
  }
  return inputs.size() == 1 ||
         (holds_integers(inputs[1], 1) &&
          (inputs[1].sizes[0] == 1 || inputs[1].sizes[0] == inputs[0].sizes[1]));
}

}  // namespace

Positions::Positions(const ir::Function& function) : function_(function) {
  std::vector<ir::Id> inputs;
  std::vector<ir::Type> types;
  for (const ir::Argument& input : function.inputs) {
    const ir::Id* id = input.get_if<ir::Id>();
    if (id != nullptr && function[*id].role.kind != PortRole::Kind::User) continue;
    types.push_back(id != nullptr ? function.type(*id) : ir::Type{.number = 0});
    if (id != nullptr) inputs.push_back(*id);
  }
  if (!are_runner_inputs(types)) {
    const auto text_of = [](const ir::Type& type) {
      return type.is_tensor() ? ir::to_string(type) : "a literal";
    };
    throw Error(format("--llm needs the inputs tokens: i64[1, n] and then positions: i64[n] or "
                       "i64[1], but {} takes {}",
                       function.name, types.empty() ? "none" : join(types, " and ", text_of)),
                "Export it through transformers' TorchExportableModuleForDecoderOnlyLM, with a "
                "batch of 1");
  }
  tokens_ = inputs[0];
  if (inputs.size() > 1) decided_.insert(positions_.emplace(inputs[1]));
  for (const ir::Op& op : function.body().ops) {
    const bool counts_tokens = op.is("aten::sym_size.int") && op.arguments[0] == tokens_;
    if (counts_tokens || (op.is_pure() && decides(op.arguments)))
      decided_.insert(op.results.begin(), op.results.end());
  }
}

bool Positions::decides(const ir::Argument& argument) const {
  bool all = true;
  argument.for_each_id([&](ir::Id id) { all &= decided_.contains(id) || function_.is_known(id); });
  return all;
}

Value Positions::evaluate(ir::Id id, Step step, std::map<ir::Id, Value>& known) const {
  if (function_.is_known(id)) return function_.stand_in(id);
  if (id == tokens_) return Tensor::zeros(DType::Int64, {1, step.count});
  if (id == positions_) {
    Tensor given =
        Tensor::zeros(DType::Int64, {std::min(function_.type(id).bounds[0], step.count)});
    std::iota(reinterpret_cast<int64_t*>(given.data),
              reinterpret_cast<int64_t*>(given.data) + given.numel(), step.start);
    return given;
  }
  if (!known.contains(id)) {
    const ir::Op& op = *function_[id].producer;
    std::vector<ResultRequest> requests;
    requests.reserve(op.results.size());
    for (const ir::Id result : op.results) requests.push_back({function_.type(result).dtype});
    const std::vector<Value> results = function_.evaluate(
        *op.op, op.operands([&](ir::Id each) { return evaluate(each, step, known); }), requests);
    for (size_t i = 0; i < op.results.size(); ++i) known[op.results[i]] = results.at(i);
  }
  return known.at(id);
}

Value Positions::value_at(const ir::Argument& argument, Step step) const {
  std::map<ir::Id, Value> known;
  return ir::to_value(argument, [&](ir::Id id) { return evaluate(id, step, known); });
}

Tensor Positions::tensor_at(const ir::Argument& argument, Step step) const {
  const std::optional<Tensor> tensor = as_tensor(value_at(argument, step));
  require(tensor.has_value(), "a number was expected");
  return *tensor;
}

std::vector<Step> Positions::steps_in(int64_t context, int64_t most_positions) const {
  constexpr int64_t kLongest = 256;  // A mask has a row of the whole context for each token.
  const int64_t length = std::min({most_count(), kLongest, context});
  const int64_t stride = length * std::max<int64_t>(context / most_positions, 1);
  std::vector<Step> steps;
  for (int64_t start = 0; start < context - length; start += stride)
    steps.push_back({start, length});
  steps.push_back({context - length, length});
  for (const Step long_step : std::vector(steps)) {
    steps.push_back({long_step.start, 1});
    if (long_step.start > 0 && length > 1) steps.push_back({long_step.start - 1, 2});
  }
  steps.push_back({context - 1, 1});
  return steps;
}

}  // namespace etlens::compiler::llm
