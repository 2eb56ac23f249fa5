// Elementwise work, as runs of adjacent elements.
#pragma once

#include <optional>

#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/loops.h>
#include <etlens/ops/tuned/simd/kernels.h>

namespace etlens::tuned {

/// Loops in whose innermost level the result is dense, and each input is dense or repeats. An input
/// that is neither is first copied to the result's layout.
class Runs {
 public:
  Runs(Workspace& workspace, const Tensor& result, std::initializer_list<const Tensor*> inputs,
       size_t dense_inputs = 0)
      : workspace_(workspace), loops_(loops_for(result, inputs, dense_inputs)) {}

  /// False for a result with gaps between all of its elements.
  static bool suit(const Tensor& result) {
    const Loops::Level inner = Loops(std::array{&result}).innermost();
    return inner.size == 1 || inner.steps[0] == static_cast<int64_t>(size_of(result.dtype));
  }

  /// As `write_staged`, for a result that must suit.
  template <class Write>
  static void write(Workspace& workspace, const Tensor& result, const Write& write_to) {
    if (suit(result)) return write_to(result);
    const Tensor stand_in = scratch_tensor(workspace, result.dtype, result.sizes);
    write_to(stand_in);
    copy(workspace, result, stand_in);
  }

  bool repeats(size_t index) const { return loops_.innermost().steps[index + 1] == 0; }

  simd::Run input(const Loops::Pointers& at, size_t index) const {
    return {reinterpret_cast<const float*>(at[index + 1]), repeats(index)};
  }

  template <class Visit>
  void for_each(int64_t cost, const Visit& visit) const {
    loops_.run(workspace_, cost,
               [&](const Loops::Pointers& at, int64_t count, const auto&) { visit(at, count); });
  }

 private:
  Loops loops_for(const Tensor& result, std::initializer_list<const Tensor*> inputs,
                  size_t dense_inputs) {
    std::array<const Tensor*, Loops::kMaxTensors> all = {&result};
    std::copy(inputs.begin(), inputs.end(), all.begin() + 1);
    const std::span tensors(all.data(), inputs.size() + 1);
    Loops loops(tensors);
    for (size_t i = 1; i < tensors.size() && loops.innermost().size > 1; ++i) {
      const auto step = static_cast<size_t>(loops.innermost().steps[i]);
      if (step == size_of(tensors[i]->dtype) || (step == 0 && i > dense_inputs)) continue;
      Tensor& stand_in =
          stand_ins_[i - 1].emplace(scratch_like(workspace_, tensors[i]->dtype, result));
      copy(workspace_, stand_in, *tensors[i]);
      tensors[i] = &stand_in;
      loops = Loops(tensors);
    }
    return loops;
  }

  Workspace& workspace_;
  std::array<std::optional<Tensor>, Loops::kMaxTensors - 1> stand_ins_;
  Loops loops_;
};

/// Calls `map(to, from, count)` for runs of a result with elements, and of an input that broadcasts
/// to it.
template <class Map>
void map_run_by_run(Workspace& workspace, const Tensor& result, const Tensor& input,
                    const Map& map) {
  Runs::write(workspace, result, [&](const Tensor& target) {
    const Runs runs(workspace, target, {&input}, 1);
    runs.for_each(1, [&](const Loops::Pointers& at, int64_t count) { map(at[0], at[1], count); });
  });
}

}  // namespace etlens::tuned
