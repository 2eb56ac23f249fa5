// Operators that walk the true elements of a mask in row-major order.
#include <etlens/ops/data/indices.h>
#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>

namespace etlens {
namespace {

using namespace movement;

Tensor broadcast_mask(const Call& call) {
  const Tensor& mask = call.tensor(1);
  require_mask(mask);
  return broadcast_to(mask, broadcast_sizes(call.tensor(0).sizes, mask.sizes));
}

// Calls `visit(offset, count)` for each element of `tensor` under a true one of `mask`, with the
// number of those before it.
template <class Visit>
void for_each_masked(const Tensor& tensor, const Tensor& mask, Visit visit) {
  const Tensor spread = broadcast_to(tensor, mask.sizes);
  int64_t count = 0;
  for_each_offset<2>({&spread, &mask}, [&](const auto& at) {
    if (load_integer(mask, at[1]) != 0) visit(at[0], count++);
  });
}

void masked_select_shape(const Call& call) {
  call.shape_result(0, call.tensor(0).dtype, {count_nonzero(broadcast_mask(call))});
}

void masked_select_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor& result = call.result();
  for_each_masked(self, broadcast_mask(call), [&](int64_t from, int64_t count) {
    copy_element(result, offset_at(result, count), self, from);
  });
}

void masked_scatter_shape(const Call& call) {
  call.shape_result(0, call.tensor(0).dtype, broadcast_mask(call).sizes);
}

void masked_scatter_kernel(const Call& call) {
  const Tensor& result = call.result();
  const Tensor& source = call.tensor(2);
  const Tensor mask = broadcast_mask(call);
  const int64_t wanted = count_nonzero(mask);
  require(wanted <= source.numel(), "its mask takes {} elements, but its source has only {}",
          wanted, source.numel());
  copy_elements(result, broadcast_to(call.tensor(0), mask.sizes));
  for_each_masked(result, mask, [&](int64_t to, int64_t count) {
    copy_element(result, to, source, offset_at(source, count));
  });
}

void nonzero_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  call.shape_result(0, DType::Int64, {count_nonzero(self), std::ssize(self.sizes)});
}

void nonzero_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor& result = call.result();
  int64_t position = 0;
  for_each_index(self.sizes, [&](const Dims& index) {
    if (load_real(self, offset_of(self, index)) == 0) return;
    for (const int64_t coordinate : index) store(result, offset_at(result, position++), coordinate);
  });
}

}  // namespace

void add_mask_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kGather.with(&Traits::has_data_dependent_sizes))
      .add({"aten::masked_select.out", "default", "Tensor self, Tensor mask -> Tensor",
            masked_select_shape, masked_select_kernel});
  table.group(kScatter).add({"aten::masked_scatter.out", "default",
                             "Tensor self, Tensor mask, Tensor source -> Tensor",
                             masked_scatter_shape, masked_scatter_kernel});
  table.group(exact(Family::Other).with(&Traits::has_data_dependent_sizes))
      .add(
          {"aten::nonzero.out", "default", "Tensor self -> Tensor", nonzero_shape, nonzero_kernel});
}

}  // namespace etlens
