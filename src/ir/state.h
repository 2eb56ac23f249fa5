#pragma once

#include <string>
#include <vector>

#include <etlens/core/tensor.h>

namespace etlens::ir {

/// A buffer that keeps its contents from call to call, and the methods that use it.
struct StateBuffer {
  std::string name;
  Tensor initial_value;
  std::vector<size_t> methods;  // Indices, ascending.
  /// Of a language model's keys or values. It is changed in place, and zeros in it are not stored.
  bool is_cache = false;

  bool is_shared() const { return methods.size() > 1; }
};

}  // namespace etlens::ir
