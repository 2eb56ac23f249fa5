#pragma once

#include <string>

#include <etlens/core/value.h>
#include <etlens/formats/zip/zip_writer.h>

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
    container("(", write_items, "t");
  }

  template <class WriteItems>
  void list(WriteItems write_items) {
    container("](", write_items, "e");
  }

  template <class WriteItems>
  void dict(WriteItems write_items) {
    container("}(", write_items, "u");
  }

  /// The archive, which shares the memory of its contiguous tensors.
  ByteChain finish() &&;

 private:
  template <class WriteItems>
  void container(std::string_view opening, WriteItems write_items, std::string_view closing) {
    code_ += opening;
    write_items();
    code_ += closing;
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
