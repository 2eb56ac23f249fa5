#include <utility>

#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/formats/binary.h>
#include <etlens/formats/pickle/torch_pickle_writer.h>

namespace etlens {
namespace {

namespace opcode {
constexpr char kGlobal = 'c';
constexpr char kReduce = 'R';
constexpr char kPersistentId = 'Q';
constexpr char kNone = 'N';
constexpr char kTrue = '\x88';
constexpr char kFalse = '\x89';
constexpr char kInt32 = 'J';
constexpr char kLongInt = '\x8a';
constexpr char kBigEndianFloat = 'G';
constexpr char kText = 'X';
constexpr char kStop = '.';
}  // namespace opcode

}  // namespace

template <class WriteArguments>
void TorchPickleWriter::call(std::string_view module, std::string_view function,
                             WriteArguments write_arguments) {
  global(module, function);
  tuple(write_arguments);
  code_ += opcode::kReduce;
}

void TorchPickleWriter::global(std::string_view module, std::string_view name) {
  code_ += format("{}{}\n{}\n", opcode::kGlobal, module, name);
}

void TorchPickleWriter::integer(int64_t number) {
  code_ += std::in_range<int32_t>(number)
               ? packed(opcode::kInt32, static_cast<int32_t>(number))
               : packed(opcode::kLongInt, uint8_t{sizeof number}, number);
}

void TorchPickleWriter::text(std::string_view text) {
  code_.append(packed(opcode::kText, static_cast<uint32_t>(text.size()))).append(text);
}

void TorchPickleWriter::storage(const Bytes& bytes) {
  const std::string key = std::to_string(storage_count_++);
  archive_.add("archive/data/" + key, ByteChain(bytes));
  tuple([&] {
    text("storage");
    global("torch.storage", "UntypedStorage");
    text(key);
    text("cpu");
    integer(static_cast<int64_t>(bytes.size()));
  });
  code_ += opcode::kPersistentId;
}

// The arguments requires_grad and backward_hooks.
void TorchPickleWriter::no_gradient() {
  code_ += opcode::kFalse;
  call("collections", "OrderedDict", [] {});
}

// The third version takes every dtype, where the second needs a class of storage for each.
void TorchPickleWriter::tensor(const Tensor& given) {
  require(given.has_data(), "a tensor without data cannot be saved");
  const Tensor dense = given.is_contiguous() ? given : given.clone();
  const auto dims = [&](const Dims& items) {
    tuple([&] {
      for (const int64_t item : items) integer(item);
    });
  };
  call("torch._utils", "_rebuild_tensor_v3", [&] {
    storage({dense.data, dense.nbytes(), dense.owner});
    integer(0);
    dims(dense.sizes);
    dims(contiguous_strides(dense.sizes));
    no_gradient();
    global("torch", name_of(dense.dtype));
  });
}

void TorchPickleWriter::parameter(const Tensor& tensor) {
  call("torch._utils", "_rebuild_parameter", [&] {
    this->tensor(tensor);
    no_gradient();
  });
}

void TorchPickleWriter::value(const Value& value) {
  match(
      value, [&](None) { code_ += opcode::kNone; },
      [&](bool flag) { code_ += flag ? opcode::kTrue : opcode::kFalse; },
      [&](int64_t number) { integer(number); },
      [&](double real) {
        code_ += packed(opcode::kBigEndianFloat, __builtin_bswap64(std::bit_cast<uint64_t>(real)));
      },
      [&](const std::string& content) { text(content); },
      [&](const Tensor& content) { tensor(content); });
}

ByteChain TorchPickleWriter::finish() && {
  archive_.add("archive/data.pkl", code_ + opcode::kStop);
  archive_.add("archive/byteorder", "little");
  archive_.add("archive/version", "3\n");
  return std::move(archive_).finish();
}

}  // namespace etlens
