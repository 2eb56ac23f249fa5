// Reading and writing self[indices], where each of the indices is None, integers or a mask, and the
// other operators that walk the true elements of a mask in row-major order.
#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>

namespace etlens::movement {
namespace {

// Calls `visit(index, dim)` for each index that is not None, with the first dimension that it
// takes.
template <class Visit>
void for_each_subscript(const Call& call, Visit visit) {
  const Tensor& self = call.tensor(0);
  size_t dim = 0;
  for (size_t i = 0; i < call.list_size(1); ++i) {
    const Tensor* index = call.optional_tensor_item(1, i);
    const size_t taken = index != nullptr && is_mask(*index) ? index->rank() : 1;
    require(dim + taken <= self.rank(), "it has indices for more than {} dimensions", self.rank());
    if (index != nullptr) visit(*index, dim);
    dim += taken;
  }
}

void require_mask_matches(const Tensor& mask, const Tensor& self, size_t dim) {
  if (mask.rank() == 0 ||
      !std::equal(mask.sizes.begin(), mask.sizes.end(), self.sizes.begin() + dim)) {
    fail("the mask {} does not match {} from dimension {} on", type_string(mask), type_string(self),
         dim);
  }
}

// The indices broadcast to one block of dimensions, in which a mask counts as a vector of the
// places where it is true. The block replaces the indexed dimensions if they are neighbours, and
// otherwise comes first.
class Subscript {
 public:
  explicit Subscript(const Call& call) : call_(&call) {
    const Tensor& self = call.tensor(0);
    int64_t most_unread = 0;
    for_each_subscript(call, [&](const Tensor& index, size_t dim) {
      const bool follows_previous = dim > 0 && indexed_[dim - 1];
      if (!follows_previous) block_start_ = indexed_.none() ? dim : 0;
      if (!is_mask(index)) {
        require_indices(index);
        indexed_.set(dim);
        block_ = broadcast_sizes(block_, index.sizes);
        return;
      }
      require_mask_matches(index, self, dim);
      for (size_t i = 0; i < index.rank(); ++i) indexed_.set(dim + i);
      block_ = broadcast_sizes(block_, {index.has_data() ? count_nonzero(index) : 1});
      if (!index.has_data()) most_unread = std::max(most_unread, index.numel());
    });
    is_exact_ = most_unread == 0;
    if (!is_exact_ && block_.back() == 1) block_.back() = most_unread;
  }

  // False if a mask has no data, and then the sizes are the largest possible.
  bool is_exact() const { return is_exact_; }

  Dims sizes() const { return with_block(call_->tensor(0).sizes, block_); }

  // Calls `visit(indexed_offset, paired_offset)` for each chosen element of `indexed`, which has
  // self's shape, and for its partner in `paired`. Every index is checked before the first visit.
  template <class Visit>
  void for_each_chosen(const Tensor& indexed, const Tensor& paired, Visit visit) const {
    const Dims chosen = sizes();
    if (element_count(chosen) == 0) return;
    const int64_t* jumps = block_offsets(indexed).data();
    const Tensor partners = broadcast_to(paired, chosen);
    const Tensor starts{indexed.dtype, chosen,
                        with_block(indexed.strides, Dims::filled(block_.size(), 0))};
    const Tensor places{DType::Int64, chosen,
                        with_block(Dims::filled(indexed.rank(), 0), contiguous_strides(block_))};
    for_each_offset<3>({&starts, &places, &partners},
                       [&](const auto& at) { visit(at[0] + jumps[at[1]], at[2]); });
  }

 private:
  // Given a number for each dimension of self, and for each of the block: one for each that
  // results.
  Dims with_block(const Dims& of_self, const Dims& of_block) const {
    Dims merged;
    for (size_t dim = 0; dim < of_self.size(); ++dim) {
      if (!indexed_[dim]) merged.push_back(of_self[dim]);
    }
    for (size_t i = 0; i < of_block.size(); ++i) merged.insert(block_start_ + i, of_block[i]);
    return merged;
  }

  // For each place in the block, how far the indices together lead into `indexed`.
  std::span<const int64_t> block_offsets(const Tensor& indexed) const {
    const auto totals = call_->workspace().scratch<int64_t>(element_count(block_));
    std::fill(totals.begin(), totals.end(), 0);
    for_each_subscript(*call_, [&](const Tensor& index, size_t dim) {
      const auto offsets = call_->workspace().scratch<int64_t>(index.numel());
      const Dims own_sizes = is_mask(index) ? read_mask(index, indexed, dim, offsets)
                                            : read_integers(index, indexed, dim, offsets);
      const Tensor spread = broadcast_to(Tensor::without_data(DType::Int64, own_sizes), block_);
      size_t place = 0;
      for_each_offset<1>({&spread}, [&](const auto& at) { totals[place++] += offsets[at[0]]; });
    });
    return totals;
  }

  // These two turn one index into offsets, and return the shape that the offsets have.
  static Dims read_mask(const Tensor& mask, const Tensor& indexed, size_t dim,
                        std::span<int64_t> offsets) {
    const Tensor masked{indexed.dtype, mask.sizes,
                        Dims::of(std::span(indexed.strides.begin() + dim, mask.rank()))};
    int64_t count = 0;
    for_each_offset<2>({&mask, &masked}, [&](const auto& at) {
      if (load_integer(mask, at[0]) != 0) offsets[count++] = at[1];
    });
    return {count};
  }

  static Dims read_integers(const Tensor& integers, const Tensor& indexed, size_t dim,
                            std::span<int64_t> offsets) {
    const int64_t size = indexed.sizes[dim];
    for_each_integer(integers, [&](int64_t index, int64_t position) {
      if (index < -size || index >= size) fail_on_index(index, position, dim, size);
      offsets[position] = (index < 0 ? index + size : index) * indexed.strides[dim];
    });
    return integers.sizes;
  }

  const Call* call_;
  std::bitset<Dims::kMaxRank> indexed_;
  Dims block_;
  size_t block_start_ = 0;
  bool is_exact_ = true;
};

void index_shape(const Call& call) {
  call.shape_result(0, call.tensor(0).dtype, Subscript(call).sizes());
}

void index_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor& result = call.result();
  Subscript(call).for_each_chosen(
      self, result, [&](int64_t from, int64_t to) { copy_element(result, to, self, from); });
}

void index_put_shape(const Call& call) {
  const Subscript subscript(call);
  if (subscript.is_exact()) broadcast_to(call.tensor(2), subscript.sizes());
  shape_like_self(call);
}

void index_put_in_place(const Call& call) {
  const Tensor& result = call.result();
  const Tensor& values = call.tensor(2);
  const UpdateElement update = call.flag(3) ? accumulate_element : copy_element;
  Subscript(call).for_each_chosen(
      result, values, [&](int64_t to, int64_t from) { update(result, to, values, from); });
}

void index_put_kernel(const Call& call) {
  copy_elements(call.result(), call.tensor(0));
  index_put_in_place(call);
}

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

void add_subscript_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kGather).add({"aten::index.Tensor_out", "Tensor",
                            "Tensor self, Tensor?[] indices -> Tensor", index_shape, index_kernel});
  table.group(kScatter).add({
      {"aten::index_put.out", "default",
       "Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False -> Tensor",
       index_put_shape, index_put_kernel},
      {"aten::index_put_", "default",
       "Tensor! self, Tensor?[] indices, Tensor values, bool accumulate=False -> self",
       index_put_shape, index_put_in_place},
      {"aten::masked_scatter.out", "default", "Tensor self, Tensor mask, Tensor source -> Tensor",
       masked_scatter_shape, masked_scatter_kernel},
  });
  table.group(kGather.with(&Traits::has_data_dependent_sizes))
      .add({"aten::masked_select.out", "default", "Tensor self, Tensor mask -> Tensor",
            masked_select_shape, masked_select_kernel});
  table.group(exact(Family::Other).with(&Traits::has_data_dependent_sizes))
      .add(
          {"aten::nonzero.out", "default", "Tensor self -> Tensor", nonzero_shape, nonzero_kernel});
}

}  // namespace etlens::movement
