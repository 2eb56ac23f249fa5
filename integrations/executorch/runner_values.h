// Converts between etlens's values and ExecuTorch's.
#pragma once

#include <string>
#include <vector>

#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/executor/method_meta.h>

#include <etlens/core/value.h>

namespace etlens {

/// A method's inputs, read from .npy files and laid out as the method expects.
class RunnerInputs {
 public:
  RunnerInputs(const executorch::runtime::MethodMeta& meta, const std::vector<std::string>& paths);

  const std::vector<executorch::runtime::EValue>& values() const { return values_; }

 private:
  void add_tensor(const executorch::runtime::TensorInfo& info, const Tensor& given);

  std::vector<executorch::extension::TensorPtr> tensors_;
  std::vector<executorch::runtime::EValue> values_;
};

/// A tensor stays in ExecuTorch's memory.
Value from_evalue(const executorch::runtime::EValue& value);

}  // namespace etlens
