#include "values.h"

#include <nanobind/ndarray.h>

#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/views/plain_text.h>

namespace etlens::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr std::array<std::pair<DType, Code>, 15> kCodes = {{
    {DType::Bool, Code::Bool},
    {DType::Int8, Code::Int},
    {DType::Int16, Code::Int},
    {DType::Int32, Code::Int},
    {DType::Int64, Code::Int},
    {DType::UInt8, Code::UInt},
    {DType::UInt16, Code::UInt},
    {DType::UInt32, Code::UInt},
    {DType::UInt64, Code::UInt},
    {DType::Float16, Code::Float},
    {DType::Float32, Code::Float},
    {DType::Float64, Code::Float},
    {DType::BFloat16, Code::Bfloat},
    {DType::Complex64, Code::Complex},
    {DType::Complex128, Code::Complex},
}};

std::optional<nb::dlpack::dtype> dlpack_type_of(DType dtype) {
  for (const auto& [known, code] : kCodes) {
    if (known != dtype) continue;
    return nb::dlpack::dtype{static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)),
                             1};
  }
  return std::nullopt;
}

Tensor tensor_from(nb::handle object) {
  using Array = nb::ndarray<nb::ro, nb::device::cpu>;
  const auto array = std::make_shared<Array>();
  if (!nb::try_cast(object, *array, /*convert=*/false)) {
    throw Error(format("a value is a {}", nb::inst_name(object).c_str()),
                "Pass NumPy arrays, tensors on the CPU, or numbers");
  }
  const auto entry = std::find_if(kCodes.begin(), kCodes.end(), [&](const auto& each) {
    return dlpack_type_of(each.first) == array->dtype();
  });
  require(entry != kCodes.end(), "an array has a dtype that no program takes");
  Tensor tensor{.dtype = entry->first,
                .data = static_cast<std::byte*>(const_cast<void*>(array->data())),
                .owner = array};
  for (size_t dim = 0; dim < array->ndim(); ++dim) {
    require(array->stride(dim) >= 0, "an array runs backwards in memory; pass a copy");
    tensor.sizes.push_back(static_cast<int64_t>(array->shape(dim)));
    tensor.strides.push_back(array->stride(dim));
  }
  return tensor;
}

Tensor as_float32(const Tensor& tensor) {
  Tensor copy = Tensor::zeros(DType::Float32, tensor.sizes);
  auto* next = reinterpret_cast<float*>(copy.data);
  tensor.for_each_element([&](const std::byte* element) {
    *next++ = static_cast<float>(load_as_double(tensor.dtype, element));
  });
  return copy;
}

template <class Framework>
nb::object array_owning(const Tensor& tensor) {
  const std::vector<size_t> shape(tensor.sizes.begin(), tensor.sizes.end());
  const nb::capsule owner(new Tensor(tensor),
                          [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return nb::cast(nb::ndarray<Framework>(tensor.data, shape.size(), shape.data(), owner, nullptr,
                                         *dlpack_type_of(tensor.dtype)),
                  nb::rv_policy::reference);
}

}  // namespace

Value value_from(nb::handle object) {
  if (object.is_none()) return None();
  if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
  if (nb::isinstance<nb::float_>(object)) return nb::cast<double>(object);
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (!nb::isinstance<nb::int_>(object)) return tensor_from(object);
  int64_t integer = 0;
  require(nb::try_cast(object, integer), "an integer does not fit in 64 bits");
  return integer;
}

std::vector<Value> values_from(nb::handle objects) {
  std::vector<Value> values;
  for (const nb::handle object : objects) values.push_back(value_from(object));
  return values;
}

nb::object object_from(const Value& value, bool as_torch) {
  return match(
      value, [](None) -> nb::object { return nb::none(); },
      [](const std::string& text) { return nb::cast(printable(text)); },
      [&](const Tensor& tensor) -> nb::object {
        if (!tensor.has_data()) return nb::none();
        const bool has_type =
            dlpack_type_of(tensor.dtype) && (as_torch || tensor.dtype != DType::BFloat16);
        const Tensor copy = has_type ? tensor.clone() : as_float32(tensor);
        return as_torch ? array_owning<nb::pytorch>(copy) : array_owning<nb::numpy>(copy);
      },
      [](auto number) { return nb::cast(number); });
}

nb::list objects_from(const std::vector<Value>& values, bool as_torch) {
  nb::list objects;
  for (const Value& value : values) objects.append(object_from(value, as_torch));
  return objects;
}

nb::str decoded(std::string_view text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

nb::object decoded_or_none(std::string_view text) {
  return text.empty() ? nb::none() : nb::object(decoded(text));
}

nb::list decoded_list(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(decoded(text));
  return list;
}

}  // namespace etlens::python
