#include <etlens/delegates/xnnpack/compile/blob_builder.h>
#include <etlens/delegates/xnnpack/compile/quantized.h>
#include <etlens/delegates/xnnpack/rewrites.h>
#include <etlens/delegates/xnnpack/xnnpack_format.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/views.h>

namespace etlens::xnnpack {
namespace {

bool have_same_order(const Axes& a, const Axes& b) { return without_units(a) == without_units(b); }

Axes without_leading_units(Axes axes) {
  while (!axes.empty() && axes[0] == kUnit) axes.erase(0);
  return axes;
}

Layer listing_layer(Kind kind, size_t input, std::vector<std::vector<uint32_t>> lists) {
  const auto rank = static_cast<uint32_t>(lists[0].size());
  return {.kind = kind, .inputs = {input}, .numbers = {rank}, .lists = std::move(lists)};
}

}  // namespace

Axes axes_in(const ir::Type& type, const Axes& axes, int64_t first) {
  Axes own = axes;
  for (int64_t& axis : own) {
    axis = axis < first || type.sizes[axis - first] == 1 ? kUnit : axis - first;
  }
  return own;
}

Axes without_units(const Axes& axes) {
  Axes others;
  for (const int64_t axis : axes) {
    if (axis != kUnit) others.push_back(axis);
  }
  return others;
}

Axes padded_to(Axes axes, size_t rank) {
  while (axes.size() < rank) axes.insert(0, kUnit);
  return axes;
}

Axes BlobBuilder::axes_of(ir::Id id) const {
  const auto found = forms_.find(id);
  const bool is_there = found != forms_.end() && !found->second.empty();
  return is_there ? found->second.front().axes : plain_axes(function_.type(id));
}

bool BlobBuilder::has_order(ir::Id id, const Axes& axes) const {
  if (function_.constant(id) != nullptr || have_same_order(axes_of(id), axes)) return true;
  const auto found = forms_.find(id);
  return found != forms_.end() && std::ranges::any_of(found->second, [&](const Form& form) {
           return have_same_order(form.axes, axes);
         });
}

BlobValue BlobBuilder::describe(ir::Id id, const Axes& axes) const {
  const ir::Type& type = function_.type(id);
  BlobValue value{type.dtype == DType::Float16 ? Datatype::Float16 : Datatype::Float32};
  for (const int64_t axis : axes) value.sizes.push_back(axis == kUnit ? 1 : type.bounds[axis]);
  if (const std::optional<PerTensor> how = per_tensor_of(type)) {
    value.datatype = type.dtype == DType::Int8 ? Datatype::Int8 : Datatype::UInt8;
    value.quantization = {Quantization::Scheme::PerTensor, how->scale, how->zero_point};
  }
  return value;
}

size_t BlobBuilder::add_value(BlobValue value) {
  blob_.values.push_back(std::move(value));
  return blob_.values.size() - 1;
}

size_t BlobBuilder::add_layer(Layer layer, BlobValue result) {
  layer.output = add_value(std::move(result));
  return blob_.layers.emplace_back(std::move(layer)).output;
}

size_t BlobBuilder::add_input(std::variant<ir::Id, Tensor> argument, BlobValue value) {
  arguments_.push_back(std::move(argument));
  return *blob_.inputs.emplace_back(add_value(std::move(value)));
}

size_t BlobBuilder::filled(Datatype datatype, const Dims& sizes, double number) {
  BlobValue value{datatype, sizes};
  const auto [entry, is_new] = filled_.try_emplace(format("{} {}", type_string(value), number));
  if (!is_new) return entry->second;
  Tensor tensor = Tensor::zeros(dtype_of(datatype), sizes);
  fill_elements(tensor, number);
  return entry->second = add_input(std::move(tensor), std::move(value));
}

const std::vector<BlobBuilder::Form>& BlobBuilder::forms_of(ir::Id id) {
  std::vector<Form>& forms = forms_[id];
  const Axes axes = plain_axes(function_.type(id));
  if (forms.empty()) forms.push_back({add_input(id, describe(id, axes)), axes});
  return forms;
}

// A constant that no node packs is an argument of the call. XNNPACK would go on reading named data,
// which a runtime with the weights cache frees after loading.
BlobBuilder::Form BlobBuilder::constant_form(ir::Id id, const Axes& axes) {
  const ir::Type& type = function_.type(id);
  BlobValue value = describe(id, axes);
  if (axes == plain_axes(type)) return {add_input(id, std::move(value)), axes};
  Dims order = without_units(axes);
  for (const int64_t dim : identity_order(type.rank())) {
    if (type.sizes[dim] == 1) order.push_back(dim);
  }
  Tensor tensor = permuted(*function_.constant(id), order).reshaped(value.sizes);
  return {add_input(std::move(tensor), std::move(value)), axes};
}

// A size of zero is inferred.
BlobBuilder::Form BlobBuilder::reshaped(ir::Id id, const Form& form, const Axes& axes) {
  std::vector<uint32_t> sizes;
  for (const int64_t axis : axes) {
    sizes.push_back(axis == kUnit ? 1 : function_.type(id).sizes[axis].constant().value_or(0));
  }
  return {add_layer(listing_layer(Kind::Reshape, form.value, {sizes}), describe(id, axes)), axes};
}

BlobBuilder::Form BlobBuilder::transposed(ir::Id id, const Form& form, const Axes& axes) {
  if (form.axes == axes) return form;
  std::vector<uint32_t> order;
  Axes left = form.axes;
  for (const int64_t axis : axes) {
    int64_t* place = std::ranges::find(left, axis);
    order.push_back(place - left.begin());
    *place = INT64_MIN;  // Each unit is taken once.
  }
  return {add_layer(listing_layer(Kind::Transpose, form.value, {order}), describe(id, axes)), axes};
}

size_t BlobBuilder::converted(size_t value, BlobValue result) {
  result.sizes = blob_.values[value].sizes;
  return add_layer({Kind::Convert, {value}}, std::move(result));
}

// For a tensor with several dynamic sizes, which a reshape cannot name. A product with a one adds
// units in front, and a mean over two units removes them.
BlobBuilder::Form BlobBuilder::with_rank(ir::Id id, Form form, size_t rank) {
  if (form.axes.size() == rank) return form;
  const BlobValue stored = blob_.values[form.value];
  const bool is_float = stored.quantization.scheme == Quantization::Scheme::None;
  if (!is_float) form.value = converted(form.value, {});
  const auto add = [&](Layer layer, const Axes& axes) {
    BlobValue result{blob_.values[form.value].datatype, describe(id, axes).sizes};
    form = {add_layer(std::move(layer), std::move(result)), axes};
  };
  const size_t raised =
      rank > form.axes.size() ? rank : form.axes.size() + (form.axes.size() - rank) % 2;
  if (raised > form.axes.size()) {
    const size_t one = filled(blob_.values[form.value].datatype, Dims::filled(raised, 1), 1);
    add({Kind::Multiply, {form.value, one}}, padded_to(form.axes, raised));
  }
  while (form.axes.size() > rank) {
    const Axes fewer = padded_to(without_units(form.axes), form.axes.size() - 2);
    Axes arranged = fewer;
    for (int i = 0; i < 2; ++i) arranged.insert(arranged.size() - 1, kUnit);
    const size_t source = transposed(id, form, arranged).value;
    blob_.values[source] = {blob_.values[form.value].datatype, blob_.values[source].sizes};
    add({Kind::GlobalAveragePooling, {source}}, fewer);
  }
  if (!is_float) form.value = converted(form.value, stored);
  return form;
}

size_t BlobBuilder::value_of(ir::Id id, const Axes& axes) {
  const bool is_constant = function_.constant(id) != nullptr;
  const std::vector<Form>& forms = is_constant ? forms_[id] : forms_of(id);
  for (const Form& form : forms) {
    if (form.axes == axes && !form.has_other_sizes) return form.value;
  }
  const auto keep = [&](const Form& form) { return forms_[id].emplace_back(form); };
  if (is_constant) return keep(constant_form(id, axes)).value;

  const auto in_order =
      std::ranges::find_if(forms, [&](const Form& x) { return have_same_order(x.axes, axes); });
  Form form = in_order != forms.end() ? *in_order : forms.front();
  if (function_.type(id).dynamic_size_count() > 1) {
    const auto of_rank =
        std::ranges::find(forms, axes.size(), [](const Form& x) { return x.axes.size(); });
    form =
        transposed(id, of_rank != forms.end() ? *of_rank : with_rank(id, form, axes.size()), axes);
  } else if (in_order != forms.end()) {
    form = reshaped(id, form, axes);
  } else if (form.has_other_sizes) {
    form =
        transposed(id, reshaped(id, form, padded_to(without_units(form.axes), axes.size())), axes);
  } else if (form.axes.size() == axes.size()) {
    form = transposed(id, form, axes);
  } else {
    // The reshape comes second, where it has its operand to itself and so needs no copy.
    form = keep(transposed(id, form, padded_to(without_units(axes), form.axes.size())));
    form = reshaped(id, form, axes);
  }
  return keep(form).value;
}

size_t BlobBuilder::broadcast_value_of(ir::Id id, Axes axes) {
  const size_t rank = axes.size();
  axes = without_leading_units(axes);
  const auto fits = [&](const Axes& own) {
    return own.size() <= rank && without_leading_units(own) == axes;
  };
  for (const Form& form : forms_[id]) {
    if (fits(form.axes) && !form.has_other_sizes) return form.value;
  }
  const Axes own = axes_of(id);
  const bool keeps_rank = own.size() <= rank && function_.constant(id) == nullptr;
  return value_of(id, fits(own) ? own : padded_to(axes, keeps_rank ? own.size() : 0));
}

void BlobBuilder::compute(ir::Id id, const Axes& axes, Layer layer) {
  const Axes own = axes_in(function_.type(id), axes);
  forms_[id] = {{add_layer(std::move(layer), describe(id, own)), own}};
}

void BlobBuilder::rename(ir::Id id, ir::Id source,
                         const std::function<Axes(const Axes&)>& renumber) {
  std::vector<Form> forms = forms_of(source);
  for (Form& form : forms) form.axes = renumber(form.axes);
  forms_[id] = std::move(forms);
}

// XNNPACK merges a reshape of a reshape wrongly if the first infers a size, so none is written yet.
void BlobBuilder::reshape(ir::Id id, const Axes& to, ir::Id source, const Axes& from) {
  const auto in_order = [&] {
    return std::ranges::find_if(forms_of(source),
                                [&](const Form& x) { return have_same_order(x.axes, from); });
  };
  if (in_order() == forms_of(source).end()) {
    value_of(source, padded_to(without_units(from), axes_of(source).size()));
  }
  const size_t value = in_order()->value;
  forms_[id] = {{value, to, /*has_other_sizes=*/true}};
}

size_t BlobBuilder::dynamically_quantized_input(const Layer& layer) {
  const size_t value = layer.inputs[0].value();
  const auto [entry, is_new] =
      quantized_.try_emplace({value, layer.kind, becomes_fully_connected(layer)});
  if (!is_new) return entry->second;
  const int32_t token_dims = layer.kind == Kind::FullyConnected ? 1 : 3;
  const Quantization how{.scheme = Quantization::Scheme::PerToken, .token_dims = token_dims};
  return entry->second = converted(value, {Datatype::DynamicInt8, {}, how});
}

void BlobBuilder::add_output(ir::Id id) {
  const Axes axes = plain_axes(function_.type(id));
  size_t value = value_of(id, axes);
  // A value can be only one argument of the call. A slice of everything copies in every release.
  if (std::ranges::count(blob_.inputs, value) + std::ranges::count(blob_.outputs, value) > 0) {
    const std::vector<uint32_t> zeros(axes.size());
    value = axes.empty()
                ? reshaped(id, {value, axes}, axes).value
                : add_layer(listing_layer(Kind::Slice, value, {zeros, zeros}), describe(id, axes));
  }
  blob_.outputs.push_back(value);
}

WrittenPartition BlobBuilder::finish() && {
  return {{std::string(kBackend), write_xnnpack(blob_)}, std::move(arguments_)};
}

}  // namespace etlens::xnnpack
