// Copies that repeat, reorder or skip elements, as reshapes, slices and concatenations.
#include <cmath>

#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>

namespace etlens::xnnpack {
namespace {

using namespace compiler::decompositions;

// A spelling that reshapes is of use only if XNNPACK can.
bool can_be_reshaped(const CallSite& at) { return at.result_type().dynamic_size_count() <= 1; }

bool can_split_a_dim(const CallSite& at) {
  return can_be_reshaped(at) && at.result_type().rank() < kMostDims;
}

// A weight is expanded before the call, at no cost to it.
Term expand_as_product(const CallSite& at) {
  if (at.function.is_weight(at[0].argument())) return {};
  const Term x = with_rank(at[0], std::ssize(at[1].items()));
  List counts = at[1].items();
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (at.type(x).sizes[dim] == at.result_type().sizes[dim]) counts[dim] = 1;
  }
  return x * at.full(counts, 1, x.dtype());
}

// Repeats each element along `dim`, or with `tiles` the whole dimension.
Term repeated_along(const Term& x, int64_t dim, const Term& count, bool tiles) {
  if (equals(count, 1)) return x;
  const int64_t added = tiles ? dim : dim + 1;
  const Term spaced = x.unsqueeze(added);
  return spaced.expand(with_size(spaced, added, count))
      .reshape(with_size(x, dim, x.size(dim) * count));
}

Term spelled_repeat(const CallSite& at) {
  if (!can_split_a_dim(at) || at.function.is_weight(at[0].argument())) return {};
  const List counts = at[1].items();
  Term x = with_rank(at[0], std::ssize(counts));
  for (int64_t dim = 0; dim < x.rank(); ++dim) x = repeated_along(x, dim, counts[dim], true);
  return x;
}

Term spelled_nearest(const CallSite& at) {
  if (!can_be_reshaped(at)) return {};
  List factors;
  for (const int64_t dim : {2, 3}) {
    const int64_t factor = at.result_type().bounds[dim] / at.type(at[0]).bounds[dim];
    if (at.type(at[0]).sizes[dim] * factor != at.result_type().sizes[dim]) return {};
    factors.emplace_back(factor);
  }
  const List sizes = at[0].sizes();
  return at[0]
      .reshape({sizes[0], sizes[1], sizes[2], 1, sizes[3], 1})
      .expand({sizes[0], sizes[1], sizes[2], factors[0], sizes[3], factors[1]})
      .reshape({sizes[0], sizes[1], sizes[2] * factors[0], sizes[3] * factors[1]});
}

Term spelled_pixel_shuffle(const CallSite& at) {
  if (!can_be_reshaped(at) || at[0].rank() != 4) return {};
  const List n = at[0].sizes();
  const Term& factor = at[1];
  const Term channels = floor_divide(n[1], factor * factor);
  return at[0]
      .reshape({n[0], channels, factor, factor, n[2], n[3]})
      .permute({0, 1, 4, 2, 5, 3})
      .reshape({n[0], channels, n[2] * factor, n[3] * factor});
}

Term spelled_pixel_unshuffle(const CallSite& at) {
  if (!can_be_reshaped(at) || at[0].rank() != 4) return {};
  const List n = at[0].sizes();
  const Term& factor = at[1];
  const Term rows = floor_divide(n[2], factor);
  const Term columns = floor_divide(n[3], factor);
  return at[0]
      .reshape({n[0], n[1], rows, factor, columns, factor})
      .permute({0, 1, 3, 5, 2, 4})
      .reshape({n[0], n[1] * factor * factor, rows, columns});
}

// Every second element, say, is one column of the dimension split into pairs.
Term slice_with_step(const CallSite& at) {
  const int64_t step = at[4].integer();
  if (step == 1 || !can_split_a_dim(at)) return {};
  const int64_t dim = at[0].wrap(at[1].integer());
  const int64_t size = at[0].size(dim).integer();
  const int64_t count = at.result_type().sizes[dim].constant().value_or(0);
  const int64_t given = or_else(at[2], 0).integer();
  const int64_t start = given < 0 ? std::max<int64_t>(given + size, 0) : given;
  if (count == 1) return at[0].slice(dim, start, start + 1);
  const int64_t first = std::min(start, size - count * step);
  if (first < 0 || count == 0) return {};
  return unflatten(at[0].slice(dim, first, first + count * step), dim, {count, step})
      .op("select.int", {dim + 1, start - first});
}

Term concatenation_in_steps(const CallSite& at) {
  const auto most = static_cast<ptrdiff_t>(concatenated_count(Kind::Concatenate5));
  const List parts = at[0].items();
  if (std::ssize(parts) <= most) return {};
  List joined_parts;
  for (auto first = parts.begin(); first != parts.end();) {
    const auto last = first + std::min(most, parts.end() - first);
    joined_parts.push_back(concatenate(at, List(first, last), at[1].integer()));
    first = last;
  }
  return concatenate(at, joined_parts, at[1].integer());
}

Term spelled_roll(const CallSite& at) {
  Term x = at[0];
  const std::vector<int64_t> shifts = at[1].integers();
  const std::vector<int64_t> dims = at[2].integers();
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = x.size(dims[i]).integer();
    const int64_t cut = size > 0 ? (size - shifts.at(i) % size) % size : 0;
    if (cut == 0) continue;
    x = concatenate(at, {x.slice(dims[i], cut, size), x.slice(dims[i], 0, cut)}, dims[i]);
  }
  return x;
}

// Each added row or column is a slice, so this is for narrow borders.
Term spelled_border(const CallSite& at, bool reflects) {
  constexpr int64_t kWidestBorder = 4;
  const std::vector<int64_t> amounts = at[1].integers();
  if (std::ranges::max(amounts) > kWidestBorder) return {};
  Term x = at[0];
  for (size_t i = 0; i < amounts.size(); i += 2) {
    const int64_t dim = x.rank() - 1 - static_cast<int64_t>(i / 2);
    const auto row = [&](int64_t index) { return x.slice(dim, index, index + 1); };
    List parts;
    for (int64_t k = amounts[i]; k > 0; --k) parts.push_back(row(reflects ? k : 0));
    parts.push_back(x);
    for (int64_t k = 1; k <= amounts[i + 1]; ++k) {
      parts.push_back(row(x.size(dim).integer() - 1 - (reflects ? k : 0)));
    }
    x = concatenate(at, parts, dim);
  }
  return x;
}

// XNNPACK leaves its own padding out of the divisor, but counts zeros that were added before.
Term pooling_with_counted_padding(const CallSite& at) {
  const List padding = per_dimension(at[3], 2);
  if (at[4].flag() || !at[5].flag() || (equals(padding[0], 0) && equals(padding[1], 0))) return {};
  const Term padded =
      at[0].op("constant_pad_nd", {Term(List{padding[1], padding[1], padding[0], padding[0]})});
  return at.emit("avg_pool2d", {padded, at[1], at[2], List{0, 0}, false, true, at[6]});
}

Term even_adaptive_pooling(const CallSite& at) {
  List window;
  for (const int64_t dim : {-2, -1}) {
    const int64_t size = at[0].size(dim).integer();
    const int64_t count = at[1].integers().at(dim + 2);
    if (size % count != 0) return {};
    window.emplace_back(size / count);
  }
  if (equals(product_of(window), 1)) return at[0];
  return at.emit("avg_pool2d", {at[0], window, window});
}

}  // namespace

void add_movement_spellings(Spellings& spellings) {
  const auto reflected = [](const CallSite& at) { return spelled_border(at, true); };
  const auto replicated = [](const CallSite& at) { return spelled_border(at, false); };
  spellings.insert({
      {"aten::_adaptive_avg_pool2d.out", even_adaptive_pooling},
      {"aten::avg_pool2d.out", pooling_with_counted_padding},
      {"aten::cat.out", concatenation_in_steps},
      {"aten::expand_copy.out", expand_as_product},
      {"aten::pixel_shuffle.out", spelled_pixel_shuffle},
      {"aten::pixel_unshuffle.out", spelled_pixel_unshuffle},
      {"aten::reflection_pad1d.out", reflected},
      {"aten::reflection_pad2d.out", reflected},
      {"aten::repeat.out", spelled_repeat},
      {"aten::replication_pad1d.out", replicated},
      {"aten::replication_pad2d.out", replicated},
      {"aten::roll.out", spelled_roll},
      {"aten::slice_copy.Tensor_out", slice_with_step},
      {"aten::upsample_nearest2d.vec_out", spelled_nearest},
  });
}

}  // namespace etlens::xnnpack
