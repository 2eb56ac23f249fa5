#include <algorithm>
#include <map>

#include <etlens/compiler/functionalize/views.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/error.h>
#include <etlens/graph/symbolic.h>
#include <etlens/ops/views.h>

namespace etlens::compiler::functional {
namespace {

bool is_one(const SymbolicSize& size) { return size.is_static() && size.value == 1; }

bool equal_sizes(const SymbolicSize& a, const SymbolicSize& b) {
  return a.value && b.value ? a.value == b.value : a.expression == b.expression;
}

// Judged on the example inputs. Sizes that depend on data have no example, and are trusted.
bool has_dense_rows(const TensorType& type) {
  if (type.strides.size() != type.sizes.size()) return true;
  uint64_t expected = 1;
  for (size_t dim = type.sizes.size(); dim-- > 0;) {
    if (type.sizes[dim].value == 1) continue;
    const std::optional<int64_t> stride = type.strides[dim].value;
    if (stride && static_cast<uint64_t>(*stride) != expected) return false;
    if (!type.sizes[dim].value) break;
    expected *= static_cast<uint64_t>(*type.sizes[dim].value);
  }
  return true;
}

bool has_same_layout(const TensorType& a, const TensorType& b) {
  if (a.dtype != b.dtype || a.strides.size() != b.strides.size()) return false;
  for (size_t dim = 0; dim < std::min(a.sizes.size(), a.strides.size()); ++dim) {
    if (!is_one(a.sizes[dim]) && !equal_sizes(a.strides[dim], b.strides[dim])) return false;
  }
  return true;
}

bool repeats_elements(const TensorType& source, const TensorType& expanded) {
  return std::ranges::count_if(source.sizes, std::not_fn(is_one)) !=
         std::ranges::count_if(expanded.sizes, std::not_fn(is_one));
}

// For an operator that gives a view where it can.
bool makes_a_copy(const Node& node, const Traits& traits, const TensorType& source,
                  const TensorType& result) {
  // A copy is always contiguous, and a view is only if its source is.
  if (traits.is(Family::Reshape)) return !has_dense_rows(source) && has_dense_rows(result);
  if (traits.is(Family::Dropout))
    return input_or(node, "train", true) && input_or(node, "p", 1.0) != 0;
  return input_or(node, "copy", false) || !has_same_layout(source, result);
}

// With one operand and nothing to add up, einsum only permutes and takes diagonals.
bool is_einsum_view(const Node& node, const Graph& graph) {
  const std::vector<std::string_view> operands = operand_names(node);
  const TensorType* type = operands.size() == 1 ? graph.type_of(operands[0]) : nullptr;
  if (type == nullptr) return false;
  std::string equation = input_or<std::string>(node, "equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string_view input = std::string_view(equation).substr(0, arrow);
  const bool has_hidden_dims = input.size() - std::ranges::count(input, '.') < type->sizes.size();
  return std::ranges::all_of(input, [&](char label) {
    if (arrow == std::string::npos) return label == '.' || std::ranges::count(input, label) == 1;
    return equation.find(label, arrow) != std::string::npos || (label == '.' && !has_hidden_dims);
  });
}

size_t dim_of_pieces(const Node& pieces, size_t rank) {
  const std::string_view name = OpName(pieces.op).base;
  if (name == "hsplit") return rank > 1 ? 1 : 0;
  return existing_dim(name == "dsplit" ? 2 : input_or<int64_t>(pieces, "dim", 0), rank);
}

Argument inverse_permutation(const Node& permute) {
  const auto dims = input_or<Argument::List>(permute, "dims", {});
  Argument::List inverse(dims.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    const auto* dim = dims[i].get_if<int64_t>();
    require(dim != nullptr, "a permutation's dimensions should be constant");
    inverse[existing_dim(*dim, dims.size())] = {static_cast<int64_t>(i)};
  }
  return {std::move(inverse)};
}

std::vector<Node::Input> narrow_as_slice(const Node& narrow, GraphWriter& writer) {
  require(narrow.inputs.size() == 4, "{} should have four arguments", narrow.op);
  const Argument& start = narrow.inputs[2].argument;
  Argument end = writer.sum(start, narrow.inputs[3].argument, narrow.origin);
  // Counted from the end, an end of 0 would be taken for the beginning.
  const auto* known_end = end.get_if<int64_t>();
  if (input_or<int64_t>(narrow, "start", 0) < 0 && known_end != nullptr && *known_end == 0)
    end = {};
  return {narrow.inputs[0], narrow.inputs[1], {"start", start}, {"end", end}};
}

constexpr size_t kMostSymbols = 6;

// The sizes where the symbols of `ones` are 1. The others get an arbitrary larger value.
Dims sizes_where(const std::vector<SymbolicSize>& sizes, const std::vector<std::string>& ones) {
  const auto value_of = [&](std::string_view symbol) {
    return SizeExpression(std::ranges::count(ones, symbol) > 0 ? 1 : 11);
  };
  Dims values;
  for (const SymbolicSize& size : sizes) {
    const SizeExpression value = read_size_expression(expression_of(size), value_of);
    values.push_back(std::max<int64_t>(floor_of(value).constant().value_or(0), 0));
  }
  return values;
}

// Only those of the inputs, since no guard at the top of a method can see the others.
std::vector<std::string> input_symbols_of(const TensorType& type) {
  std::vector<std::string> symbols;
  for (const SymbolicSize& size : type.sizes) {
    read_size_expression(expression_of(size), [&](std::string_view name) {
      if (name.starts_with('s') && std::ranges::count(symbols, name) == 0)
        symbols.emplace_back(name);
      return SizeExpression::symbol(std::string(name), {});
    });
  }
  symbols.resize(std::min(symbols.size(), kMostSymbols));
  return symbols;
}

}  // namespace

std::optional<ViewKind> view_kind_of(const Node& node, const Graph& graph) {
  const auto results = value_names(node.outputs);
  if (!node.op.starts_with("aten.") || node.inputs.empty() || results.empty()) return std::nullopt;
  const auto* self = node.inputs[0].argument.get_if<ValueName>();
  const TensorType* source = self != nullptr ? graph.type_of(self->name) : nullptr;
  const TensorType* result = graph.type_of(results[0]);
  if (source == nullptr || result == nullptr) return std::nullopt;

  const Traits& traits = traits_of(node.op);
  if (traits.aliasing == Aliasing::Never || traits.is(Family::Restride) || is_in_place(node.op) ||
      (traits.aliasing == Aliasing::WherePossible &&
       makes_a_copy(node, traits, *source, *result))) {
    return std::nullopt;
  }
  const std::string_view name = OpName(node.op).base;
  const bool conjugates = is_complex(source->dtype) && (name == "conj" || name == "mH" ||
                                                        name == "matrix_H" || name == "adjoint");
  if (source->dtype != result->dtype || conjugates || node.op == "aten.narrow.Tensor")
    return ViewKind::Irreversible;
  switch (traits.family) {
    case Family::Copy:
    case Family::Cast:
    case Family::Dropout:
      return ViewKind::Same;
    case Family::Reshape:
      return ViewKind::Reshape;
    case Family::Expand:
      return repeats_elements(*source, *result) ? ViewKind::Irreversible : ViewKind::Reshape;
    case Family::Transpose:
      return ViewKind::Swap;
    case Family::Permute:
      return OpName(node.op).base == "permute" ? ViewKind::Permute : ViewKind::MoveDim;
    case Family::Slice:
      return OpName(node.op).base == "narrow" ? ViewKind::Narrow : ViewKind::Part;
    case Family::Split:
      return ViewKind::Pieces;
    default:
      return ViewKind::Irreversible;
  }
}

bool rearranges_operands(const Node& node, const Graph& graph) {
  if (!node.op.starts_with("aten.") || value_names(node.outputs).empty()) return false;
  const std::string_view name = OpName(node.op).base;
  if (name == "einsum") return is_einsum_view(node, graph);
  if (name == "cartesian_prod") return operand_names(node).size() == 1;
  const Traits& traits = traits_of(node.op);
  return traits.is(Family::Restride) && traits.aliasing == Aliasing::Always &&
         !is_in_place(node.op);
}

bool may_repeat_elements(const Node& node, const TensorType& source, const TensorType& result) {
  const std::string_view name = OpName(node.op).base;
  if (name == "meshgrid" || name == "broadcast_tensors") return repeats_elements(source, result);
  if (name == "unfold")
    return input_or<int64_t>(node, "step", 0) < input_or<int64_t>(node, "size", 1);
  if (name != "as_strided") return false;
  // None repeats if each stride is beyond all that the smaller ones reach.
  const std::optional<Dims> sizes = literal_integers(node.inputs.at(1).argument);
  const std::optional<Dims> strides = literal_integers(node.inputs.at(2).argument);
  if (!sizes || !strides || sizes->size() != strides->size()) return true;
  std::multimap<int64_t, int64_t> by_stride;
  for (size_t dim = 0; dim < sizes->size(); ++dim)
    by_stride.emplace((*strides)[dim], (*sizes)[dim]);
  double reach = 0;
  for (const auto& [stride, size] : by_stride) {
    if (size > 1 && static_cast<double>(stride) <= reach) return true;
    reach += static_cast<double>(stride) * (static_cast<double>(size) - 1);
  }
  return false;
}

std::vector<Node> parts_of(const Node& pieces, GraphWriter& writer) {
  const Node::Input& self = pieces.inputs[0];
  const size_t rank = writer.type_of(name_in(self.argument)).sizes.size();
  const size_t dim = dim_of_pieces(pieces, rank);
  std::vector<Node> parts;
  Argument start{int64_t{0}};
  for (const std::string_view result : value_names(pieces.outputs)) {
    Node part{.inputs = {self, {"dim", {static_cast<int64_t>(dim)}}}, .origin = pieces.origin};
    if (OpName(pieces.op).base == "unbind") {
      part.op = "aten.select.int";
      part.inputs.push_back({"index", {static_cast<int64_t>(parts.size())}});
    } else {
      const Argument length = writer.size_of(std::string(result), dim, pieces.origin);
      part.op = "aten.slice.Tensor";
      part.inputs.push_back({"start", start});
      start = writer.sum(start, length, pieces.origin);
      part.inputs.push_back({"end", start});
    }
    parts.push_back(std::move(part));
  }
  return parts;
}

std::string write_through(const Node& view, ViewKind kind, const std::string& base,
                          const std::string& changed, const Origin& origin, GraphWriter& writer) {
  const TensorType& type = writer.type_of(base);
  std::vector<Node::Input> inputs =
      kind == ViewKind::Narrow ? narrow_as_slice(view, writer) : view.inputs;
  inputs[0].argument = use_of(changed);
  switch (kind) {
    case ViewKind::Same:
      return changed;
    case ViewKind::Reshape:
      return writer.add("aten.view_as.default", {inputs[0], {"other", use_of(base)}}, type, origin);
    case ViewKind::Swap:
      return writer.add(view.op, std::move(inputs), type, origin);
    case ViewKind::Permute:
      return writer.add(view.op, {inputs[0], {"dims", inverse_permutation(view)}}, type, origin);
    case ViewKind::MoveDim:
      require(inputs.size() == 3, "{} should have three arguments", view.op);
      std::swap(inputs[1].argument, inputs[2].argument);
      return writer.add(view.op, std::move(inputs), type, origin);
    case ViewKind::Part:
    case ViewKind::Narrow: {
      inputs[0].name = "src";
      inputs.insert(inputs.begin(), {"self", use_of(base)});
      const std::string_view name = kind == ViewKind::Part ? OpName(view.op).base : "slice";
      return writer.add(format("aten.{}_scatter.default", name), std::move(inputs), type, origin);
    }
    case ViewKind::Take:
      return writer.add("aten.put.default",
                        {{"self", use_of(base)}, inputs.at(1), {"source", use_of(changed)}}, type,
                        origin);
    case ViewKind::Pieces:
    case ViewKind::Irreversible:
      break;
  }
  // A `take` stands for the view operator that its `op_type` names.
  const Node call{.op = view.op == "aten.take.default" ? view.op_type : view.op,
                  .origin = view.origin};
  throw Error(
      format("it writes through the view from {}, whose elements may overlap or change type",
             describe_call(call)),
      is_complex(type.dtype) ? "Build a new tensor with torch.complex(real, imag)"
                             : "Write to a clone of the view, or to a slice of the tensor itself");
}

bool may_alias_at_size_one(const Node& node, const Graph& graph) {
  const Traits& traits = traits_of(node.op);
  if (traits.aliasing != Aliasing::WherePossible || !traits.is(Family::Reshape, Family::Copy))
    return false;
  const TensorType* source = graph.type_of(operand_names(node).at(0));
  return source != nullptr && !is_static(*source) &&
         source->strides.size() == source->sizes.size() &&
         graph.type_of(value_names(node.outputs).at(0)) != nullptr;
}

std::vector<std::string> guards_of_copy(const Node& node, const Graph& graph) {
  const TensorType& source = *graph.type_of(operand_names(node).at(0));
  const TensorType& result = *graph.type_of(value_names(node.outputs).at(0));
  const std::vector<std::string> symbols = input_symbols_of(source);
  std::vector<std::string> guards;
  for (size_t subset = 1; subset < size_t{1} << symbols.size(); ++subset) {
    std::vector<std::string> ones;
    for (size_t i = 0; i < symbols.size(); ++i) {
      if ((subset >> i & 1) != 0) ones.push_back(symbols[i]);
    }
    const Tensor tensor{source.dtype, sizes_where(source.sizes, ones),
                        sizes_where(source.strides, ones)};
    const Dims sizes = sizes_where(result.sizes, ones);
    if (tensor.numel() == 0 || tensor.numel() != element_count(sizes)) continue;
    const bool needs_rows = traits_of(node.op).is(Family::Copy) || OpName(node.op).base == "ravel";
    if (needs_rows ? tensor.is_contiguous() : reshaped(tensor, sizes).has_value()) {
      guards.push_back(
          join(ones, " or ", [](const std::string& symbol) { return symbol + " != 1"; }));
    }
  }
  return guards;
}

}  // namespace etlens::compiler::functional
