// Products of vectors and matrices. Each becomes an `mm` where it can, and a `bmm` otherwise.
#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

Term matmul(const Term& a, const Term& b) {
  require(a.rank() > 0 && b.rank() > 0, "a tensor has too few dimensions");
  if (b.rank() == 1) return matmul(a, b.unsqueeze(1)).reshape(sizes_before(a, -1));
  if (b.rank() == 2) {
    const Term rows = a.reshape({product_of(sizes_before(a, -1)), a.size(-1)});
    return rows.op("mm", {b}).reshape(with_size(a, -1, b.size(1)));
  }
  if (a.rank() == 1) return matmul(a.unsqueeze(0), b).op("squeeze.dim", {-2});
  const List batch = broadcast_sizes(sizes_before(a, -2), sizes_before(b, -2));
  const auto stacked = [&](const Term& x) {
    return x.expand(joined(batch, sizes_from(x, -2)))
        .reshape({product_of(batch), x.size(-2), x.size(-1)});
  };
  const Term left = stacked(a);
  return left.op("bmm", {stacked(b)}).reshape(joined(batch, {a.size(-2), b.size(-1)}));
}

/// Whether the product may have no terms to add up, and yet have elements. In self-attention it
/// cannot, since one dynamic size counts both the terms and the rows.
bool may_have_no_terms(const Term& a, const Term& b) {
  if (!a.may_have_size(-1, 0)) return false;
  const Shape& left = a.lowering()->type(a).sizes;
  SizeExpression count = item_of(b.lowering()->type(b).sizes, b.wrap(-1));
  for (size_t dim = 0; dim + 1 < left.size(); ++dim) count = count * left[dim];
  return left.back() == 0 ||
         SizeExpression::apply(SizeExpression::Function::Modulo, {count, left.back()}) != 0;
}

/// Over no terms at all, the stock kernels leave their result unwritten.
Term multiply_matrices(const Site& at, std::string_view op) {
  if (equals(at[0].size(-1), 0))
    return at.full(with_size(at[0], -1, at[1].size(-1)), 0, at[0].dtype());
  Term product = at.emit(op, at.arguments());
  if (!may_have_no_terms(at[0], at[1])) return product;
  return choose(at.full({}, at.call("_operator.gt", {at[0].size(-1), 0}), DType::Bool), product, 0);
}

Term chain(const List& matrices) {
  Term result = item_of(matrices, 0);
  for (size_t i = 1; i < matrices.size(); ++i) result = matmul(result, matrices[i]);
  return result;
}

Term matrix_power(const Site& at) {
  const int64_t exponent = at[1].integer();
  if (exponent < 0) return at[0].op("linalg_inv").op("matrix_power", {-exponent});
  if (exponent == 0) return at.call("eye", {at[0].size(-1), at[0].dtype()}).expand(at[0].sizes());
  if (exponent == 1) return at[0];
  const Term root = at[0].op("matrix_power", {exponent / 2});
  return chain(exponent % 2 == 0 ? List{root, root} : List{root, root, at[0]});
}

Term matmul_of_arguments(const Site& at) { return matmul(at[0], at[1]); }

/// For the operators that take `self, _, _, beta, alpha`. With a beta of 0, NaNs in `self` are
/// lost. For integers, both factors are truncated.
Term added_to_self(const Site& at, const Term& term) {
  const auto factor = [&](size_t index) {
    return is_floating(term.dtype()) ? at[index] : at.call("torch.sym_int", {at[index]});
  };
  const Term scaled = equals(at[4], 1) ? term : term * factor(4);
  return equals(at[3], 0) ? scaled : scaled.op("add.Tensor", {at[0], factor(3)});
}

Term addmm(const Site& at) {
  if (!may_have_no_terms(at[1], at[2])) return at.emit("addmm", at.arguments());
  return added_to_self(at, at[1].op("mm", {at[2]}));
}

/// Row r meets the first matrix whose offset is above r. The offsets are data, so every matrix
/// multiplies every row.
Term grouped_product(const Site& at) {
  require(at[0].rank() == 2 && at[1].rank() == 3,
          "only rows can be grouped, over a stack of matrices");
  const Term rows = positions(at, at[0].size(0), 1);
  Term result = 0;
  for (int64_t group = unrolled(at[1].size(0).integer()); group-- > 0;) {
    const Term is_within = rows.op("lt.Tensor", {at[2].op("select.int", {0, group})});
    result = choose(is_within, matmul(at[0], at[1].op("select.int", {0, group})), result);
  }
  return result;
}

Term kron(const Site& at) {
  const int64_t rank = std::max(at[0].rank(), at[1].rank());
  const Term a = with_rank(at[0], rank);
  const Term b = with_rank(at[1], rank);
  List a_sizes;
  List b_sizes;
  List sizes;
  for (int64_t dim = 0; dim < rank; ++dim) {
    a_sizes = joined(a_sizes, {a.size(dim), 1});
    b_sizes = joined(b_sizes, {1, b.size(dim)});
    sizes.push_back(a.size(dim) * b.size(dim));
  }
  const Term left = a.reshape(a_sizes);
  return (left * b.reshape(b_sizes)).reshape(sizes);
}

Term cross(const Site& at) {
  Term dim = at[2];
  for (int64_t d = 0; dim.is_none(); ++d) {
    require(d < at[0].rank(), "no dimension has a size of 3");
    if (equals(at[0].size(d), 3)) dim = d;
  }
  const auto next = [&](const Term& x) { return x.op("roll", {-1, dim}); };
  const Term forward = at[0] * next(at[1]);
  return next(forward - next(at[0]) * at[1]);
}

}  // namespace

void add_product_rules(Rules& rules) {
  const auto add_product = [](const Site& at) { return added_to_self(at, matmul(at[1], at[2])); };
  rules.add({
      {"matmul linalg_matmul vdot", "self, other", matmul_of_arguments},
      {"mm", "self, mat2", bind_back(multiply_matrices, "mm")},
      {"bmm", "self, mat2", bind_back(multiply_matrices, "bmm")},
      {"addmm", "self, mat1, mat2, beta=1, alpha=1", addmm},
      {"linalg_multi_dot", "tensors", [](const Site& at) { return chain(at[0].items()); }},
      {"matrix_power linalg_matrix_power", "self, n", matrix_power},
      {"mv", "self, vec", matmul_of_arguments},
      {"dot", "self, tensor", matmul_of_arguments},
      {"outer ger", "self, vec2", [](const Site& at) { return at[0].unsqueeze(1) * at[1]; }},
      {"linalg_vecdot", "x, y, dim=-1",
       [](const Site& at) { return sum_over(at[0] * at[1], at[2]); }},
      {"_grouped_mm", "self, mat2, offs", grouped_product},
      {"transformers.grouped_mm_fallback.default", "input, weight, offs", grouped_product},
      {"_int_mm", "self, mat2",
       [](const Site& at) { return at[0].to(DType::Int32).op("mm", {at[1].to(DType::Int32)}); }},
      {"linalg_vander", "x, N=None",
       [](const Site& at) {
         return as_summand(at[0], Term())
             .unsqueeze(-1)
             .op("pow.Tensor_Tensor", {at.arange(or_else(at[1], at[0].size(-1)))});
       }},
      {"kron", "self, other", kron},
  });
  rules.add_in_float32({
      {"baddbmm", "self, batch1, batch2, beta=1, alpha=1", add_product},
      {"addmv", "self, mat, vec, beta=1, alpha=1", add_product},
      {"addbmm", "self, batch1, batch2, beta=1, alpha=1",
       [](const Site& at) { return added_to_self(at, sum_over(matmul(at[1], at[2]), 0)); }},
      {"addr", "self, vec1, vec2, beta=1, alpha=1",
       [](const Site& at) { return added_to_self(at, at[1].op("outer", {at[2]})); }},
      {"cross", "self, other, dim=None", cross},
      {"linalg_cross", "self, other, dim=-1", cross},
  });
}

}  // namespace etlens::compiler::decompositions
