// The stock runtime pools only planes. A line is a plane with one row, and a volume is pooled plane
// by plane and then in depth.
#include <algorithm>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// A setting for lines or for a volume's planes, as one for planes.
Term for_planes(const List& setting, int64_t neutral) {
  return List{setting.size() == 1 ? Term(neutral) : setting[setting.size() - 2], setting.back()};
}

// A volume's setting for its depth, where each plane is laid out as a row.
Term for_depth(const List& setting, const Term& neutral) { return List{setting[0], neutral}; }

Term as_planes(const Term& x, int64_t dimensions) {
  if (dimensions == 1) return x.unsqueeze(-2);
  return dimensions == 2 ? x : reshape_before(x, -3, {product_of(sizes_before(x, -3))});
}

Term as_lines(const Term& planes) { return reshape_from(planes, -2, {planes.size(-1)}); }

Term planes_as_rows(const Term& planes) {
  return reshape_from(planes, -2, {product_of(sizes_from(planes, -2))});
}

Term rows_as_volume(const Term& rows, const Term& input, const Term& planes) {
  return rows.reshape(
      joined(sizes_before(input, -3), joined({rows.size(1)}, sizes_from(planes, -2))));
}

struct PoolWindow {
  List kernel, stride, padding;

  PoolWindow(const Site& at, int64_t dimensions)
      : kernel(per_dimension(at[1], dimensions)),
        stride(at[2].items().empty() ? kernel : per_dimension(at[2], dimensions)),
        padding(per_dimension(at[3], dimensions)) {}

  List over_planes(const Term& planes) const {
    return {planes, for_planes(kernel, 1), for_planes(stride, 1), for_planes(padding, 0)};
  }
  List over_depth(const Term& planes) const {
    return {planes_as_rows(planes), for_depth(kernel, 1), for_depth(stride, 1),
            for_depth(padding, 0)};
  }
};

// The position of each element within its plane, volume or line.
Term flat_positions(const Site& at, const Term& x, int64_t dimensions) {
  const List extent = sizes_from(x, -dimensions);
  return at.arange(product_of(extent)).reshape(extent);
}

// The values of `x` and their indices, by the stock kernel.
List pool_maxima(const Site& at, const Term& x, int64_t dimensions) {
  const PoolWindow window(at, dimensions);
  const List dilation = per_dimension(at[4], dimensions);
  const auto pool = [&](const List& arguments, const Term& spacing) {
    return at.emit("max_pool2d_with_indices", joined(arguments, {spacing, at[5]})).items();
  };
  List planes = pool(window.over_planes(as_planes(x, dimensions)), for_planes(dilation, 1));
  if (dimensions == 1) return {as_lines(planes[0]), as_lines(planes[1])};
  if (dimensions == 2) return planes;

  const List rows = pool(window.over_depth(planes[0]), for_depth(dilation, 1));
  const Term depth = floor_divide(rows[1], rows[1].size(-1));
  const Term within_plane = planes_as_rows(planes[1]).op("gather", {1, depth});
  const Term indices = depth * product_of(sizes_from(x, -2)) + within_plane;
  return {rows_as_volume(rows[0], x, planes[0]), rows_as_volume(indices, x, planes[0])};
}

Term max_pool(const Site& at, int64_t dimensions) { return pool_maxima(at, at[0], dimensions)[0]; }

// PyTorch gives the index of a window's last NaN, which the stock kernel passes over. The values
// get their NaNs from a later pass, once it is known where the pooling runs.
List max_pool_with_indices(const Site& at, int64_t dimensions) {
  List results = pool_maxima(at, at[0], dimensions);
  if (!is_floating(at[0].dtype())) return results;
  const Term marks = choose(at[0].op("isnan"), flat_positions(at, at[0], dimensions), -1);
  const Term last_nan = pool_maxima(at, marks, dimensions)[0];
  return {results[0], choose(last_nan.op("ge.Scalar", {0}), last_nan, results[1])};
}

Term average_pool(const Site& at, int64_t dimensions) {
  const PoolWindow window(at, dimensions);
  const auto pool = [&](const List& arguments, const Term& divisor) {
    return at.emit("avg_pool2d", joined(arguments, {at[4], at[5], divisor}));
  };
  if (dimensions < 3) {
    const Term planes = pool(window.over_planes(as_planes(at[0], dimensions)), at[6]);
    return dimensions == 1 ? as_lines(planes) : planes;
  }
  const auto pool_volume = [&](const Term& x, const Term& divisor) {
    const Term planes = pool(window.over_planes(as_planes(x, dimensions)), divisor);
    const Term rows = pool(window.over_depth(planes), divisor.is_none() ? Term() : Term(1));
    return rows_as_volume(rows, x, planes);
  };
  if (is_floating(at[0].dtype())) return pool_volume(at[0], at[6]);
  // Integers are divided only once, since each division truncates.
  const Term ones = at.full(joined({1}, sizes_from(at[0], -3)), 1, DType::Float64);
  const Term counts = (pool_volume(ones, 1) / pool_volume(ones, at[6])).op("round");
  return pool_volume(at[0], 1).op("div.Tensor_mode", {counts.to(at[0].dtype()), "trunc"});
}

Term adaptive_average_pool(const Site& at, int64_t dimensions) {
  const Term& x = at[0];
  const List sizes = per_dimension(at[1], dimensions);
  if (std::ranges::all_of(sizes, [](const Term& n) { return n.known_integer() == 1; })) {
    return x.op("mean.dim", {last_dims(x, dimensions), true});
  }
  Term planes = at.emit("_adaptive_avg_pool2d", {as_planes(x, dimensions), for_planes(sizes, 1)});
  if (dimensions < 3) return dimensions == 1 ? as_lines(planes) : planes;
  const Term rows = planes_as_rows(planes);
  return rows_as_volume(at.emit("_adaptive_avg_pool2d", {rows, for_depth(sizes, rows.size(-1))}), x,
                        planes);
}

// Replaces `dim` with two: `count` windows, and the places in each. A short window repeats its last
// element.
Term adaptive_windows(const Site& at, const Term& x, int64_t dim, const Term& count) {
  const Term size = x.size(dim);
  const Term least = floor_divide(size, count);
  if (count.known_integer() == 1 || (size - least * count).known_integer() == 0) {
    return unflatten(x, dim, {count, least});
  }
  const Term scaled = (at.arange(count) * size).unsqueeze(1);
  const Term first = floor_divide(scaled, count);
  const Term last = floor_divide(scaled + (size - 1), count);
  return pick(x, dim, (first + at.arange(least + 2)).op("minimum", {last}));
}

// Going from the last dimension backward gives ties to the first element, and NaNs to the
// last, as PyTorch does.
Term adaptive_max_pool(const Site& at, int64_t dimensions) {
  const List counts = per_dimension(at[1], dimensions);
  Term values = at[0];
  Term indices = flat_positions(at, values, dimensions).expand(values.sizes());
  for (int64_t i = dimensions - 1; i >= 0; --i) {
    const int64_t dim = values.wrap(i - dimensions);
    const Term windows = adaptive_windows(at, values, dim, counts[i]);
    const Term places = adaptive_windows(at, indices, dim, counts[i]);
    const Term best = windows.op("argmax", {dim + 1, true});
    values = windows.op("amax", {Term(List{dim + 1})});
    indices = places.op("gather", {dim + 1, best}).reshape(values.sizes());
    if (!is_floating(values.dtype())) continue;
    const Term last_nan = choose(windows.op("isnan"), places, -1).op("amax", {Term(List{dim + 1})});
    indices = choose(values.op("isnan"), last_nan, indices);
  }
  return List{values, indices};
}

Term max_unpool(const Site& at) {
  const List extent = at[2].items();
  const List batch = sizes_before(at[0], -std::ssize(extent));
  const List flat = {product_of(batch), product_of(sizes_from(at[0], -std::ssize(extent)))};
  const Term zeros = at.full({flat[0], product_of(extent)}, 0, at[0].dtype());
  return zeros.op("scatter.src", {1, at[1].reshape(flat), at[0].reshape(flat)})
      .reshape(joined(batch, extent));
}

}  // namespace

void add_pooling_rules(Rules& rules) {
  constexpr std::string_view kMax =
      "self, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False";
  constexpr std::string_view kAverage =
      "self, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "
      "divisor_override=None";
  constexpr std::string_view kAdaptive = "self, output_size";
  rules.add({
      {"max_pool1d", kMax, bind_back(max_pool, 1)},
      {"max_pool2d", kMax, bind_back(max_pool, 2)},
      {"max_pool3d", kMax, bind_back(max_pool, 3)},
      {"max_pool1d_with_indices", kMax, bind_back(max_pool_with_indices, 1)},
      {"max_pool2d_with_indices", kMax, bind_back(max_pool_with_indices, 2)},
      {"max_pool3d_with_indices", kMax, bind_back(max_pool_with_indices, 3)},
      {"avg_pool1d", kAverage, bind_back(average_pool, 1)},
      {"avg_pool2d", kAverage, bind_back(average_pool, 2)},
      {"adaptive_avg_pool1d", kAdaptive, bind_back(adaptive_average_pool, 1)},
      {"adaptive_avg_pool2d _adaptive_avg_pool2d", kAdaptive, bind_back(adaptive_average_pool, 2)},
      {"adaptive_max_pool1d", kAdaptive, bind_back(adaptive_max_pool, 1)},
      {"adaptive_max_pool2d", kAdaptive, bind_back(adaptive_max_pool, 2)},
      {"adaptive_max_pool3d", kAdaptive, bind_back(adaptive_max_pool, 3)},
      {"max_unpool2d max_unpool3d", "self, indices, output_size", max_unpool},
  });
  rules.add_in_float32({
      {"avg_pool3d", kAverage, bind_back(average_pool, 3)},
      {"adaptive_avg_pool3d _adaptive_avg_pool3d", kAdaptive, bind_back(adaptive_average_pool, 3)},
  });
}

}  // namespace etlens::compiler::decompositions
