// Matches a program's calls with the operators and backends at hand.
#pragma once

#include <vector>

#include <etlens/runtime/run_options.h>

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

/// Throws one error that lists every operator, backend and external weight that is missing.
void require_runnable(const Method& method, const NamedData& named_data, const RunOptions& options);

/// A constant, or the initial value of state, where it lies in its file.
Tensor contents_of(const TensorSpec& tensor, const NamedData& named_data);

}  // namespace etlens
