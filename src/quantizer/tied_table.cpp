#include <cmath>

#include <etlens/core/spill.h>
#include <etlens/ops/views.h>
#include <etlens/quantizer/matrix.h>
#include <etlens/quantizer/tied_table.h>

namespace etlens::quantizer {
namespace {

// By least squares.
std::vector<double> fitted_factors(const Tensor& table, const Tensor& head) {
  std::vector<double> factors(table.sizes[1]);
  std::vector<double> squares(factors.size());
  for (int64_t row = 0; row < table.sizes[0]; ++row) {
    for (size_t c = 0; c < factors.size(); ++c) {
      const double weight = row_of(head, row)[c];
      factors[c] += weight * row_of(table, row)[c];
      squares[c] += weight * weight;
    }
  }
  for (size_t c = 0; c < factors.size(); ++c)
    factors[c] = squares[c] > 0 ? factors[c] / squares[c] : 1;
  return factors;
}

// Nothing unless each column of `table` is a multiple of that of `head`, to float32's precision.
std::optional<std::vector<double>> column_factors(const Tensor& table, const Tensor& head,
                                                  Workspace& workspace) {
  constexpr int64_t kRowsAtOnce = 512;
  constexpr double kTolerance = 1e-5;
  std::vector<double> factors;
  for (int64_t first = 0; first < table.sizes[0]; first += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, table.sizes[0] - first);
    const Tensor own = dense_floats(workspace, narrowed(table, 0, first, count));
    const Tensor other = dense_floats(workspace, narrowed(head, 0, first, count));
    if (first == 0) factors = fitted_factors(own, other);
    for (int64_t row = 0; row < count; ++row) {
      for (size_t c = 0; c < factors.size(); ++c) {
        const double wanted = row_of(own, row)[c];
        if (std::abs(row_of(other, row)[c] * factors[c] - wanted) > kTolerance * std::abs(wanted))
          return std::nullopt;
      }
    }
  }
  return factors;
}

}  // namespace

std::optional<TiedHead> find_tied_head(std::span<const Layer> layers, const Plan& plan,
                                       size_t table, Workspace& workspace) {
  const Tensor& rows = layers[table].weight;
  if (layers[table].kind != Layer::Kind::Table || plan[table] != Scheme::Int8) return std::nullopt;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Tensor& weight = layers[i].weight;
    if (layers[i].kind != Layer::Kind::Linear || plan[i] != Scheme::Int8Dynamic ||
        weight.sizes != rows.sizes) {
      continue;
    }
    std::optional<std::vector<double>> factors = column_factors(rows, weight, workspace);
    release_pages_of(rows);
    release_pages_of(weight);
    if (factors) return TiedHead{i, std::move(*factors)};
  }
  return std::nullopt;
}

}  // namespace etlens::quantizer
