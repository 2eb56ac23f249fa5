// Products of matrices, and the fused linear layer.
#include <etlens/ops/families.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/fused_checks.h>
#include <etlens/ops/tuned/panels.h>
#include <etlens/ops/tuned/product.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

// Fills in the left, the residual and the result of `product`, and runs it. The tensors are
// matrices, or batches of them if there is no residual.
void multiply_into(Workspace& workspace, const Tensor& result, const Tensor& input,
                   const Tensor* residual, Product product) {
  const Tensor left = staged(workspace, widened(workspace, input), Layout::DenseRows);
  product.left = rows_of(left);
  product.batch.left_step = left.strides[0];
  if (residual != nullptr) {
    const Tensor added =
        staged(workspace, broadcast_to(*residual, result.sizes), Layout::DenseRows);
    product.epilogue.residual = floats_of(added);
    product.epilogue.residual_stride = added.strides[0];
  }
  write_floats(workspace, result, Layout::DenseRows, [&](const Tensor& target) {
    product.result = floats_of(target);
    product.result_stride = Matrix::of(target).row_stride;
    product.batch.result_step = target.strides[0];
    multiply(workspace, product);
  });
}

bool tuned_product(const Call& call) {
  const Tensor& right = call.tensor(1);
  if (!are_floats({&call.tensor(0), &right, &call.result()})) return false;
  Product product{.right = Matrix::of(right)};
  if (right.rank() == 3) product.batch = {.count = right.sizes[0], .right_step = right.strides[0]};
  multiply_into(call.workspace(), call.result(), call.tensor(0), nullptr, product);
  return true;
}

bool tuned_addmm(const Call& call) {
  const double beta = call.real(3);
  if (!are_floats({&call.tensor(0), &call.tensor(1), &call.tensor(2), &call.result()}) ||
      (beta != 0 && beta != 1) || call.real(4) != 1) {
    return false;
  }
  multiply_into(call.workspace(), call.result(), call.tensor(1),
                beta == 1 ? &call.tensor(0) : nullptr, {.right = Matrix::of(call.tensor(2))});
  return true;
}

bool tuned_linear(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& weight = call.tensor(1);
  const Tensor* bias = call.optional_tensor(2);
  if (!are_floats({&input, &weight, bias, &call.result()}) || weight.rank() != 2 ||
      (bias != nullptr && bias->rank() > 1)) {
    return false;
  }
  Workspace& workspace = call.workspace();
  const int64_t rows = input.numel() / input.sizes.back();
  const Tensor left = *reshaped(staged(workspace, input), {rows, input.sizes.back()});
  write_staged(workspace, call.result(), Layout::Contiguous, [&](const Tensor& target) {
    multiply_into(workspace, *reshaped(target, {rows, weight.sizes[0]}), left, bias,
                  {.right = Matrix::of(transposed(weight, 0, 1))});
  });
  return true;
}

void pack_matrix_shape(const Call& call) {
  const Tensor& matrix = call.tensor(0);
  layers::require_rank(matrix, 2, "matrix");
  if (!is_half(matrix.dtype)) require_float(&matrix, "matrix");
  shape_result_as(call, matrix.dtype,
                  packed_matrix_sizes(matrix.dtype, matrix.sizes[0], matrix.sizes[1]));
}

// Only floats have a fast transpose. One panel at a time, they take little memory.
void pack_halves(const Tensor& matrix, const Tensor& packed) {
  Workspace workspace;
  for (int64_t panel = 0; panel < packed.sizes[0]; ++panel) {
    const int64_t first = panel * kPanelWidth;
    const Tensor columns =
        narrowed(matrix, 1, first, std::min(kPanelWidth, matrix.sizes[1] - first));
    write_floats(workspace, selected(packed, 0, panel), Layout::Contiguous,
                 [&](const Tensor& floats) {
                   pack_panel(Matrix::of(widened(workspace, columns)), 0, floats_of(floats));
                 });
    workspace.release();
  }
}

void pack_matrix(const Call& call) {
  if (call.result().numel() == 0) return;
  if (is_half(call.result().dtype)) return pack_halves(call.tensor(0), call.result());
  const Matrix matrix = Matrix::of(call.tensor(0));
  const int64_t panel_size = matrix.rows * kPanelWidth;
  write_staged(call.workspace(), call.result(), Layout::Contiguous, [&](const Tensor& packed) {
    parallel_for(call.workspace(), packed.sizes[0], panel_size, [&](int64_t panel) {
      pack_panel(matrix, panel, floats_of(packed) + panel * panel_size);
    });
  });
}

void fused_linear_shape(const Call& call) {
  const Tensor& input = call.tensor(0);
  layers::require_rank(input, 2, "input");
  const int64_t columns = call.integer(2);
  require(columns >= 0, "it cannot have {} columns", columns);
  const Dims sizes = {input.sizes[0], columns};
  activation_at(call, 5);
  shape_fused_layer(call, sizes, packed_matrix_sizes(call.tensor(1).dtype, input.sizes[1], columns),
                    "packed matrix");
}

void fused_linear(const Call& call) {
  Workspace& workspace = call.workspace();
  const Tensor& input = call.tensor(0);
  Product product{.right = {.rows = input.sizes[1], .columns = call.integer(2)},
                  .panels = panels_of(workspace, call.tensor(1)),
                  .epilogue = activation_at(call, 5)};
  product.epilogue.bias = staged_floats(workspace, call.optional_tensor(3));
  multiply_into(workspace, call.result(), input, call.optional_tensor(4), product);
}

}  // namespace

void tune_matmul(OperatorTable& table) {
  using namespace traits;
  table.tune("aten::mm.out", tuned_product);
  table.tune("aten::bmm.out", tuned_product);
  table.tune("aten::addmm.out", tuned_addmm);
  table.tune("aten::linear.out", tuned_linear);
  table.group(kMove).add({"etlens::pack_matrix.out", "default", "Tensor matrix -> Tensor",
                          pack_matrix_shape, pack_matrix});
  table.group(kProduct).add(
      {"etlens::linear.out", "default",
       "Tensor input, Tensor packed, int columns, Tensor? bias, Tensor? residual, int activation, "
       "float min, float max -> Tensor",
       fused_linear_shape, fused_linear});
}

}  // namespace etlens::tuned
