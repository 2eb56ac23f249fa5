// Solving and factoring batches of small matrices, by elimination in float64. Each step works on
// whole matrices under masks, so that a loop can repeat it.
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// Row `k` as [..., 1, columns], and column `k` as [..., rows, 1].
Term row_at(const Term& matrix, const Term& k) { return matrix.op("index_select", {-2, k}); }
Term column_at(const Term& matrix, const Term& k) { return matrix.op("index_select", {-1, k}); }

Term row_numbers(const Site& at, const Term& matrix) { return positions(at, matrix.size(-2), 1); }
Term column_numbers(const Site& at, const Term& matrix) {
  return positions(at, matrix.size(-1), 0);
}

Term diagonal_of(const Term& matrix) { return matrix.op("linalg_diagonal"); }
Term shorter_side(const Site& at, const Term& matrix) {
  return at.call("torch.sym_min", {matrix.size(-2), matrix.size(-1)});
}
Term identity_like(const Site& at, const Term& matrix) {
  return at.call("eye", {matrix.size(-2), matrix.dtype()})
      .expand(with_size(matrix, -1, matrix.size(-2)));
}

// With the batch sizes to which both broadcast.
Term in_common_batch(const Term& matrix, const Term& other) {
  const List batch = broadcast_sizes(sizes_before(matrix, -2), sizes_before(other, -2));
  return matrix.expand(joined(batch, sizes_from(matrix, -2)));
}

// `order` is [..., rows, 1].
Term reordered_rows(const Term& matrix, const Term& order) {
  const Term all = in_common_batch(matrix, order);
  return all.op("gather", {-2, order.expand(all.sizes())});
}

// The order that swaps rows `k` and `other`.
Term row_swap(const Term& rows, const Term& k, const Term& other) {
  const Term moved = choose(rows.op("eq.Tensor", {other}), k, rows);
  return choose(rows.op("eq.Tensor", {k}), other, moved);
}

// LAPACK's `info`: the place of the first fault, from 1, or 0 for none.
Term first_fault(const Term& is_faulty) {
  const Term after_none = pad_dimension(is_faulty.to(DType::Int64), -1, 1, 0);
  return after_none.op("argmax", {after_none.rank() - 1});
}

constexpr const char* kInvertible = "a matrix must not be singular";
constexpr const char* kDefinite = "a matrix must be positive definite";

// Fails the call where PyTorch raises an error.
void require_no_fault(const Site& at, const Term& info, const char* rule) {
  at.require_that(flattened(info).op("any").op("logical_not").op("item"), rule);
}

// Rows are swapped as LAPACK does it.
struct LuFactors {
  Term matrix;  // U, with L but for its diagonal of ones below it.
  Term pivots;  // From 1: the row that each step swapped with its own.

  static LuFactors of(const Site& at, const Term& given) {
    const Term rows = row_numbers(at, given);
    const Term columns = column_numbers(at, given);
    const Term steps = shorter_side(at, given);
    const auto eliminate = [&](const Term& k, const List& state) -> List {
      const Term sizes = choose(rows.op("ge.Tensor", {k}), column_at(state[0], k).op("abs"), -1);
      const Term largest = sizes.op("argmax", {given.rank() - 2, true});
      const Term matrix = reordered_rows(state[0], row_swap(rows, k, largest));
      const Term column = column_at(matrix, k);
      const Term pivot = row_at(column, k);
      const Term factors = column / choose(pivot.op("eq.Scalar", {0}), 1, pivot);
      const Term rest =
          choose(columns.op("gt.Tensor", {k}), matrix - factors * row_at(matrix, k), matrix);
      const Term below = choose(columns.op("eq.Tensor", {k}), factors, rest);
      return {choose(rows.op("gt.Tensor", {k}), below, matrix),
              choose(at.arange(steps).op("eq.Tensor", {k}), largest.op("squeeze.dim", {-1}) + 1,
                     state[1])};
    };
    const Term none = at.full(joined(sizes_before(given, -2), {steps}), 0, DType::Int64);
    const List last = repeated(at, steps, {given, none}, eliminate);
    return {last[0], last[1]};
  }

  // The rows of the factored matrix, in the order of L times U.
  Term order(const Site& at) const {
    const Term rows = row_numbers(at, matrix);
    const auto swap = [&](const Term& k, const List& state) {
      const Term other = column_at(pivots.to(DType::Int64).unsqueeze(-2), k) - 1;
      return List{reordered_rows(state[0], row_swap(rows, k, other))};
    };
    const Term unmoved = rows.expand(joined(sizes_before(pivots, -1), {matrix.size(-2), 1}));
    return repeated(at, pivots.size(-1), {unmoved}, swap)[0];
  }

  Term info() const { return first_fault(diagonal_of(matrix).op("eq.Scalar", {0})); }

  // With one sign changed for each swap, so that its product is the determinant.
  Term signed_diagonal(const Site& at) const {
    const Term diagonal = diagonal_of(matrix);
    return choose(pivots.op("eq.Tensor", {at.arange(pivots.size(-1)) + 1}), diagonal, -diagonal);
  }
};

// Reads only one triangle of `matrix`.
Term substitute(const Site& at, const Term& matrix, const Term& right, bool is_upper,
                bool has_unit_diagonal) {
  const Term rows = row_numbers(at, matrix);
  const auto solve_row = [&](const Term& step, const List& state) {
    const Term k = is_upper ? (matrix.size(-1) - 1) - step : step;
    const Term column = column_at(matrix, k);
    Term solved = row_at(state[0], k);
    if (!has_unit_diagonal) solved = solved / row_at(column, k);
    const Term is_open = rows.op(is_upper ? "lt.Tensor" : "gt.Tensor", {k});
    const Term rest = choose(is_open, state[0] - column * solved, state[0]);
    return List{choose(rows.op("eq.Tensor", {k}), solved, rest)};
  };
  return repeated(at, matrix.size(-1), {in_common_batch(right, matrix)}, solve_row)[0];
}

Term solve_by_factors(const Site& at, const LuFactors& lu, const Term& right,
                      bool is_transposed = false) {
  const Term order = lu.order(at);
  if (!is_transposed) {
    const Term half = substitute(at, lu.matrix, reordered_rows(right, order), false, true);
    return substitute(at, lu.matrix, half, true, false);
  }
  const Term factors = lu.matrix.op("mT");
  const Term solved =
      substitute(at, factors, substitute(at, factors, right, false, false), true, true);
  return solved.op("scatter.src", {-2, order.expand(solved.sizes()), solved});
}

// X A = B is the transpose of a system on the left.
Term transposed_unless(bool is_left, const Term& matrix) {
  return is_left ? matrix : matrix.op("mT");
}

// The solution, the factors, the pivots and the info.
List solve_system(const Site& at) {
  const Term& a = at[0];
  const bool is_left = at[2].flag();
  const bool has_vectors = at[1].rank() == 1 || at[1].has_sizes(sizes_before(a, -1));
  const LuFactors lu = LuFactors::of(at, a);
  const Term right = transposed_unless(is_left, has_vectors ? at[1].unsqueeze(-1) : at[1]);
  const Term solved = transposed_unless(is_left, solve_by_factors(at, lu, right, !is_left));
  return {has_vectors ? solved.op("squeeze.dim", {-1}) : solved, lu.matrix, lu.pivots, lu.info()};
}

List invert(const Site& at) {
  const LuFactors lu = LuFactors::of(at, at[0]);
  return {solve_by_factors(at, lu, identity_like(at, at[0])), lu.info()};
}

List determinant(const Site& at) {
  const LuFactors lu = LuFactors::of(at, at[0]);
  return {lu.signed_diagonal(at).op("prod.dim_int", {-1}), lu.matrix, lu.pivots};
}

List log_determinant(const Site& at) {
  const LuFactors lu = LuFactors::of(at, at[0]);
  const Term diagonal = lu.signed_diagonal(at);
  return {diagonal.op("sign").op("prod.dim_int", {-1}), sum_over(diagonal.op("abs").op("log"), -1),
          lu.matrix, lu.pivots};
}

List lu_with_info(const Site& at) {
  require(at[1].flag(), "it must pivot, as on PyTorch's CPU");
  const LuFactors lu = LuFactors::of(at, at[0]);
  return {lu.matrix, lu.pivots, lu.info()};
}

List unpack_lu(const Site& at, const LuFactors& lu) {
  const Term side = shorter_side(at, lu.matrix);
  const Term lower = lu.matrix.slice(-1, 0, side);
  const Term ones = at.call("eye.m", {lower.size(-2), side, lower.dtype()});
  const Term rows = row_numbers(at, lower);
  return {rows.op("eq.Tensor", {lu.order(at).op("mT")}).to(lower.dtype()),
          lower.op("tril", {-1}) + ones, lu.matrix.slice(-2, 0, side).op("triu")};
}

List cholesky(const Site& at) {
  const bool is_lower = !at[1].flag();
  const Term rows = row_numbers(at, at[0]);
  const Term columns = column_numbers(at, at[0]);
  const auto factor_column = [&](const Term& k, const List& state) {
    const Term given = column_at(state[0], k);
    const Term column = given / row_at(given, k).op("sqrt");
    const Term rest =
        choose(columns.op("gt.Tensor", {k}), state[0] - column * column.op("mT"), state[0]);
    return List{choose(columns.op("eq.Tensor", {k}), column, rest)};
  };
  const Term lower =
      repeated(at, at[0].size(-1), {transposed_unless(is_lower, at[0])}, factor_column)[0].op(
          "tril");
  return {transposed_unless(is_lower, lower),
          first_fault(diagonal_of(lower).op("gt.Scalar", {0}).op("logical_not"))};
}

Term solve_by_cholesky(const Site& at, const Term& factor, const Term& right, bool is_upper) {
  const Term lower = transposed_unless(!is_upper, factor);
  return substitute(at, lower.op("mT"), substitute(at, lower, right, false, false), true, false);
}

Term solve_triangular(const Site& at) {
  const bool is_left = at[3].flag();
  const Term solved =
      substitute(at, transposed_unless(is_left, at[0]), transposed_unless(is_left, at[1]),
                 at[2].flag() == is_left, at[4].flag());
  return transposed_unless(is_left, solved);
}

Term solve_with_lu(const Site& at) {
  const bool is_left = at[3].flag();
  const Term solved = solve_by_factors(at, {at[0], at[1]}, transposed_unless(is_left, at[2]),
                                       at[4].flag() == is_left);
  return transposed_unless(is_left, solved);
}

Term tensor_inverse(const Site& at) {
  const List front = sizes_before(at[0], at[1].integer());
  const List back = sizes_from(at[0], at[1].integer());
  return at[0]
      .reshape({product_of(front), product_of(back)})
      .op("linalg_inv")
      .reshape(joined(back, front));
}

Term tensor_solve(const Site& at) {
  const Term a =
      at[0].op("movedim.intlist", {at[2].items(), last_dims(at[0], std::ssize(at[2].items()))});
  const Term count = at[1].numel();
  return a.reshape({count, count})
      .op("linalg_solve", {flattened(at[1])})
      .reshape(sizes_from(a, at[1].rank()));
}

// Taylor's series of the matrix halved until it is small, squared as often.
Term matrix_exponential(const Site& at) {
  constexpr int64_t kTerms = 18;
  constexpr int64_t kMostHalvings = 64;
  const Term norm = sum_over(at[0].op("abs"), List{-2, -1}, true);
  const Term halvings = norm.op("log2").op("ceil").op("nan_to_num").op("clamp", {0, kMostHalvings});
  const Term small = at[0] / halvings.op("exp2");
  const Term identity = identity_like(at, at[0]);
  const List series = repeated(at, kTerms, {identity}, [&](const Term& k, const List& state) {
    return List{identity + small.op("matmul", {state[0]}) / (kTerms - k)};
  });
  const Term most = pad_dimension(flattened(halvings), 0, 1, 0).op("amax");
  return repeated(at, most, series, [&](const Term& k, const List& state) {
    return List{choose(halvings.op("gt.Tensor", {k}), state[0].op("matmul", {state[0]}), state[0])};
  })[0];
}

// One reflection of Householder's: `matrix - scale v v' matrix`, where `v` is 1 in row `k`, and
// `column` below that.
Term reflected(const Site& at, const Term& matrix, const Term& column, const Term& scale,
               const Term& k) {
  const Term rows = row_numbers(at, column);
  const Term v =
      choose(rows.op("gt.Tensor", {k}), column, rows.op("eq.Tensor", {k}).to(column.dtype()));
  return matrix - scale * v * sum_over(v * matrix, -2, true);
}

// R with the reflections below it, and their scales, as LAPACK's geqrf gives them.
List householder_factors(const Site& at) {
  const Term rows = row_numbers(at, at[0]);
  const Term columns = column_numbers(at, at[0]);
  const Term steps = shorter_side(at, at[0]);
  const auto reflect = [&](const Term& k, const List& state) -> List {
    const Term column = column_at(state[0], k);
    const Term head = row_at(column, k);
    const Term is_below = rows.op("gt.Tensor", {k});
    const Term tail = sum_over(choose(is_below, column * column, 0), -2, true);
    const Term is_done = tail.op("eq.Scalar", {0});
    const Term corner =
        choose(is_done, head, -(head * head + tail).op("sqrt").op("copysign.Tensor", {head}));
    const Term scale = choose(is_done, 0, (corner - head) / corner);
    const Term v = choose(is_done, 0, column / (head - corner));
    const Term own = choose(is_below, v, choose(rows.op("eq.Tensor", {k}), corner, column));
    const Term rest =
        choose(columns.op("gt.Tensor", {k}), reflected(at, state[0], v, scale, k), state[0]);
    return {choose(columns.op("eq.Tensor", {k}), own, rest),
            choose(at.arange(steps).op("eq.Tensor", {k}), scale.op("squeeze.dim", {-1}), state[1])};
  };
  return repeated(at, steps,
                  {at[0], at.full(joined(sizes_before(at[0], -2), {steps}), 0, at[0].dtype())},
                  reflect);
}

// Q times `matrix`, or Q's transpose times it.
Term apply_reflections(const Site& at, const Term& factors, const Term& scales, const Term& matrix,
                       bool is_transposed = false) {
  const auto reflect = [&](const Term& step, const List& state) {
    const Term k = is_transposed ? step : (scales.size(-1) - 1) - step;
    return List{
        reflected(at, state[0], column_at(factors, k), column_at(scales.unsqueeze(-2), k), k)};
  };
  return repeated(at, scales.size(-1), {matrix}, reflect)[0];
}

List qr(const Site& at) {
  const List factors = householder_factors(at);
  const Term side = at[1].text() == "complete" ? at[0].size(-2) : shorter_side(at, at[0]);
  const Term r = factors[0].slice(-2, 0, side).op("triu");
  if (at[1].text() == "r") return {at.full({0}, 0, r.dtype()), r};
  return {
      apply_reflections(at, factors[0], factors[1], identity_like(at, at[0]).slice(-1, 0, side)),
      r};
}

Term leading(const List& all, int64_t count) {
  return count == 1 ? all[0] : Term(List(all.begin(), all.begin() + count));
}

// The first `count` results of a rule that also gives what a backward pass needs.
Rule::Decompose first_results(List (*rule)(const Site&), int64_t count) {
  return [=](const Site& at) { return leading(rule(at), count); };
}

// For a rule whose last result is LAPACK's `info`, and whose last parameter is `check_errors`.
// Gives the first `count` results.
Rule::Decompose checked(List (*decompose)(const Site&), int64_t count, const char* rule) {
  return [=](const Site& at) {
    const List all = decompose(at);
    if (at.arguments().back().flag()) require_no_fault(at, all.back(), rule);
    return leading(all, count);
  };
}

List solution_with_info(const Site& at) {
  const List all = solve_system(at);
  return {all.front(), all.back()};
}

Term inverse_by_cholesky(const Site& at) {
  require_no_fault(at, diagonal_of(at[0]).op("eq.Scalar", {0}), kInvertible);
  return solve_by_cholesky(at, at[0], identity_like(at, at[0]), at[1].flag());
}

Term check_errors(const Site& at) {
  const bool is_cholesky = at[1].text().find("cholesky") != std::string::npos;
  require_no_fault(at, at[0], is_cholesky ? kDefinite : kInvertible);
  return {};
}

}  // namespace

void add_linalg_rules(Rules& rules) {
  rules.add({{"_linalg_check_errors", "info, api_name", check_errors}});
  rules.add_in_float64({
      {"linalg_inv inverse", "A, check_errors=True", checked(invert, 1, kInvertible)},
      {"linalg_inv_ex", "A, check_errors=False", checked(invert, 2, kInvertible)},
      {"linalg_det det", "A", first_results(determinant, 1)},
      {"_linalg_det", "A", determinant},
      {"linalg_slogdet slogdet", "A", first_results(log_determinant, 2)},
      {"_linalg_slogdet", "A", log_determinant},
      {"logdet", "self",
       [](const Site& at) {
         const List parts = log_determinant(at);
         return parts[0].op("log") + parts[1];
       }},
      {"linalg_solve", "A, B, left=True, check_errors=True", checked(solve_system, 1, kInvertible)},
      {"linalg_solve_ex", "A, B, left=True, check_errors=False",
       checked(solution_with_info, 2, kInvertible)},
      {"_linalg_solve_ex", "A, B, left=True, check_errors=False",
       checked(solve_system, 4, kInvertible)},
      {"linalg_solve_triangular", "self, B, upper, left=True, unitriangular=False",
       solve_triangular},
      {"triangular_solve", "self, A, upper=True, transpose=False, unitriangular=False",
       [](const Site& at) {
         const Term matrix = transposed_unless(!at[3].flag(), at[1]);
         return List{substitute(at, matrix, at[0], at[2].flag() != at[3].flag(), at[4].flag()),
                     in_common_batch(at[1], at[0])};
       }},
      {"linalg_cholesky cholesky", "self, upper=False, check_errors=True",
       checked(cholesky, 1, kDefinite)},
      {"linalg_cholesky_ex", "self, upper=False, check_errors=False",
       checked(cholesky, 2, kDefinite)},
      {"cholesky_solve", "self, input2, upper=False",
       [](const Site& at) { return solve_by_cholesky(at, at[1], at[0], at[2].flag()); }},
      {"cholesky_inverse", "self, upper=False", inverse_by_cholesky},
      {"linalg_lu_factor", "A, pivot=True, check_errors=True",
       checked(lu_with_info, 2, kInvertible)},
      {"linalg_lu_factor_ex", "A, pivot=True, check_errors=False",
       checked(lu_with_info, 3, kInvertible)},
      {"_lu_with_info", "A, pivot=True", lu_with_info},
      {"linalg_lu", "A, pivot=True",
       [](const Site& at) {
         const List factors = lu_with_info(at);
         return unpack_lu(at, {factors[0], factors[1]});
       }},
      {"lu_unpack", "LU_data, LU_pivots, unpack_data=True, unpack_pivots=True",
       [](const Site& at) {
         List all = unpack_lu(at, {at[0], at[1]});
         const Term none = at.full({0}, 0, at[0].dtype());
         if (!at[2].flag()) all[1] = all[2] = none;
         if (!at[3].flag()) all[0] = none;
         return all;
       }},
      {"linalg_lu_solve", "LU, pivots, B, left=True, adjoint=False", solve_with_lu},
      {"lu_solve", "self, LU_data, LU_pivots",
       [](const Site& at) {
         return solve_by_factors(at, {at[1], at[2]}, at[0]);
       }},
      {"linalg_tensorinv", "self, ind=2", tensor_inverse},
      {"linalg_tensorsolve", "self, other, dims=None", tensor_solve},
      {"linalg_matrix_exp matrix_exp", "self", matrix_exponential},
      {"geqrf", "self", householder_factors},
      {"linalg_qr", "A, mode='reduced'", qr},
      {"linalg_householder_product orgqr", "input, tau",
       [](const Site& at) {
         return apply_reflections(at, at[0], at[1],
                                  identity_like(at, at[0]).slice(-1, 0, at[0].size(-1)));
       }},
      {"ormqr", "self, input2, input3, left=True, transpose=False",
       [](const Site& at) {
         const bool is_left = at[3].flag();
         const Term other = transposed_unless(is_left, at[2]);
         return transposed_unless(
             is_left, apply_reflections(at, at[0], at[1], other, at[4].flag() == is_left));
       }},
  });
}

}  // namespace etlens::compiler::decompositions
