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

  /// The tensors of a dict such as a state dict. Its other values are passed over, but for
  /// tensor subclasses.
  TensorsByName tensors() const;

 private:
  PickleHeap heap_;
  const PickleObject* root_ = nullptr;
};

/// Adds a tensor under `name`. Of a tensor subclass, which is read as the dict of its attributes,
/// it adds the inner tensors, under names such as "fc.weight.qdata".
void add_tensors_of(const PickleObject& object, const std::string& name, TensorsByName& tensors,
                    int depth = 0);

/// The values inside nested lists, tuples and dicts, in PyTorch's flattened order.
std::vector<Value> leaves_of(const PickleObject& object);

}  // namespace etlens
