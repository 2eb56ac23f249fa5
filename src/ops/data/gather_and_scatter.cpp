// Operators that follow one tensor of indices along one dimension. No index counts from the end.
#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>

namespace etlens::movement {
namespace {

void embedding_shape(const Call& call) {
  const Tensor& weight = call.tensor(0);
  if (weight.rank() != 2) fail("its table should be a matrix, but is {}", type_string(weight));
  require_indices(call.tensor(1));
  Dims sizes = call.tensor(1).sizes;
  sizes.push_back(weight.sizes[1]);
  call.shape_result(0, weight.dtype, sizes);
}

void embedding_kernel(const Call& call) {
  const Tensor& weight = call.tensor(0);
  const Tensor& indices = call.tensor(1);
  int64_t position = 0;
  for_each_index(indices.sizes, [&](const Dims& at) {
    const int64_t index = load_integer(indices, offset_of(indices, at));
    require(index >= 0 && index < weight.sizes[0],
            "index {} at position {} is out of range for a table of {} rows", index, position++,
            weight.sizes[0]);
    Tensor row = call.result();
    for (const int64_t coordinate : at) row = selected(row, 0, coordinate);
    copy_elements(row, selected(weight, 0, index));
  });
}

void index_select_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  const size_t dim = wrap_dim(call.integer(1), self.rank());
  const Tensor& indices = call.tensor(2);
  require_indices(indices);
  if (indices.rank() > 1 || (self.rank() == 0 && indices.numel() != 1)) {
    fail("it cannot select from {} with the indices {}", type_string(self), type_string(indices));
  }
  Dims sizes = self.sizes;
  if (self.rank() > 0) sizes[dim] = indices.numel();
  call.shape_result(0, self.dtype, sizes);
}

void index_select_kernel(const Call& call) {
  const Tensor self = at_least_1d(call.tensor(0));
  const Tensor result = at_least_1d(call.result());
  const size_t dim = existing_dim(call.integer(1), self.rank());
  for_each_integer(call.tensor(2), [&](int64_t index, int64_t position) {
    if (index < 0 || index >= self.sizes[dim]) fail_on_index(index, position, dim, self.sizes[dim]);
    copy_elements(selected(result, dim, position), selected(self, dim, index));
  });
}

// The corner of `tensor` that the indices cover. Along `indexed_dim` it stays at the first element,
// since there the indices say where to go.
Tensor covered_corner(const Tensor& tensor, const Tensor& indices,
                      std::optional<size_t> indexed_dim = {}) {
  Tensor corner = at_least_1d(tensor);
  const Dims sizes = at_least_1d(indices).sizes;
  if (indices.numel() == 0) return Tensor::without_data(tensor.dtype, sizes);
  bool fits = corner.rank() == sizes.size();
  for (size_t dim = 0; fits && dim < sizes.size(); ++dim) {
    fits = dim == indexed_dim || sizes[dim] <= corner.sizes[dim];
  }
  if (!fits) fail("the indices {} do not fit within {}", type_string(indices), type_string(tensor));
  corner.sizes = sizes;
  if (indexed_dim) corner.strides[*indexed_dim] = 0;
  return corner;
}

// For gather and the scatters, whose arguments start with self, dim and index.
void check_indices_along_dim(const Call& call) {
  const Tensor& self = call.tensor(0);
  if (call.tensor(2).numel() > 0) require_indices(call.tensor(2));
  covered_corner(self, call.tensor(2), wrap_dim(call.integer(1), self.rank()));
}

// Calls `visit(indexed_offset, paired_offset)` for each index, with the element of `indexed` that
// it names, and the element of `paired` at the index's own place.
template <class Visit>
void for_each_indexed(const Call& call, const Tensor& indexed, const Tensor& paired, Visit visit) {
  const Tensor indices = at_least_1d(call.tensor(2));
  const Tensor whole = at_least_1d(indexed);
  const size_t dim = existing_dim(call.integer(1), whole.rank());
  const Tensor starts = covered_corner(indexed, indices, dim);
  const Tensor partners = covered_corner(paired, indices);
  int64_t position = 0;
  for_each_offset<3>({&indices, &starts, &partners}, [&](const auto& at) {
    const int64_t index = load_integer(indices, at[0]);
    if (index < 0 || index >= whole.sizes[dim]) {
      fail_on_index(index, position, dim, whole.sizes[dim]);
    }
    visit(at[1] + index * whole.strides[dim], at[2]);
    ++position;
  });
}

void gather_shape(const Call& call) {
  check_indices_along_dim(call);
  call.shape_result(0, call.tensor(0).dtype, call.tensor(2).sizes);
}

void gather_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor& result = call.result();
  for_each_indexed(call, self, result,
                   [&](int64_t from, int64_t to) { copy_element(result, to, self, from); });
}

void scatter_value_shape(const Call& call) {
  check_indices_along_dim(call);
  shape_like_self(call);
}

void scatter_value_kernel(const Call& call) {
  const Tensor& result = call.result();
  const Scalar value = call.scalar(3);
  copy_elements(result, call.tensor(0));
  for_each_indexed(call, result, call.tensor(2),
                   [&](int64_t to, int64_t) { store(result, to, value); });
}

void scatter_shape(const Call& call) {
  covered_corner(call.tensor(3), call.tensor(2));
  scatter_value_shape(call);
}

template <UpdateElement kUpdate>
void scatter_kernel(const Call& call) {
  const Tensor& result = call.result();
  const Tensor& source = call.tensor(3);
  copy_elements(result, call.tensor(0));
  for_each_indexed(call, result, source,
                   [&](int64_t to, int64_t from) { kUpdate(result, to, source, from); });
}

}  // namespace

void add_gather_and_scatter_operators(OperatorTable& table) {
  using namespace traits;
  constexpr std::string_view kFromSource =
      "Tensor self, int dim, Tensor index, Tensor src -> Tensor";
  table.group(kGather).add({
      {.name = "aten::embedding.out",
       .graph_overload = "default",
       .signature = "Tensor weight, Tensor indices, int padding_idx=-1, "
                    "bool scale_grad_by_freq=False, bool sparse=False -> Tensor",
       .shape = embedding_shape,
       .kernel = embedding_kernel,
       .is_lookup = true},
      {"aten::index_select.out", "default", "Tensor self, int dim, Tensor index -> Tensor",
       index_select_shape, index_select_kernel},
      {"aten::gather.out", "default",
       "Tensor self, int dim, Tensor index, bool sparse_grad=False -> Tensor", gather_shape,
       gather_kernel},
  });
  table.group(kScatter).add({
      {"aten::scatter.value_out", "value",
       "Tensor self, int dim, Tensor index, Scalar value -> Tensor", scatter_value_shape,
       scatter_value_kernel},
      {"aten::scatter.src_out", "src", kFromSource, scatter_shape, scatter_kernel<copy_element>},
  });
  table.group(kScatter.with(Rounding::Accumulating))
      .add({"aten::scatter_add.out", "default", kFromSource, scatter_shape,
            scatter_kernel<accumulate_element>});
}

}  // namespace etlens::movement
