#include <cmath>

#include <etlens/compiler/decompose/lowering.h>
#include <etlens/ops/operator_table.h>
#include <etlens/passes/layer_weights.h>
#include <etlens/passes/passes.h>
#include <etlens/quantizer/apply_plan.h>
#include <etlens/quantizer/matrix.h>
#include <etlens/quantizer/tied_table.h>

namespace etlens::quantizer {
namespace {

using compiler::Term;

// An int8 kernel adds up in 32 bits, in steps of the input's scale times the channel's, and then
// scales the sum in float32. The bias must fit, and the result's steps must not be too far off.
RoundedWeight fitted_to_ranges(RoundedWeight weight, const Range& input, const Range& result) {
  constexpr double kMostSteps = 0x1p29;
  bool is_copied = false;
  for (int64_t o = 0; o < weight.scales.numel(); ++o) {
    const double bias = weight.bias.empty() ? 0 : std::abs(weight.bias[o]);
    const auto least =
        static_cast<float>(std::max<double>(bias, result.scale) / input.scale / kMostSteps);
    const float shrinkage = elements_of(weight.scales)[o] / least;
    if (shrinkage >= 1) continue;
    if (!std::exchange(is_copied, true))
      weight = {weight.levels.clone(), weight.scales.clone(), weight.bias};
    elements_of(weight.scales)[o] = least;
    for (int8_t& level : row_of<int8_t>(weight.levels, o)) {
      level = static_cast<int8_t>(nearest_integer(static_cast<float>(level) * shrinkage));
    }
  }
  return weight;
}

class MethodQuantizer {
 public:
  MethodQuantizer(ir::Function& function, const Target& target)
      : function_(function), lowering_(function, OperatorTable::built_in(), &target) {}

  // Each call gets its own conversions, and all read the same constants.
  void replace_weight(const Layer& layer, Scheme scheme, const RoundedWeight& weight,
                      std::span<const ir::Id> calls) {
    const ir::ValueInfo& old =
        function_[function_[calls[0]].producer->operand(layer.weight_position)];
    const std::string module_path = old.weight_path.substr(0, old.weight_path.rfind('.') + 1);
    const Term levels =
        constant(layer.from_matrix(weight.levels), old.name + "_levels", old.weight_path);
    const Term scales =
        scheme == Scheme::Float16 ? Term() : stored_scales(layer, weight.scales, old);
    const Term bias = weight.bias.empty() || layer.weight.dtype != DType::Float32
                          ? Term()
                          : constant(ir::vector_of(weight.bias), old.name + "_bias",
                                     old.weight_path.empty() ? "" : module_path + "bias");
    for (const ir::Id call : calls) {
      ir::Op& op = *function_[call].producer;
      lowering_.insert_before(op);
      std::vector<ir::Argument> arguments = op.arguments;
      if (layer.kind == Layer::Kind::Table && scheme == Scheme::Float16) {
        const Term rows = levels.op("embedding", {term(op.operand(1))});
        function_.set_call(op, "aten::_to_copy.out", {rows.argument(), false, None()});
        continue;
      }
      arguments[layer.weight_position] =
          dequantized(layer, scheme, levels, scales).to(layer.weight.dtype).argument();
      if (!bias.is_none()) arguments[2] = bias.argument();
      if (scheme == Scheme::Int8Dynamic || (scheme == Scheme::Int4 && layer.is_product())) {
        arguments[0] =
            rounded_at_run_time(term(op.operand(0)), layer.kind == Layer::Kind::Linear).argument();
      }
      function_.set_arguments(op, std::move(arguments));
    }
  }

  void scale_columns(std::span<const ir::Id> calls, std::span<const double> factors) {
    if (std::ranges::all_of(factors, [](double factor) { return factor == 1; })) return;
    const ir::Id vector =
        function_.add_constant(ir::vector_of(factors, function_.type(calls[0]).dtype),
                               function_[calls[0]].name + "_factors");
    for (const ir::Id call : calls) {
      ir::Op& op = *function_[call].producer;
      const ir::Id product =
          function_.add_value(function_.type(call), function_[call].name + "_rescaled");
      function_.replace_uses(call, product);
      function_.insert(*std::next(op.position), "aten::mul.out", {call, vector}, {product}).origin =
          op.origin;
      ir::mark_rescaled(op);
    }
  }

  // Only this call reads the rounded value.
  void round_input(ir::Id call, ir::Id input, const Range& range) {
    ir::Op& op = *function_[call].producer;
    const ir::Id rounded =
        function_.add_value(function_.type(input), function_[input].name + "_rounded");
    insert_rounding(op, op, input, rounded, range);
    function_.replace_operand(op, input, rounded);
  }

  void round_result(ir::Id result, const Range& range) {
    const ir::Op& op = *function_[result].producer;
    const ir::Id rounded =
        function_.add_value(function_.type(result), function_[result].name + "_rounded");
    function_.replace_uses(result, rounded);
    insert_rounding(*std::next(op.position), op, result, rounded, range);
  }

  void finish() {
    lowering_.finish();
    function_.erase_removed();
    ir::infer_quantization(function_);
  }

 private:
  Term term(ir::Id id) { return {&lowering_, id}; }

  Term constant(const Tensor& tensor, std::string_view name, std::string weight_path) {
    return term(function_.add_constant(tensor, name, std::move(weight_path)));
  }

  Term stored_scales(const Layer& layer, const Tensor& scales, const ir::ValueInfo& weight) {
    Tensor stored = scales;
    if (layer.kind == Layer::Kind::Operand) {
      Dims sizes = layer.weight.sizes;
      sizes.back() = 1;
      stored = scales.reshaped(sizes);
    } else if (scales.sizes[1] == 1) {
      stored = ir::vector_of(scales.to_doubles(), DType::Float64);
    }
    return constant(stored, weight.name + "_scales",
                    weight.weight_path.empty() ? "" : weight.weight_path + "_scales");
  }

  static Term dequantized(const Layer& layer, Scheme scheme, const Term& levels,
                          const Term& scales) {
    if (scheme == Scheme::Float16) return levels;
    if (layer.kind == Layer::Kind::Operand) return levels.to(DType::Float32) * scales;
    const int least = scheme == Scheme::Int4 ? -8 : -INT8_MAX;
    const int most = scheme == Scheme::Int4 ? 7 : INT8_MAX;
    if (scales.rank() == 2) {
      return levels.op("quantized_decomposed.dequantize_per_channel_group.default",
                       {scales, Term(), least, most, DType::Int8, kGroupSize, DType::Float32});
    }
    const int axis = layer.kind == Layer::Kind::TransposedConvolution ? 1 : 0;
    return levels.op("quantized_decomposed.dequantize_per_channel.default",
                     {scales, Term(), axis, least, most, DType::Int8});
  }

  static Term rounded_at_run_time(const Term& x, bool for_each_row) {
    constexpr double kSmallestScale = 0x1p-40;
    Term::List how =
        (for_each_row ? x.op("quantized_decomposed.choose_qparams_per_token_asymmetric.default",
                             {DType::Int8})
                      : x.op("quantized_decomposed.choose_qparams.tensor",
                             {INT8_MIN, INT8_MAX, kSmallestScale, DType::Int8}))
            .items();
    how.insert(how.end(), {INT8_MIN, INT8_MAX, DType::Int8});
    if (!for_each_row) {
      return x.op("quantized_decomposed.quantize_per_tensor.tensor", how)
          .op("quantized_decomposed.dequantize_per_tensor.tensor", how);
    }
    return x.op("quantized_decomposed.quantize_per_token.default", how)
        .op("quantized_decomposed.dequantize_per_token.default",
            compiler::joined(how, {DType::Float32}));
  }

  // The two calls count as steps of `owner`.
  void insert_rounding(ir::Op& before, const ir::Op& owner, ir::Id value, ir::Id rounded,
                       const Range& range) {
    ir::Type type = function_.type(value);
    type.dtype = DType::Int8;
    const ir::Id integers = function_.add_value(std::move(type), function_[value].name + "_int8");
    std::vector<ir::Argument> arguments = {
        value, double{range.scale}, range.zero_point, INT8_MIN, INT8_MAX, DType::Int8};
    function_.insert(before, "quantized_decomposed::quantize_per_tensor.out", arguments, {integers})
        .origin = owner.origin;
    arguments[0] = integers;
    arguments.emplace_back();
    function_
        .insert(before, "quantized_decomposed::dequantize_per_tensor.out", arguments, {rounded})
        .origin = owner.origin;
  }

  ir::Function& function_;
  compiler::Lowering lowering_;
};

}  // namespace

compiler::Draft apply_plan(CalibratedModel& model, const Plan& plan, const Target& target) {
  compiler::Draft draft = model.draft().clone();
  std::deque<MethodQuantizer> methods;
  for (ir::Function& function : draft.module.methods) methods.emplace_back(function, target);
  const CalibratedModel::IntegerPart integers = model.integer_part(plan);

  for (size_t i = 0; i < plan.size(); ++i) {
    const Layer& layer = model.layers()[i];
    if (plan[i] == Scheme::Float ||
        (plan[i] == Scheme::Float16 && layer.weight.dtype == DType::Float16))
      continue;
    // Elsewhere a table is too large a part of the error to give up its finer scales.
    const std::optional<TiedHead> head =
        draft.llm ? find_tied_head(model.layers(), plan, i, model.workspace()) : std::nullopt;
    RoundedWeight weight = model.weight(head ? head->layer : i, plan[i]);
    if (head) weight.bias.clear();
    const auto call = std::ranges::find(integers.calls, layer.calls[0], &IntegerCall::call);
    if (call != integers.calls.end() && layer.is_product()) {
      weight =
          fitted_to_ranges(std::move(weight), integers.ranges.at(call->value(call->form.inputs[0])),
                           integers.ranges.at(call->value(call->form.result)));
    }
    std::map<size_t, std::vector<ir::Id>> calls;
    for (const Place place : layer.calls) calls[place.method].push_back(place.id);
    for (const auto& [method, ids] : calls) {
      methods[method].replace_weight(layer, plan[i], weight, ids);
      if (head) methods[method].scale_columns(ids, head->factors);
    }
  }

  std::set<Place> made_in_int8;
  for (const IntegerCall& call : integers.calls) {
    for (const ir::Id input : std::set(call.form.inputs.begin(), call.form.inputs.end())) {
      if (made_in_int8.contains(call.value(input))) continue;
      methods[call.call.method].round_input(call.call.id, input,
                                            integers.ranges.at(call.value(input)));
    }
    made_in_int8.insert(call.value(call.form.result));
  }
  for (const IntegerCall& call : integers.calls) {
    if (call.form.kind == IntegerForm::Kind::View) continue;
    methods[call.call.method].round_result(call.form.result,
                                           integers.ranges.at(call.value(call.form.result)));
  }
  for (MethodQuantizer& method : methods) method.finish();
  return draft;
}

}  // namespace etlens::quantizer
