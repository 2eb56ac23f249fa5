#include <etlens/compiler/decompose/nn/families.h>

namespace etlens::compiler {

void add_nn_rules(Rules& rules) {
  nn::add_activation_rules(rules);
  nn::add_attention_rules(rules);
  nn::add_convolution_rules(rules);
  nn::add_grid_rules(rules);
  nn::add_linear_rules(rules);
  nn::add_loss_rules(rules);
  nn::add_norm_rules(rules);
  nn::add_padding_rules(rules);
  nn::add_pooling_rules(rules);
  nn::add_quantization_rules(rules);
  nn::add_recurrent_rules(rules);
  nn::add_resampling_rules(rules);
}

namespace nn {
namespace {

// Unlike Term::wrap, this allows the place after the last dimension.
int64_t boundary(const Term& x, int64_t dim) { return dim < 0 ? dim + x.rank() : dim; }

}  // namespace

List sizes_before(const Term& x, int64_t dim) {
  List sizes;
  for (int64_t i = 0; i < boundary(x, dim); ++i) sizes.push_back(x.size(i));
  return sizes;
}

List sizes_from(const Term& x, int64_t dim) {
  List sizes;
  for (int64_t i = boundary(x, dim); i < x.rank(); ++i) sizes.push_back(x.size(i));
  return sizes;
}

Term reshape_before(const Term& x, int64_t dim, const List& sizes) {
  return x.reshape(joined(sizes, sizes_from(x, dim)));
}

Term reshape_from(const Term& x, int64_t dim, const List& sizes) {
  return x.reshape(joined(sizes_before(x, dim), sizes));
}

Term unflatten(const Term& x, int64_t dim, const List& sizes) {
  return reshape_from(x, dim, joined(sizes, sizes_from(x, x.wrap(dim) + 1)));
}

List per_dimension(const Term& setting, int64_t count) {
  require(count >= 0, "a tensor has too few dimensions");
  List items = setting.items();
  if (items.size() == 1) return List(count, items[0]);
  require(std::ssize(items) == count, "a setting has {} numbers, but 1 or {} are expected",
          items.size(), count);
  return items;
}

Term last_dims(const Term& x, int64_t count) {
  std::vector<int64_t> dims;
  for (int64_t dim = x.rank() - count; dim < x.rank(); ++dim) dims.push_back(dim);
  return dims;
}

Term per_channel(const Term& vector, const Term& x) {
  if (vector.is_none()) return vector;
  List sizes(x.rank(), Term(1));
  if (x.rank() > 1) sizes[1] = vector.numel();
  return vector.reshape(sizes);
}

Term scale_and_shift(const Term& x, const Term& weight, const Term& bias) {
  const Term scaled = weight.is_none() ? x : x * weight;
  return bias.is_none() ? scaled : scaled + bias;
}

Term choose(const Site& at, const Term& condition, const Term& a, const Term& b) {
  const DType dtype = (a.is_tensor() ? a : b).dtype();
  const auto tensor = [&](const Term& x) { return x.is_tensor() ? x : at.full({}, x, dtype); };
  return condition.op("where.self", {tensor(a), tensor(b)});
}

Term widened(const Term& x) { return x.dtype() == DType::Float64 ? x : x.to(DType::Float32); }

Term pick(const Term& x, int64_t dim, const Term& positions) {
  const Term picked = x.op("index_select", {x.wrap(dim), positions.reshape({positions.numel()})});
  return unflatten(picked, dim, positions.sizes());
}

Term sliding_windows(const Site& at, const Term& x, int64_t dim, const Term& kernel,
                     const Term& stride, const Term& dilation) {
  const Term count = floor_divide(x.size(dim) - (dilation * (kernel - 1) + 1), stride) + 1;
  return pick(x, dim, (at.arange(kernel) * dilation).unsqueeze(1) + at.arange(count) * stride);
}

Term pad_dimension(const Term& x, int64_t dim, const Term& before, const Term& after) {
  const List untouched(2 * (x.rank() - 1 - x.wrap(dim)), Term(0));
  return x.op("constant_pad_nd", {Term(joined(untouched, {before, after})), 0});
}

}  // namespace nn
}  // namespace etlens::compiler
