#include <etlens/core/overloaded.h>
#include <etlens/core/text.h>
#include <etlens/core/value.h>

namespace etlens {
namespace {

template <class T>
std::optional<Tensor> scalar_tensor(DType dtype, T number) {
  return Tensor::view(dtype, {}, {}, Bytes::copy_of(&number, sizeof number));
}

}  // namespace

std::string describe(const Value& value) {
  return match(
      value, [](None) -> std::string { return "None"; },
      [](bool flag) -> std::string { return flag ? "True" : "False"; },
      [](int64_t number) { return std::to_string(number); },
      [](double number) {
        const std::string text = format("{}", number);
        return parse_integer(text) ? text + ".0" : text;
      },
      [](const std::string& text) { return format("\"{}\"", text); },
      [](const Tensor& tensor) { return type_string(tensor); });
}

bool same_bits(const Value& a, const Value& b) {
  return a.index() == b.index() &&
         match(
             a, [&](const Tensor& tensor) { return same_bits(tensor, std::get<Tensor>(b)); },
             [&](double number) {
               return std::bit_cast<uint64_t>(number) ==
                      std::bit_cast<uint64_t>(std::get<double>(b));
             },
             [&]<class T>(const T& other) { return other == std::get<T>(b); });
}

std::optional<Tensor> as_tensor(const Value& value) {
  return match(
      value, [](const Tensor& tensor) { return std::optional(tensor); },
      [](bool flag) { return scalar_tensor(DType::Bool, flag); },
      [](int64_t number) { return scalar_tensor(DType::Int64, number); },
      [](double number) { return scalar_tensor(DType::Float64, number); },
      [](const auto&) { return std::optional<Tensor>(); });
}

}  // namespace etlens
