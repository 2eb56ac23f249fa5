// Random trials of the tuned kernels against the plain ones.
#pragma once

#include <functional>
#include <random>

#include <etlens/ops/evaluate.h>
#include <etlens/ops/operator_table.h>

#include "support/testing.h"

namespace etlens {

using Integers = std::vector<int64_t>;

/// Draws operands from a seed, and checks calls on every SIMD target with one thread and with two.
class Trial {
 public:
  explicit Trial(unsigned seed) : seed_(seed), random_(seed) {}

  int64_t integer(int64_t least, int64_t most);
  bool coin() { return integer(0, 1) == 1; }

  /// Mostly small, with now and then a dimension long enough for several vectors and threads.
  int64_t size(int64_t most) {
    return integer(1, integer(0, 2) == 0 ? std::min<int64_t>(most, 4) : most);
  }
  Dims sizes(size_t rank);

  /// `sizes`, less some leading dimensions and with others set to one.
  Dims broadcastable(Dims sizes);

  /// With its dimensions in any order, and perhaps with gaps. Floats lie between -2 and 2.
  Tensor tensor(const Dims& sizes, DType dtype = DType::Float32);
  Operand maybe_tensor(const Dims& sizes) { return coin() ? Operand(tensor(sizes)) : None{}; }

  /// Likewise, but every third trial has a few NaNs, infinities and zeros.
  Tensor special_tensor(const Dims& sizes);

  /// Expects the tuned kernel to accept the call, and to agree with the plain one.
  void expect_tuned(std::string_view name, const std::vector<Operand>& operands,
                    const std::vector<ResultRequest>& requests = {});

  /// Expects an operator, with its best kernel, to give these results.
  void expect_results(const Operator& op, const std::vector<Operand>& operands,
                      const std::vector<Value>& expected, std::vector<ResultRequest> requests = {});

  /// An error may be this much, times the size of the expected number if that is above `floor`.
  double tolerance = 2e-5;
  double floor = 1;

 private:
  Dims order(size_t rank);

  unsigned seed_;
  std::mt19937 random_;
};

/// Runs `body` with the seeds from 0 on, until one fails.
void run_trials(unsigned count, const std::function<void(Trial&)>& body);

inline const Operator& built_in(std::string_view name) {
  return OperatorTable::built_in().at(name);
}

/// The first result of an operator's plain kernel.
Tensor plain(std::string_view name, const std::vector<Operand>& operands);

}  // namespace etlens
