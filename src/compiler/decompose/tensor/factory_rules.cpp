// Operators that make a tensor from sizes and numbers. An "empty" one is given zeros, so that a
// program's results never depend on its memory plan.
#include <algorithm>
#include <numbers>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

DType requested(const Site& at, const Term& dtype, DType otherwise = DType::Float32) {
  return dtype.is_none() ? at.declared_dtype().value_or(otherwise) : dtype.as_dtype();
}

Term filled(const Site& at, const Term& size, const Term& value, const Term& dtype) {
  return at.full(size.items(), value, requested(at, dtype, common_dtype({value})));
}

/// With the dtype of the first argument, unless another is asked for.
Term filled_like(const Site& at, const List& sizes, const Term& value, const Term& dtype) {
  const DType result = requested(at, dtype, at[0].dtype());
  return value.is_tensor() ? value.to(result).expand(sizes) : at.full(sizes, value, result);
}

/// The dtype is the last argument.
Term range(const Site& at, const Term& start, const Term& end, const Term& step) {
  const List start_end_step = {start, end, step};
  return at.emit("arange.start_step", start_end_step,
                 {requested(at, at.arguments().back(), common_dtype(start_end_step))});
}

/// In float64. As in PyTorch, the ends are truncated for an integer result, and each half of the
/// values counts from its own end.
Term evenly_spaced(const Site& at, DType result) {
  const auto end_at = [&](size_t index) {
    const Term end = at[index].is_tensor() ? at[index].to(DType::Float64).op("item") : at[index];
    return is_floating(result) ? end : at.call("math.trunc", {end});
  };
  const Term start = end_at(0);
  if (equals(at[2], 1)) return at.full({1}, start, DType::Float64);
  const Term end = end_at(1);
  const Term step = (end - start) / at.call("torch.sym_max", {at[2] - 1, 1});
  const Term places = at.arange(at[2], DType::Float64);
  const Term is_early =
      places.op("lt.Scalar", {at.call("torch.sym_max", {floor_divide(at[2], 2), 1})});
  return choose(is_early, places * step + start, end - (at[2] - 1 - places) * step);
}

Term linspace(const Site& at) {
  const DType dtype = requested(at, at[3]);
  return evenly_spaced(at, dtype).to(dtype);
}

Term eye(const Site& at, const Term& columns, const Term& dtype) {
  return positions(at, at[0], 1).op("eq.Tensor", {at.arange(columns)}).to(requested(at, dtype));
}

/// A raised cosine that peaks at 1. It swings by `depth` to either side, and has an `overtone`.
Term window(const Site& at, double depth, double overtone) {
  if (equals(at[0], 1)) return at.full({1}, 1, requested(at, Term()));
  const Term period = at[1].flag() ? at[0] : at[0] - 1;
  const Term angles = at.arange(at[0], DType::Float64) * (2 * std::numbers::pi) / period;
  const Term raised = (1 - depth - overtone) - angles.op("cos") * depth;
  return overtone == 0 ? raised : raised + (angles * 2).op("cos") * overtone;
}

/// The rows and the columns of a matrix's elements on and below, or on and above, a diagonal.
Term triangle_indices(const Site& at, bool is_lower) {
  const int64_t rows = unrolled(at[0].integer());
  const int64_t columns = std::max<int64_t>(at[1].integer(), 0);
  const int64_t offset = at[2].integer();
  const auto columns_of = [&](int64_t row) {
    const int64_t edge = std::clamp<int64_t>(row + offset + (is_lower ? 1 : 0), 0, columns);
    return is_lower ? std::pair<int64_t, int64_t>(0, edge) : std::pair(edge, columns);
  };
  uint64_t count = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const auto [first, end] = columns_of(row);
    count = checked_add(count, end - first);
  }
  const Tensor table = Tensor::zeros(DType::Int64, {2, static_cast<int64_t>(count)});
  auto* next = reinterpret_cast<int64_t*>(table.data);
  for (int64_t row = 0; row < rows; ++row) {
    for (auto [column, end] = columns_of(row); column < end; ++column, ++next) {
      next[0] = row;
      next[count] = column;
    }
  }
  return at.constant(table);
}

}  // namespace

void add_factory_rules(Rules& rules) {
  rules.add({
      {"zeros empty.memory_format empty_strided empty_permuted", "size, dtype=None",
       [](const Site& at) { return filled(at, at[0], 0.0, at[1]); }},
      {"ones", "size, dtype=None", [](const Site& at) { return filled(at, at[0], 1.0, at[1]); }},
      {"full", "size, fill_value, dtype=None",
       [](const Site& at) { return filled(at, at[0], at[1], at[2]); }},
      {"scalar_tensor", "s, dtype=None",
       [](const Site& at) { return at.full({}, at[0], requested(at, at[1])); }},

      {"zeros_like empty_like zero", "self, dtype=None",
       [](const Site& at) { return filled_like(at, at[0].sizes(), 0, at[1]); }},
      {"ones_like", "self, dtype=None",
       [](const Site& at) { return filled_like(at, at[0].sizes(), 1, at[1]); }},
      {"full_like", "self, fill_value, dtype=None",
       [](const Site& at) { return filled_like(at, at[0].sizes(), at[1], at[2]); }},
      {"fill.Scalar fill.Tensor", "self, value",
       [](const Site& at) { return filled_like(at, at[0].sizes(), at[1], Term()); }},
      {"new_zeros new_empty new_empty_strided", "self, size, dtype=None",
       [](const Site& at) { return filled_like(at, at[1].items(), 0, at[2]); }},
      {"new_ones", "self, size, dtype=None",
       [](const Site& at) { return filled_like(at, at[1].items(), 1, at[2]); }},
      {"new_full", "self, size, fill_value, dtype=None",
       [](const Site& at) { return filled_like(at, at[1].items(), at[2], at[3]); }},

      {"arange", "end, dtype=None", [](const Site& at) { return range(at, 0, at[0], 1); }},
      {"arange.start", "start, end, dtype=None",
       [](const Site& at) { return range(at, at[0], at[1], 1); }},
      {"arange.start_step", "start, end, step=1, dtype=None",
       [](const Site& at) { return range(at, at[0], at[1], at[2]); }},
      {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor",
       "start, end, steps, dtype=None", linspace},
      {"logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor",
       "start, end, steps, base=10.0, dtype=None",
       [](const Site& at) {
         return at.call("pow.Scalar", {at[3], evenly_spaced(at, requested(at, at[4]))});
       }},
      {"eye", "n, dtype=None", [](const Site& at) { return eye(at, at[0], at[1]); }},
      {"eye.m", "n, m, dtype=None", [](const Site& at) { return eye(at, at[1], at[2]); }},
      {"tril_indices", "row, col, offset=0", bind_back(triangle_indices, true)},
      {"triu_indices", "row, col, offset=0", bind_back(triangle_indices, false)},
      {"hann_window hann_window.periodic", "window_length, periodic=True",
       bind_back(window, 0.5, 0.0)},
      {"blackman_window blackman_window.periodic", "window_length, periodic=True",
       bind_back(window, 0.5, 0.08)},
      {"hamming_window hamming_window.periodic", "window_length, periodic=True",
       bind_back(window, 0.46, 0.0)},

  });
}

}  // namespace etlens::compiler::decompositions
