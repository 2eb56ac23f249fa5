#pragma once

#include <span>

#include <etlens/passes/passes.h>
#include <etlens/targets/quantization_rules.h>
#include <etlens/targets/targets.h>

namespace etlens {

/// Operations in a row that become one call of a delegate.
struct Partition {
  std::vector<const ir::Op*> ops;
  std::vector<ir::Id> outputs;  // The results that are used outside it.
  int64_t first_handle = 0;     // The debug handles of `ops` count up from it.
};

struct WrittenPartition {
  Delegate delegate;
  /// The call's arguments before the outputs: values of the function, and further constants.
  std::vector<std::variant<ir::Id, Tensor>> inputs;
};

struct Target {
  /// The operators, by their names in a program, that decomposition leaves whole although it could
  /// take them apart.
  std::vector<std::string_view> kept;

  /// More of those, which the table lacks. They have only names, a signature and traits, so the
  /// target must delegate them or take them apart itself.
  std::vector<Operator> composites;

  /// In order.
  std::vector<ir::Pass> passes;

  /// Throws for a function that the target's runtime would reject or get wrong. Null if there are
  /// none such.
  void (*check)(const ir::Function&) = nullptr;

  /// For a target whose passes make partitions. It may add weights to the program's named data.
  WrittenPartition (*write)(const ir::Function&, const Partition&, NamedData&) = nullptr;

  /// How far its kernels may read past the end of a tensor.
  uint64_t tail_padding = 0;

  /// Absent if quantized layers would run no faster on it.
  std::optional<QuantizationRules> quantization;

  bool keeps(std::string_view op) const;
};

/// What our executor does to any method when it loads it in the tuned mode. These passes choose
/// views and layouts that a file cannot hold, so they are not among the target's own.
std::span<const ir::Pass> host_load_passes();

}  // namespace etlens
