// The operators that depend on the order of elements: scans, topk and bucketize.
#include <etlens/ops/families.h>
#include <etlens/ops/math/elementwise.h>
#include <etlens/ops/math/lanes.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

size_t dim_argument(const Call& call, size_t index) {
  return wrap_dim(call.integer(index), call.tensor(0).rank());
}

// Calls `visit` as `Lanes::for_each` does. An empty tensor may have countless lanes, all empty.
template <class Visit>
void for_each_lane_along(const Tensor& tensor, size_t dim, Visit visit) {
  if (tensor.numel() > 0) Lanes(tensor, {static_cast<int64_t>(dim)}, true).for_each(visit);
}

void cumsum_shape(const Call& call) {
  dim_argument(call, 1);
  call.shape_result(0, total_dtype(call, 2), call.tensor(0).sizes);
}

void cumsum_kernel(const Call& call) {
  const size_t dim = dim_argument(call, 1);
  const Tensor& out = call.result();
  with_number_type(out.dtype, [&]<class T>(T) {
    for_each_lane_along(call.tensor(0), dim, [&](const Tensor& lane, const Dims& index) {
      T sum = 0;
      int64_t position = 0;
      for_each_number<T>(lane, out.dtype, [&](T x) {
        sum = sum_of(sum, x);
        store_in_lane(out, index, dim, position++, sum);
      });
    });
  });
}

template <class T>
struct Placed {
  T value;
  int64_t position;
};

void shape_values_and_positions(const Call& call, const Dims& sizes) {
  call.shape_result(0, call.tensor(0).dtype, sizes);
  call.shape_result(1, DType::Int64, sizes);
}

template <class T>
void store_placed(const Call& call, const Dims& index, size_t dim, int64_t at, Placed<T> placed) {
  store_in_lane(call.result(0), index, dim, at, placed.value);
  store_in_lane(call.result(1), index, dim, at, placed.position);
}

void cummin_shape(const Call& call) {
  dim_argument(call, 1);
  shape_values_and_positions(call, call.tensor(0).sizes);
}

// Of equal elements the last one counts.
void cummin_kernel(const Call& call) {
  const size_t dim = dim_argument(call, 1);
  with_number_type(call.tensor(0).dtype, [&]<class T>(T) {
    for_each_lane_along(call.tensor(0), dim, [&](const Tensor& lane, const Dims& index) {
      Placed<T> least{load<T>(lane, 0), 0};
      int64_t position = 0;
      for_each_number<T>(lane, lane.dtype, [&](T x) {
        if (!goes_before(Order::Ascending, least.value, x)) least = {x, position};
        store_placed(call, index, dim, position++, least);
      });
    });
  });
}

int64_t lane_length(const Tensor& tensor, size_t dim) {
  return tensor.rank() > 0 ? tensor.sizes[dim] : 1;
}

void topk_shape(const Call& call) {
  const int64_t k = call.integer(1);
  const size_t dim = dim_argument(call, 2);
  const int64_t length = lane_length(call.tensor(0), dim);
  require(k >= 0 && k <= length, "it cannot take the top {} of {} elements", k, length);
  Dims sizes = call.tensor(0).sizes;
  if (!sizes.empty()) sizes[dim] = k;
  shape_values_and_positions(call, sizes);
}

// Moves the top `k` to the front, with NaN as the largest number. Which of equal elements win is
// unspecified, but choosing the algorithm as PyTorch does gives its answer with the same library.
template <class T>
void select_top(std::span<Placed<T>> items, int64_t k, bool largest, bool sorted) {
  const auto is_before = [largest](const Placed<T>& a, const Placed<T>& b) {
    return goes_before(Order::Descending, (largest ? a : b).value, (largest ? b : a).value);
  };
  if (k <= std::ssize(items) / 64) {
    return std::partial_sort(items.begin(), items.begin() + k, items.end(), is_before);
  }
  std::nth_element(items.begin(), items.begin() + (k - 1), items.end(), is_before);
  if (sorted) std::sort(items.begin(), items.begin() + (k - 1), is_before);
}

void topk_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const size_t dim = dim_argument(call, 2);
  if (call.result().numel() == 0) return;
  const int64_t k = lane_length(call.result(), dim);
  with_number_type(self.dtype, [&]<class T>(T) {
    const auto items = call.workspace().scratch<Placed<T>>(lane_length(self, dim));
    for_each_lane_along(self, dim, [&](const Tensor& lane, const Dims& index) {
      int64_t position = 0;
      for_each_number<T>(lane, lane.dtype, [&](T x) {
        items[position] = {x, position};
        ++position;
      });
      select_top(items, k, call.flag(3), call.flag(4));
      for (int64_t i = 0; i < k; ++i) store_placed(call, index, dim, i, items[i]);
    });
  });
}

void bucketize_shape(const Call& call) {
  if (call.tensor(1).rank() != 1) {
    fail("the boundaries should be a vector, but are {}", type_string(call.tensor(1)));
  }
  shape_broadcast_result(call, 1, call.flag(2) ? DType::Int32 : DType::Int64);
}

void bucketize_kernel(const Call& call) {
  const Tensor& boundaries = call.tensor(1);
  const bool is_right = call.flag(3);
  const DType dtype = working_dtype(call, 2, Domain::All);
  with_number_type(dtype, [&]<class T>(T zero) {
    for (TermCursor cursor(call, 1, dtype); !cursor.is_done();) {
      const T x = cursor.term(0, zero);
      int64_t low = 0;
      for (int64_t high = boundaries.sizes[0]; low < high;) {
        const int64_t middle = std::midpoint(low, high);
        const T boundary = load_as<T>(dtype, boundaries, middle * boundaries.strides[0]);
        if (is_right ? x < boundary : x <= boundary) {
          high = middle;
        } else {
          low = middle + 1;
        }
      }
      cursor.put_exactly(low);
    }
  });
}

}  // namespace

void add_ordering_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kOther).add({"aten::cumsum.out", "default",
                           "Tensor self, int dim, ScalarType? dtype=None -> Tensor", cumsum_shape,
                           cumsum_kernel});
  table.group(kSort).add({"aten::cummin.out", "default", "Tensor self, int dim -> Tensor, Tensor",
                          cummin_shape, cummin_kernel});
  table.group(kSort.with(NonFinite::Masked))
      .add({"aten::topk.values", "default",
            "Tensor self, int k, int dim=-1, bool largest=True, bool sorted=True -> Tensor, Tensor",
            topk_shape, topk_kernel});
  table.group(exact(Family::Other))
      .add({
          {"aten::bucketize.Tensor_out", "Tensor",
           "Tensor self, Tensor boundaries, bool out_int32=False, bool right=False -> Tensor",
           bucketize_shape, bucketize_kernel},
          {"aten::bucketize.Scalar_out", "Scalar",
           "Scalar self, Tensor boundaries, bool out_int32=False, bool right=False -> Tensor",
           bucketize_shape, bucketize_kernel},
      });
}

}  // namespace etlens
