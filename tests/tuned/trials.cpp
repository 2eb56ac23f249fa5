#include "tuned/trials.h"

#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

testing::AssertionResult are_close(const Tensor& found, const Tensor& expected, double tolerance,
                                   double floor) {
  if (found.dtype != expected.dtype || found.sizes != expected.sizes) {
    return testing::AssertionFailure() << type_string(found) << " is not " << type_string(expected);
  }
  const std::vector<double> numbers = found.to_doubles();
  const std::vector<double> wanted = expected.to_doubles();
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double x = numbers[i];
    const double y = wanted[i];
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    if (!std::isfinite(y) || !(std::abs(x - y) <= tolerance * std::max(floor, std::abs(y)))) {
      return testing::AssertionFailure()
             << format("element {} of {} is {}, not {}", i, type_string(found), x, y);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

int64_t Trial::integer(int64_t least, int64_t most) {
  return least + static_cast<int64_t>(random_() % (most - least + 1));
}

Dims Trial::sizes(size_t rank) {
  Dims sizes;
  while (sizes.size() < rank) sizes.push_back(size(5));
  for (int i = 0; i < 2 && rank > 0; ++i) {
    sizes[integer(0, static_cast<int64_t>(rank) - 1)] = size(seed_ % 8 == 7 ? 150 : 40);
  }
  return sizes;
}

Dims Trial::broadcastable(Dims sizes) {
  if (coin()) return sizes;
  while (!sizes.empty() && integer(0, 2) == 0) sizes.erase(0);
  for (int64_t& size : sizes) size = coin() ? size : 1;
  return sizes;
}

Dims Trial::order(size_t rank) {
  Dims order = identity_order(rank);
  if (rank == 4 && integer(0, 2) == 0) return {0, 2, 3, 1};
  if (coin()) std::shuffle(order.begin(), order.end(), random_);
  return order;
}

Tensor Trial::tensor(const Dims& sizes, DType dtype) {
  const bool has_gaps = !sizes.empty() && integer(0, 3) == 0;
  const int64_t dim = has_gaps ? integer(0, std::ssize(sizes) - 1) : 0;
  Dims whole = sizes;
  if (has_gaps) whole[dim] = 2 * whole[dim] + 1;
  Tensor tensor = Tensor::zeros(dtype, whole);
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
    if (is_floating(dtype)) {
      store(tensor, i, static_cast<double>(random_()) * 0x1p-30 - 2);
    } else {
      store(tensor, i, dtype == DType::Bool ? int64_t{integer(0, 4) == 0} : integer(0, 99));
    }
  }
  tensor.strides = dense_strides(whole, order(sizes.size()));
  return has_gaps ? narrowed(tensor, dim, 1, sizes[dim], integer(1, 2)) : tensor;
}

Tensor Trial::special_tensor(const Dims& sizes) {
  constexpr double kSpecials[] = {NAN, HUGE_VAL, -HUGE_VAL, -HUGE_VAL, 0};
  Tensor result = tensor(sizes);
  for (int64_t count = seed_ % 3 == 0 ? integer(1, 6) : 0; count > 0; --count) {
    Dims index = sizes;
    for (int64_t& item : index) item = integer(0, item - 1);
    store(result, offset_of(result, index), kSpecials[integer(0, 4)]);
  }
  return result;
}

void Trial::expect_tuned(std::string_view name, const std::vector<Operand>& operands,
                         const std::vector<ResultRequest>& requests) {
  Operator tuned_only = built_in(name);
  tuned_only.kernel = [](const Call&) { ADD_FAILURE() << "the tuned kernel declined"; };
  expect_results(tuned_only, operands, evaluate(built_in(name), operands, {requests}), requests);
}

void Trial::expect_results(const Operator& op, const std::vector<Operand>& operands,
                           const std::vector<Value>& expected,
                           std::vector<ResultRequest> requests) {
  static Workspace one_thread(1);
  static Workspace two_threads(2);
  requests.resize(expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    requests[i].dim_order = order(std::get<Tensor>(expected[i]).rank());
  }
  for (const simd::Kernels* target : tuned::usable_targets()) {
    tuned::use_target(target->name);
    for (Workspace* workspace : {&one_thread, &two_threads}) {
      SCOPED_TRACE(format("{} on {} with {}, seed {}", op.name, target->name,
                          counted(workspace->threads().size(), "thread"), seed_));
      const std::vector<Value> found =
          evaluate(op, operands, {requests, Kernels::Tuned, workspace});
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_TRUE(
            are_close(std::get<Tensor>(found[i]), std::get<Tensor>(expected[i]), tolerance, floor));
      }
    }
  }
}

void run_trials(unsigned count, const std::function<void(Trial&)>& body) {
  for (unsigned seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    Trial trial(seed);
    body(trial);
  }
}

Tensor plain(std::string_view name, const std::vector<Operand>& operands) {
  return std::get<Tensor>(evaluate(built_in(name), operands).front());
}

}  // namespace etlens
