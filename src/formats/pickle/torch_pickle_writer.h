#pragma once

#include <string>

#include <etlens/core/value.h>
#include <etlens/formats/binary.h>
#include <etlens/formats/pickle/pickle_machine.h>
#include <etlens/formats/zip/zip.h>

namespace etlens {

/// Writes one object as `torch.save` does, such that `torch.load(weights_only=True)` reads it.
class TorchPickleWriter {
 public:
  void value(const Value& value);

  /// A `torch.nn.Parameter`.
  void parameter(const Tensor& tensor);

  /// `write_items()` writes the container's items; for a dict, keys and values in turn.
  template <class WriteItems>
  void tuple(WriteItems write_items) {
    marked(write_items, PickleOp::Tuple);
  }

  template <class WriteItems>
  void list(WriteItems write_items) {
    op(PickleOp::EmptyList);
    marked(write_items, PickleOp::Appends);
  }

  template <class WriteItems>
  void dict(WriteItems write_items) {
    op(PickleOp::EmptyDict);
    marked(write_items, PickleOp::SetItems);
  }

  /// The archive, which shares the memory of its contiguous tensors.
  ByteChain finish() &&;

 private:
  template <class... Operands>
  void op(PickleOp code, Operands... operands) {
    code_ += packed(static_cast<uint8_t>(code), operands...);
  }

  template <class WriteItems>
  void marked(WriteItems write_items, PickleOp take_items) {
    op(PickleOp::Mark);
    write_items();
    op(take_items);
  }

  template <class WriteArguments>
  void call(std::string_view module, std::string_view function, WriteArguments write_arguments);
  void global(std::string_view module, std::string_view name);
  void integer(int64_t number);
  void text(std::string_view text);
  void tensor(const Tensor& given);
  void storage(const Bytes& bytes);
  void no_gradient();

  std::string code_ = "\x80\x02";  // Protocol 2.
  ZipWriter archive_;
  size_t storage_count_ = 0;
};

}  // namespace etlens
