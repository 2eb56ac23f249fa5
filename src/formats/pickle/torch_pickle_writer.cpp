#include <utility>

#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/formats/pickle/torch_pickle_writer.h>

namespace etlens {

template <class WriteArguments>
void TorchPickleWriter::call(std::string_view module, std::string_view function,
                             WriteArguments write_arguments) {
  global(module, function);
  tuple(write_arguments);
  op(PickleOp::Reduce);
}

void TorchPickleWriter::global(std::string_view module, std::string_view name) {
  op(PickleOp::Global);
  code_ += format("{}\n{}\n", module, name);
}

void TorchPickleWriter::integer(int64_t number) {
  if (std::in_range<int32_t>(number)) return op(PickleOp::BinInt, static_cast<int32_t>(number));
  op(PickleOp::Long1, uint8_t{sizeof number}, number);
}

void TorchPickleWriter::text(std::string_view text) {
  op(PickleOp::BinUnicode, static_cast<uint32_t>(text.size()));
  code_ += text;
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
  op(PickleOp::BinPersId);
}

// The arguments requires_grad and backward_hooks.
void TorchPickleWriter::no_gradient() {
  op(PickleOp::NewFalse);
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
      value, [&](None) { op(PickleOp::None); },
      [&](bool flag) { op(flag ? PickleOp::NewTrue : PickleOp::NewFalse); },
      [&](int64_t number) { integer(number); },
      [&](double real) {
        op(PickleOp::BinFloat, __builtin_bswap64(std::bit_cast<uint64_t>(real)));
      },
      [&](const std::string& content) { text(content); },
      [&](const Tensor& content) { tensor(content); });
}

ByteChain TorchPickleWriter::finish() && {
  op(PickleOp::Stop);
  archive_.add("archive/data.pkl", code_);
  archive_.add("archive/byteorder", "little");
  archive_.add("archive/version", "3\n");
  return std::move(archive_).finish();
}

}  // namespace etlens
