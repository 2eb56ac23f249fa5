#include <unordered_map>

#include <etlens/compiler/decompose/rewrite.h>
#include <etlens/compiler/decompose/rule_helpers.h>
#include <etlens/core/half.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>
#include <etlens/passes/layer_weights.h>

namespace etlens::xnnpack {
namespace {

using compiler::CallSite;
using compiler::Term;

bool is_layer(const ir::Op& op) {
  return op.is("aten::linear.out") || op.is("aten::convolution.out");
}

// Scales, zero points and biases are small, but constant folding leaves them if they grow wider.
void fold_parameters(ir::Function& function, const ir::Op& op) {
  const bool has_parameters = op.op != nullptr && op.op->traits.is(Family::Dequantize);
  for (size_t i = is_layer(op) ? 2 : 1; (has_parameters || is_layer(op)) && i < op.arguments.size();
       ++i) {
    op.arguments[i].for_each_id([&](ir::Id id) { ir::fold_value(function, id); });
  }
}

// A view of dequantized integers becomes a view of the integers, so that the next node reads those.
Term with_late_dequantize(const CallSite& at) {
  if (!at.op.op->traits.is(Family::Reshape, Family::Permute, Family::Slice)) return {};
  const ir::Op* dequantize = at.producer(at[0], kDequantize);
  if (dequantize == nullptr) return {};
  Term::List arguments = at.arguments();
  arguments[0] = at.term(dequantize->arguments[0]);
  ir::Argument::List conversion = dequantize->arguments;
  conversion[0] = at.emit(at.op.op->graph_name(), arguments).argument();
  return at.emit(dequantize->op->graph_name(), at.term(conversion).items());
}

// XNNPACK quantizes a layer's own input, so a reshape in between goes after the layer.
Term with_late_reshape(const CallSite& at) {
  const ir::Op* reshape = at.producer(at[0], ir::kReshape);
  if (reshape == nullptr || !dynamic_quantization(at.function, reshape->operand(0))) return {};
  const Term source = at.term(reshape->arguments[0]);
  if (at.type(source).sizes.back() != at.type(at[0]).sizes.back()) return {};
  Term::List sizes = at.term(reshape->arguments[1]).items();
  sizes.back() = at[1].size(0);
  return at.emit("linear", {source, at[1], at[2]}).reshape(sizes);
}

// Each byte holds an integer of the first half of a row, and 16 times one of the second half.
Tensor with_halves_packed(const Tensor& table) {
  const int64_t half = table.sizes[1] / 2;
  Tensor packed = Tensor::zeros(DType::Int8, {table.sizes[0], half});
  const auto* levels = reinterpret_cast<const int8_t*>(table.data);
  for (int64_t i = 0; i < packed.numel(); ++i) {
    const int8_t* first = levels + i + i / half * half;
    packed.data[i] = static_cast<std::byte>(first[0] + 8 + 16 * first[half]);
  }
  return packed;
}

// The integers of the rows that are looked up, as floats.
Term looked_up_levels(const CallSite& at, const QuantizedWeight& table) {
  const auto rows_of = [&](const Term& x) { return x.op("embedding", {at[1]}).to(DType::Float32); };
  if (!table.fits_4_bits || table.integers.sizes[1] % 2 != 0) {
    return rows_of(at.term(table.calls.front()->arguments[0]));
  }
  const Term bytes = rows_of(at.constant(with_halves_packed(table.integers)));
  const Term second_half = (bytes * (1.0 / 16)).op("floor");
  return compiler::decompositions::concatenate(at, {bytes - second_half * 16 - 8, second_half}, -1);
}

// Dequantizes only the rows that are looked up.
Term quantized_embedding(const CallSite& at) {
  const auto table = quantized_weight(at.function, id_of(at[0]), 0);
  if (!table || !table->integers.is_contiguous()) return {};
  const auto fits_16_bits = [](double scale) {
    return BFloat16(static_cast<float>(scale)) == scale;
  };
  const Tensor scales =
      ir::vector_of(table->scales, std::ranges::all_of(table->scales, fits_16_bits)
                                       ? DType::BFloat16
                                       : DType::Float32)
          .reshaped({table->integers.sizes[0], table->group_count});
  const Term levels = looked_up_levels(at, *table);
  const Term steps = at.constant(scales).op("embedding", {at[1]}).to(DType::Float32).unsqueeze(-1);
  const Term::List groups = {table->group_count, table->integers.sizes[1] / table->group_count};
  const Term reals = compiler::decompositions::unflatten(levels, -1, groups) * steps;
  return reals.reshape(levels.sizes()).to(at.result_type().dtype);
}

// A linear layer without an integer form keeps its weight as small as the export has it.
Term without_integer_form(const CallSite& at) {
  if (at.op.is("aten::embedding.out")) return quantized_embedding(at);
  if (!at.op.is("aten::linear.out") || at.function.is_known(at[1].argument()) ||
      select_node(at.function, at.op).node) {
    return {};
  }
  if (!at[2].is_none()) return at.emit("linear", {at[0], at[1], Term()}) + at[2];
  return at[0].op("matmul", {at[1].transpose(0, 1)});
}

// An input of integers has the parameters that it is dequantized with.
void state_input_parameters(ir::Function& function, const ir::Op& op) {
  if (!op.is(kDequantize) || function[op.operand(0)].producer != nullptr) return;
  const auto tensor_at = [&](size_t i) {
    return as_tensor(function.known_number(op.arguments[i]).value_or(0.0)).value();
  };
  auto& stated = function[op.operand(0)].type.quantization;
  if (!stated)
    stated = std::make_shared<ir::Quantization>(ir::Quantization{{}, tensor_at(1), tensor_at(2)});
}

}  // namespace

void separate_fused_calls(ir::Function& function) {
  ir::walk(function.body(), [&](ir::Op& op) {
    const std::optional<SelectedNode> node = select_node(function, op).node;
    if (!node) return;
    const auto is_other = [&](const ir::Op* user) {
      return user != &op && std::ranges::count(node->before, user) == 0;
    };
    const auto is_private = [&](const ir::Op* call) {
      return call->parent == op.parent && std::ranges::none_of(call->results, [&](ir::Id id) {
               return std::ranges::any_of(function[id].users, is_other);
             });
    };
    if (std::ranges::all_of(node->before, is_private)) return;
    std::unordered_map<ir::Id, ir::Id> copies;
    const auto renamed = [&](const auto& self, ir::Argument::List arguments) -> ir::Argument::List {
      for (ir::Argument& argument : arguments) {
        const ir::Id* id = argument.get_if<ir::Id>();
        if (id != nullptr && copies.contains(*id)) argument = copies[*id];
        if (const auto* items = argument.get_if<ir::Argument::List>())
          argument = self(self, *items);
      }
      return arguments;
    };
    for (const ir::Op* call : node->before) {
      ir::Op& copy = function.insert(
          op,
          {.op = call->op, .arguments = renamed(renamed, call->arguments), .origin = call->origin});
      for (const ir::Id id : call->results) {
        function.add_result(copy,
                            copies[id] = function.add_value(function.type(id), function[id].name));
      }
    }
    function.set_arguments(op, renamed(renamed, op.arguments));
  });
}

void prepare_quantized(ir::Function& function) {
  ir::walk(function.body(), [&](const ir::Op& op) {
    fold_parameters(function, op);
    state_input_parameters(function, op);
  });
  compiler::rewrite_calls(function, kept_operators(), [](const CallSite& at) {
    return at.op.is("aten::linear.out") ? with_late_reshape(at) : with_late_dequantize(at);
  });
  ir::infer_quantization(function);
  ir::simplify(function);
  compiler::rewrite_calls(function, kept_operators(), without_integer_form);
  separate_fused_calls(function);

  std::unordered_set<const ir::Op*> fused;
  ir::walk(function.body(), [&](const ir::Op& op) {
    if (!is_layer(op)) return;
    if (const auto node = select_node(function, op).node)
      fused.insert(node->before.begin(), node->before.end());
  });
  compiler::rewrite_calls(function, portable_target(), [&](const CallSite& at) {
    const bool is_left =
        at.op.op->kernel == nullptr && !fused.contains(&at.op) &&
        at.op.op->traits.is(Family::Quantize, Family::Dequantize, Family::ChooseScale);
    return is_left ? at.decomposed() : Term();
  });
  // A convolution has a node only with a constant filter, and is very slow without one.
  ir::walk(function.body(), [&](const ir::Op& op) {
    if (op.is("aten::convolution.out") && !select_node(function, op).node) {
      ir::fold_value(function, op.operand(1));
    }
  });
}

}  // namespace etlens::xnnpack
