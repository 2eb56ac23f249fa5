// What is known of a value while a graph is lowered.
//
// Shapes are not symbolic here. Each value has two concrete samples, one for the largest inputs and
// one for small ones, and the operator table's own shape rules run on both. A size that differs
// between them is dynamic, and the larger is its bound.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <etlens/core/value.h>

namespace etlens::compiler {

// The two samples.
inline constexpr size_t kLarge = 0;
inline constexpr size_t kSmall = 1;

struct ValueFacts {
  std::array<Value, 2> samples;  // Tensors without data, or numbers.
  /// For each dimension, or for a number itself: empty if it is static, or else its expression in
  /// the export, or "?".
  std::vector<std::string> expressions;
  bool is_unbounded = false;  // It depends on data, within no known range.
  std::optional<Tensor> constant;

  bool is_tensor() const { return std::holds_alternative<Tensor>(samples[kLarge]); }
  const Tensor& tensor(size_t sample = kLarge) const { return std::get<Tensor>(samples[sample]); }
  Tensor& tensor(size_t sample = kLarge) { return std::get<Tensor>(samples[sample]); }

  /// Whether something is dynamic although the samples agree on it, so that they prove nothing.
  bool is_doubtful() const;

  /// Marks as dynamic whatever the samples disagree on, or everything.
  void mark_dynamic(bool everything);
};

}  // namespace etlens::compiler
