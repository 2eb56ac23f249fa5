// Products of matrices.
#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/views.h>

namespace etlens::layers {
namespace {

struct ProductSizes {
  int64_t batches;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// In row-major order, `a` is [batches, rows, depth] and `b` is [batches, columns, depth]. As `b` is
// often a large weight, only a few of its columns are converted at a time.
template <class T>
std::span<T> multiply(const Call& call, const Tensor& a, const Tensor& b, ProductSizes sizes) {
  constexpr int64_t kPanelColumns = 16;
  const std::span<T> product = call.workspace().scratch<T>(call.result().numel());
  if (product.empty()) return product;
  const int64_t depth = sizes.depth;
  const std::span<T> left = dense<T>(call, a);
  const std::span<T> panel =
      call.workspace().scratch<T>(std::min(kPanelColumns, sizes.columns) * depth);
  for (int64_t batch = 0; batch < sizes.batches; ++batch) {
    for (int64_t first = 0; first < sizes.columns; first += kPanelColumns) {
      const int64_t width = std::min(kPanelColumns, sizes.columns - first);
      read_dense(b, (batch * sizes.columns + first) * depth, panel.first(width * depth));
      for (int64_t row = batch * sizes.rows; row < (batch + 1) * sizes.rows; ++row) {
        for (int64_t column = 0; column < width; ++column) {
          product[row * sizes.columns + first + column] =
              dot(left.data() + row * depth, panel.data() + column * depth, depth);
        }
      }
    }
  }
  return product;
}

// For two matrices, or two batches of them.
template <class T>
std::span<T> multiply(const Call& call, const Tensor& a, const Tensor& b) {
  const size_t last = a.rank() - 1;
  return multiply<T>(
      call, a, transposed(b, last - 1, last),
      {count_between(a.sizes, 0, last - 1), a.sizes[last - 1], a.sizes[last], b.sizes[last]});
}

Dims product_sizes(const Tensor& a, const Tensor& b, size_t rank) {
  require_rank(a, rank, "first factor");
  require_rank(b, rank, "second factor");
  if (a.sizes.back() != b.sizes[rank - 2] || (rank == 3 && a.sizes[0] != b.sizes[0])) {
    fail("it cannot multiply {} by {}", type_string(a), type_string(b));
  }
  Dims sizes = a.sizes;
  sizes.back() = b.sizes.back();
  return sizes;
}

template <size_t kRank>
void product_shape(const Call& call) {
  call.shape_result(0, call.tensor(0).dtype, product_sizes(call.tensor(0), call.tensor(1), kRank));
}

template <class T>
void product_kernel(const Call& call) {
  write_dense(call.result(), 0, multiply<T>(call, call.tensor(0), call.tensor(1)));
}

// Gives the result alpha * product + beta * addend. A beta of zero hides even a NaN.
template <class T>
void finish_product(const Call& call, std::span<T> product, T alpha, const Tensor* addend, T beta) {
  for (T& number : product) number = multiply_add(alpha, number, T{0});
  if (addend != nullptr && beta != 0) {
    const std::span<T> added = dense<T>(call, broadcast_to(*addend, call.result().sizes));
    for (size_t i = 0; i < product.size(); ++i) {
      product[i] = multiply_add(beta, added[i], product[i]);
    }
  }
  write_dense(call.result(), 0, product);
}

void addmm_shape(const Call& call) {
  const Dims sizes = product_sizes(call.tensor(1), call.tensor(2), 2);
  broadcast_to(call.tensor(0), sizes);
  call.shape_result(0, call.tensor(1).dtype, sizes);
}

template <class T>
void addmm_kernel(const Call& call) {
  finish_product(call, multiply<T>(call, call.tensor(1), call.tensor(2)),
                 scalar_as<T>(call.scalar(4)), &call.tensor(0), scalar_as<T>(call.scalar(3)));
}

void linear_shape(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& weight = call.tensor(1);
  if (input.rank() == 0 || weight.rank() == 0 || weight.rank() > 2 ||
      input.sizes.back() != weight.sizes.back()) {
    fail("it cannot apply the weight {} to {}", type_string(weight), type_string(input));
  }
  Dims sizes = input.sizes;
  sizes.erase(sizes.size() - 1);
  if (weight.rank() == 2) sizes.push_back(weight.sizes[0]);
  if (const Tensor* bias = call.optional_tensor(2)) broadcast_to(*bias, sizes);
  call.shape_result(0, input.dtype, sizes);
}

template <class T>
void linear_kernel(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& weight = call.tensor(1);
  const ProductSizes sizes{1, count_between(input.sizes, 0, input.rank() - 1), input.sizes.back(),
                           count_between(weight.sizes, 0, weight.rank() - 1)};
  finish_product<T>(call, multiply<T>(call, input, weight, sizes), 1, call.optional_tensor(2), 1);
}

}  // namespace

void add_matmul(OperatorTable& table) {
  using namespace traits;
  constexpr std::string_view kFactors = "Tensor self, Tensor mat2 -> Tensor";
  constexpr Kernel kMultiply = by_dtype<product_kernel<double>, product_kernel<int64_t>>;
  table.group(kProduct).add({
      {"aten::mm.out", "default", kFactors, product_shape<2>, kMultiply},
      {"aten::bmm.out", "default", kFactors, product_shape<3>, kMultiply},
  });
  table.group(kProduct.with(biased_product_flops))
      .add({"aten::addmm.out", "default",
            "Tensor self, Tensor mat1, Tensor mat2, Scalar beta=1, Scalar alpha=1 -> Tensor",
            addmm_shape, by_dtype<addmm_kernel<double>, addmm_kernel<int64_t>>});
  table.group(kProduct.with(&Traits::is_kept_for_delegates))
      .add({"aten::linear.out", "default",
            "Tensor input, Tensor weight, Tensor? bias=None -> Tensor", linear_shape,
            by_dtype<linear_kernel<double>, linear_kernel<int64_t>>});
}

}  // namespace etlens::layers
