// The operators that reduce each lane to a number, and the distances between the rows of matrices.
// A `LaneRule` reads from the arguments which the lanes are, so that the overloads of an operator
// share their kernel.
#include <etlens/ops/families.h>
#include <etlens/ops/math/lanes.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

using LaneRule = Lanes (*)(const Call&);

Lanes whole_tensor(const Call& call) {
  return {call.tensor(0), identity_order(call.tensor(0).rank()), false};
}

// Argument 1 lists the dimensions, and listing none means all.
Lanes lanes_along_list(const Call& call, bool keepdim) {
  const Tensor& self = call.tensor(0);
  const Dims dims = call.integers(1);
  return {self, dims.empty() ? identity_order(self.rank()) : dims, keepdim};
}

Lanes listed_dims(const Call& call) { return lanes_along_list(call, call.flag(2)); }
Lanes variance_dims(const Call& call) { return lanes_along_list(call, call.flag(3)); }

// For `any` alone, only None means all.
Lanes exactly_listed_dims(const Call& call) {
  if (call.is_none(1)) return listed_dims(call);
  return {call.tensor(0), call.integers(1), call.flag(2)};
}

// Stores `reduce(lane)` for each lane.
template <class Reduce>
void reduce_lanes(const Lanes& lanes, const Tensor& out, Reduce reduce) {
  lanes.for_each([&](const Tensor& lane, const Dims& index) {
    store(out, offset_of(out, index), reduce(lane));
  });
}

template <class T>
T lane_sum(const Tensor& lane, DType dtype) {
  T sum = 0;
  for_each_number<T>(lane, dtype, [&](T x) { sum = sum_of(sum, x); });
  return sum;
}

double lane_mean(const Tensor& lane) {
  return lane_sum<double>(lane, lane.dtype) / static_cast<double>(lane.numel());
}

template <LaneRule kLanes, size_t kDtype>
void total_shape(const Call& call) {
  call.shape_result(0, total_dtype(call, kDtype), kLanes(call).sizes());
}

// As in PyTorch, a total converts the elements to its result's dtype first.
template <LaneRule kLanes>
void sum_kernel(const Call& call) {
  const Tensor& out = call.result();
  with_number_type(out.dtype, [&]<class T>(T) {
    reduce_lanes(kLanes(call), out,
                 [&](const Tensor& lane) { return lane_sum<T>(lane, out.dtype); });
  });
}

template <LaneRule kLanes>
void prod_kernel(const Call& call) {
  const Tensor& out = call.result();
  with_number_type(out.dtype, [&]<class T>(T) {
    reduce_lanes(kLanes(call), out, [&](const Tensor& lane) {
      T product = 1;
      for_each_number<T>(lane, out.dtype, [&](T x) { product = product_of(product, x); });
      return product;
    });
  });
}

template <LaneRule kLanes, size_t kDtype>
void mean_shape(const Call& call) {
  require_floating(total_dtype(call, kDtype));
  total_shape<kLanes, kDtype>(call);
}

template <LaneRule kLanes>
void mean_kernel(const Call& call) {
  reduce_lanes(kLanes(call), call.result(), lane_mean);
}

template <LaneRule kLanes>
void any_shape(const Call& call) {
  const bool is_bytes = call.tensor(0).dtype == DType::UInt8;
  call.shape_result(0, is_bytes ? DType::UInt8 : DType::Bool, kLanes(call).sizes());
}

template <LaneRule kLanes>
void any_kernel(const Call& call) {
  reduce_lanes(kLanes(call), call.result(), [](const Tensor& lane) {
    return int64_t{lane_sum<int64_t>(lane, DType::Bool) > 0};
  });
}

void variance_shape(const Call& call) {
  const DType dtype = call.tensor(0).dtype;
  require_floating(dtype);
  call.shape_result(0, dtype, variance_dims(call).sizes());
}

// Argument 2 is the correction, or `unbiased`, which as a number is the same.
void variance_kernel(const Call& call) {
  const double correction = call.optional_real(2).value_or(1);
  reduce_lanes(variance_dims(call), call.result(), [&](const Tensor& lane) {
    const double mean = lane_mean(lane);
    double squares = 0;
    for_each_number<double>(lane, lane.dtype,
                            [&](double x) { squares += (x - mean) * (x - mean); });
    return squares / std::max(0.0, static_cast<double>(lane.numel()) - correction);
  });
}

void variance_and_mean_shape(const Call& call) {
  variance_shape(call);
  call.shape_result(1, call.tensor(0).dtype, call.result(0).sizes);
}

void variance_and_mean_kernel(const Call& call) {
  variance_kernel(call);
  reduce_lanes(variance_dims(call), call.result(1), lane_mean);
}

// What an operator gives of each lane's first element in some order.
enum class Picked { Value, Position, Both };

template <LaneRule kLanes, Picked kPicked>
void pick_shape(const Call& call) {
  const Lanes lanes = kLanes(call);
  if (lanes.length() == 0) {
    fail("it has no elements to choose from in {}", type_string(call.tensor(0)));
  }
  const DType dtype = kPicked == Picked::Position ? DType::Int64 : call.tensor(0).dtype;
  call.shape_result(0, dtype, lanes.sizes());
  if (kPicked == Picked::Both) call.shape_result(1, DType::Int64, lanes.sizes());
}

void pick_from_lanes(const Call& call, const Lanes& lanes, Picked picked, Order order) {
  with_number_type(call.tensor(0).dtype, [&]<class T>(T) {
    lanes.for_each([&](const Tensor& lane, const Dims& index) {
      T best = load<T>(lane, 0);
      int64_t best_position = 0;
      int64_t position = 0;
      for_each_number<T>(lane, lane.dtype, [&](T x) {
        if (goes_before(order, x, best)) {
          best = x;
          best_position = position;
        }
        ++position;
      });
      const Tensor& values = call.result(0);
      const Tensor& positions = call.result(picked == Picked::Both ? 1 : 0);
      if (picked != Picked::Position) store(values, offset_of(values, index), best);
      if (picked != Picked::Value) store(positions, offset_of(positions, index), best_position);
    });
  });
}

template <LaneRule kLanes, Picked kPicked, Order kOrder>
Operator picker(std::string name, std::string_view graph_overload, std::string_view signature) {
  return {std::move(name), graph_overload, signature, pick_shape<kLanes, kPicked>,
          [](const Call& call) { pick_from_lanes(call, kLanes(call), kPicked, kOrder); }};
}

template <Order kOrder>
void add_pickers(OperatorTable& table, std::string_view name, Traits extreme) {
  table.group(extreme).add({
      picker<whole_tensor, Picked::Value, kOrder>(format("aten::{}.unary_out", name), "default",
                                                  "Tensor self -> Tensor"),
      picker<listed_dims, Picked::Value, kOrder>(
          format("aten::a{}.out", name), "default",
          "Tensor self, int[] dim=[], bool keepdim=False -> Tensor"),
  });
  table.group(extreme.with(Indexing::DimOrAll))
      .add(picker<listed_dims, Picked::Position, kOrder>(
          format("aten::arg{}.out", name), "default",
          "Tensor self, int? dim=None, bool keepdim=False -> Tensor"));
  table.group(extreme.with(Indexing::DimOrLast))
      .add(picker<listed_dims, Picked::Both, kOrder>(
          format("aten::{0}.dim_{0}", name), "dim",
          "Tensor self, int dim, bool keepdim=False -> Tensor, Tensor"));
}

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

void add_reduction_operators(OperatorTable& table) {
  using namespace traits;
  constexpr std::string_view kTotal = "Tensor self, ScalarType? dtype=None -> Tensor";
  constexpr std::string_view kTotalAlongDims =
      "Tensor self, int[]? dim, bool keepdim=False, ScalarType? dtype=None -> Tensor";
  table.group(kReduction)
      .add({
          {"aten::sum.IntList_out", "dim_IntList", kTotalAlongDims, total_shape<listed_dims, 3>,
           sum_kernel<listed_dims>},
          {"aten::prod.out", "default", kTotal, total_shape<whole_tensor, 1>,
           prod_kernel<whole_tensor>},
          {"aten::prod.int_out", "dim_int",
           "Tensor self, int dim, bool keepdim=False, ScalarType? dtype=None -> Tensor",
           total_shape<listed_dims, 3>, prod_kernel<listed_dims>},
          {"aten::var.out", "dim",
           "Tensor self, int[]? dim, bool unbiased=True, bool keepdim=False -> Tensor",
           variance_shape, variance_kernel},
          {"aten::var.correction_out", "correction",
           "Tensor self, int[]? dim=None, Scalar? correction=None, bool keepdim=False -> Tensor",
           variance_shape, variance_kernel},
          {"aten::var_mean.correction_out", "correction",
           "Tensor self, int[]? dim=None, Scalar? correction=None, bool keepdim=False "
           "-> Tensor, Tensor",
           variance_and_mean_shape, variance_and_mean_kernel},
      });
  table.group(kReduction.with(Layout::LikeOperands))
      .add({
          {"aten::mean.out", "dim", kTotalAlongDims, mean_shape<listed_dims, 3>,
           mean_kernel<listed_dims>},
          {"aten::mean.dtype_out", "default", kTotal, mean_shape<whole_tensor, 1>,
           mean_kernel<whole_tensor>},
      });
  table.group(exact(Family::Reduction))
      .add({
          {"aten::any.all_out", "default", "Tensor self -> Tensor", any_shape<whole_tensor>,
           any_kernel<whole_tensor>},
          {"aten::any.out", "dim", "Tensor self, int dim, bool keepdim=False -> Tensor",
           any_shape<listed_dims>, any_kernel<listed_dims>},
          {"aten::any.dims_out", "dims",
           "Tensor self, int[]? dim=None, bool keepdim=False -> Tensor",
           any_shape<exactly_listed_dims>, any_kernel<exactly_listed_dims>},
      });
  add_pickers<Order::Ascending>(table, "min", exact(Family::Reduction));
  add_pickers<Order::Descending>(table, "max", exact(Family::Reduction).with(NonFinite::Masked));
  table.group(kOther).add({
      {"aten::_cdist_forward.out", "default",
       "Tensor x1, Tensor x2, float p, int? compute_mode -> Tensor", cdist_shape, cdist_kernel},
      {"aten::_pdist_forward.out", "default", "Tensor self, float p=2 -> Tensor", pdist_shape,
       pdist_kernel},
  });
}

}  // namespace etlens
