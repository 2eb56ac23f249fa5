// A method's values, as operators take them.
#pragma once

#include <vector>

#include <etlens/ops/operator.h>
#include <etlens/program/program.h>

namespace etlens {

/// A kernel call's values, told apart by its operator's signature.
struct BoundCall {
  std::vector<ValueId> arguments;  // One per parameter.
  std::vector<ValueId> results;    // With a list flattened.
  std::vector<ValueId> mutated;    // The arguments that it updates in place.
  ValueId returned = -1;           // An in-place operator's separate name for its result, if any.
};

/// Throws if the call has the wrong number of values.
BoundCall bind_call(const Method& method, const KernelCall& call, const Signature& signature);

/// A constant, or the initial value of state, where it lies in its file.
Tensor contents_of(const TensorSpec& tensor, const NamedData& named_data);

/// A scalar or string as the file has it, and None for anything else.
Value literal_of(const ValueSpec& spec);

}  // namespace etlens
