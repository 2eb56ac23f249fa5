// Distances between the rows of matrices.
#include <etlens/ops/families.h>
#include <etlens/ops/math/numbers.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

// The p-norm of the difference of two vectors.
double distance_between(const Tensor& a, const Tensor& b, double p) {
  double total = 0;
  for_each_offset<2>({&a, &b}, [&](const auto& at) {
    const double gap = std::abs(load_real(a, at[0]) - load_real(b, at[1]));
    if (std::isinf(p)) {
      total = std::max(total, gap);
    } else {
      total += p == 0 ? least_of(std::ceil(gap), 1.0) : std::pow(gap, p);
    }
  });
  return p == 0 || std::isinf(p) ? total : std::pow(total, 1 / p);
}

void require_norm(double p) { require(p >= 0, "p is {}, but should not be negative", p); }

// Each with the shape [batches..., rows of x1, rows of x2, columns].
std::pair<Tensor, Tensor> paired_rows(const Call& call) {
  const Tensor& x1 = call.tensor(0);
  const Tensor& x2 = call.tensor(1);
  if (x1.rank() < 2 || x2.rank() < 2 || x1.sizes.back() != x2.sizes.back()) {
    fail("it needs matrices with as many columns, but has {} and {}", type_string(x1),
         type_string(x2));
  }
  const Tensor a = unsqueezed(x1, x1.rank() - 1);
  const Tensor b = unsqueezed(x2, x2.rank() - 2);
  const Dims sizes = broadcast_sizes(a.sizes, b.sizes);
  return {broadcast_to(a, sizes), broadcast_to(b, sizes)};
}

void cdist_shape(const Call& call) {
  require_floating(call.tensor(0).dtype);
  require_floating(call.tensor(1).dtype);
  require_norm(call.real(2));
  Dims sizes = paired_rows(call).first.sizes;
  sizes.erase(sizes.size() - 1);
  call.shape_result(0, call.tensor(0).dtype, sizes);
}

Tensor row_at(Tensor rows, const Dims& index) {
  for (const int64_t position : index) rows = selected(rows, 0, position);
  return rows;
}

void cdist_kernel(const Call& call) {
  const std::pair<Tensor, Tensor> rows = paired_rows(call);
  const Tensor& out = call.result();
  for_each_index(out.sizes, [&](const Dims& index) {
    store(out, offset_of(out, index),
          distance_between(row_at(rows.first, index), row_at(rows.second, index), call.real(2)));
  });
}

void pdist_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  if (self.rank() != 2) fail("it needs a matrix, but has {}", type_string(self));
  require_floating(self.dtype);
  require_norm(call.real(1));
  const int64_t rows = self.sizes[0];
  call.shape_result(0, self.dtype, {(element_count({rows, rows}) - rows) / 2});
}

void pdist_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor& out = call.result();
  int64_t pair = 0;
  for (int64_t i = 0; i < self.sizes[0]; ++i) {
    for (int64_t j = i + 1; j < self.sizes[0]; ++j) {
      store(out, pair++ * out.strides[0],
            distance_between(selected(self, 0, i), selected(self, 0, j), call.real(1)));
    }
  }
}

}  // namespace

void add_distance_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kOther).add({
      {"aten::_cdist_forward.out", "default",
       "Tensor x1, Tensor x2, float p, int? compute_mode -> Tensor", cdist_shape, cdist_kernel},
      {"aten::_pdist_forward.out", "default", "Tensor self, float p=2 -> Tensor", pdist_shape,
       pdist_kernel},
  });
}

}  // namespace etlens
