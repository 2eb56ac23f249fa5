// Chooses the next token by its logit.
#pragma once

#include <optional>
#include <random>

#include <etlens/core/tensor.h>

namespace etlens {

struct Sampling {
  double temperature = 0;       // Zero always takes the likeliest.
  std::optional<size_t> top_k;  // Only so many of the likeliest may be drawn.
  double top_p = 1;             // Of those, only as many as make up this share.
  uint64_t seed = 0;
};

class TokenSampler {
 public:
  explicit TokenSampler(const Sampling& sampling) : sampling_(sampling), random_(sampling.seed) {}

  /// Throws if a logit is NaN or infinity, or all are minus infinity.
  int64_t next(const Tensor& logits);

 private:
  Sampling sampling_;
  std::mt19937_64 random_;
};

}  // namespace etlens
