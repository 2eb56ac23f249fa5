#include <array>

#include <etlens/core/error.h>
#include <etlens/formats/npy/npy.h>

namespace etlens {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

using NpyType = std::pair<std::string_view, DType>;
constexpr std::array<NpyType, 15> kNpyTypes = {{
    {"b1", DType::Bool},
    {"i1", DType::Int8},
    {"i2", DType::Int16},
    {"i4", DType::Int32},
    {"i8", DType::Int64},
    {"u1", DType::UInt8},
    {"u2", DType::UInt16},
    {"u4", DType::UInt32},
    {"u8", DType::UInt64},
    {"f2", DType::Float16},
    {"f4", DType::Float32},
    {"f8", DType::Float64},
    {"c8", DType::Complex64},
    {"c16", DType::Complex128},
    {"V2", DType::BFloat16},
}};

// The header is a Python dict. This gives its text from the key's value on.
std::string_view npy_field(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  require(colon != std::string_view::npos, "damaged: its header has no {}", key);
  return trimmed(header.substr(colon + 1));
}

// What lies between the first character and `closing`.
std::string_view enclosed(std::string_view text, char closing) {
  const size_t end = text.find(closing, 1);
  require(end != std::string_view::npos, "damaged: its header is unfinished");
  return text.substr(1, end - 1);
}

Dims npy_shape(std::string_view header) {
  Dims sizes;
  for (std::string_view item : split(enclosed(npy_field(header, "shape"), ')'), ',')) {
    item = trimmed(item);
    if (item.ends_with('L')) item.remove_suffix(1);  // Python 2.
    if (item.empty()) continue;
    const std::optional<int64_t> size = parse_integer(item);
    require(size.has_value(), "damaged: {} is not a size", item);
    sizes.push_back(*size);
  }
  return sizes;
}

DType npy_dtype(std::string_view descr) {
  const std::string_view code =
      descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  for (const auto& [name, dtype] : kNpyTypes) {
    if (name == code) return dtype;
  }
  throw Error(format("its elements are of type {}, which is not a number", descr),
              "Save an array of numbers or bools");
}

Tensor byte_swapped(const Tensor& tensor) {
  Tensor swapped = tensor.clone();
  const bool is_complex = tensor.dtype == DType::Complex64 || tensor.dtype == DType::Complex128;
  const size_t width = size_of(tensor.dtype) / (is_complex ? 2 : 1);
  for (size_t at = 0, end = swapped.nbytes(); at < end; at += width) {
    std::reverse(swapped.data + at, swapped.data + at + width);
  }
  return swapped;
}

Tensor as_float32(const Tensor& tensor) {
  const std::vector<double> elements = tensor.to_doubles();
  Tensor widened = Tensor::zeros(DType::Float32, tensor.sizes);
  std::copy(elements.begin(), elements.end(), reinterpret_cast<float*>(widened.data));
  return widened;
}

}  // namespace

Tensor read_npy(const File& file) {
  return in_file(file.name, "Save it again with numpy.save", [&] {
    const Bytes& bytes = file.bytes;
    require(bytes.has_at(0, kNpyMagic), "it is not a .npy file");
    const auto version = bytes.read<uint8_t>(6, "the header");
    require(version >= 1 && version <= 3, "it has the unknown .npy version {}", version);
    const size_t start = version == 1 ? 10 : 12;
    const size_t length = version == 1 ? bytes.read<uint16_t>(8, "the header")
                                       : bytes.read<uint32_t>(8, "the header");
    const std::string_view header = bytes.slice(start, length, "the header").text();

    std::string_view descr = npy_field(header, "descr");
    descr =
        descr.starts_with('\'') || descr.starts_with('"') ? enclosed(descr, descr[0]) : "record";
    const Dims sizes = npy_shape(header);
    Dims order = identity_order(sizes.size());
    if (npy_field(header, "fortran_order").starts_with("True")) {
      std::reverse(order.begin(), order.end());
    }
    const Tensor tensor =
        Tensor::view(npy_dtype(descr), sizes, dense_strides(sizes, order), bytes, start + length);
    return descr.starts_with('>') ? byte_swapped(tensor) : tensor;
  });
}

void write_npy(const Tensor& tensor, OutputFile& file) {
  const auto* type = std::ranges::find(kNpyTypes, tensor.dtype, &NpyType::second);
  if (type == kNpyTypes.end() || tensor.dtype == DType::BFloat16) {
    return write_npy(as_float32(tensor), file);
  }
  std::string header = format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                              type->first, join(tensor.sizes), tensor.rank() == 1 ? "," : "");
  constexpr size_t kPreamble = 10;
  header.resize(align_up(kPreamble + header.size() + 1, 64) - kPreamble - 1, ' ');
  header += '\n';
  const auto length = static_cast<uint16_t>(header.size());
  file.write(kNpyMagic);
  file.write("\x01\x00", 2);
  file.write(&length, sizeof length);
  file.write(header);
  const Tensor dense = tensor.is_contiguous() ? tensor : tensor.clone();
  file.write(dense.data, dense.nbytes());
}

}  // namespace etlens
