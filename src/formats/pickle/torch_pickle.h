#pragma once

#include <map>
#include <string>
#include <vector>

#include <etlens/formats/pickle/pickle_machine.h>
#include <etlens/formats/zip/zip.h>
#include <etlens/graph/model.h>

namespace etlens {

/// Throws if an archive of torch's says that its numbers have the other byte order.
void require_little_endian(const ZipReader& archive);

/// What `torch.save` wrote, or a bare pickle that holds tensors. Tensors are views of `bytes`.
class TorchPickle {
 public:
  explicit TorchPickle(const Bytes& bytes);
  TorchPickle(const TorchPickle&) = delete;
  TorchPickle& operator=(const TorchPickle&) = delete;

  const PickleObject& root() const { return *root_; }

  /// The tensors of a dict such as a state dict. Its other values are passed over.
  TensorsByName tensors() const;

 private:
  PickleHeap heap_;
  const PickleObject* root_ = nullptr;
};

/// The values inside nested lists, tuples and dicts, in PyTorch's flattened order.
std::vector<Value> leaves_of(const PickleObject& object);

}  // namespace etlens
