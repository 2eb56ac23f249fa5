#include <etlens/ops/elements.h>
#include <etlens/ops/views.h>

#include "tuned/trials.h"

namespace etlens {
namespace {

TEST(TunedLayers, MultipliesMatrices) {
  run_trials(48, [](Trial& trial) {
    const int64_t batch = trial.size(3);
    const int64_t rows = trial.size(trial.coin() ? 9 : 300);
    const int64_t depth = trial.size(50);
    const int64_t columns = trial.size(100);
    const Tensor a = trial.special_tensor({batch, rows, depth});
    const Tensor b = trial.special_tensor({batch, depth, columns});
    const Tensor first_b = selected(b, 0, 0);
    trial.expect_tuned("aten::bmm.out", {a, b});
    trial.expect_tuned("aten::mm.out", {selected(a, 0, 0), first_b});
    trial.expect_tuned("aten::addmm.out",
                       {trial.special_tensor(trial.broadcastable({rows, columns})),
                        selected(a, 0, 0), first_b, trial.integer(0, 1), 1.0});
    trial.expect_tuned("aten::linear.out",
                       {a, transposed(first_b, 0, 1), trial.maybe_tensor({columns})});
  });
}

TEST(TunedLayers, ConvolvesInAnyDimensionsAndTransposed) {
  run_trials(150, [](Trial& trial) {
    const bool is_depthwise = trial.integer(0, 2) == 0;
    const int64_t groups = is_depthwise ? trial.size(40) : trial.size(2);
    const int64_t inputs = is_depthwise ? 1 : trial.size(8);
    const int64_t outputs = groups * (is_depthwise ? 1 : trial.size(40));
    Dims image = {trial.size(2), groups * inputs};
    const bool is_transposed = trial.integer(0, 2) == 0;
    Dims weight = is_transposed ? Dims{groups * inputs, outputs / groups} : Dims{outputs, inputs};
    Integers extra;
    const int64_t dimensions = trial.integer(1, 3);
    Integers stride;
    Integers padding;
    Integers dilation;
    for (int64_t rank = dimensions; rank > 0; --rank) {
      weight.push_back(trial.size(4));
      stride.push_back(trial.size(3));
      padding.push_back(trial.integer(0, 3));
      dilation.push_back(trial.size(2));
      const int64_t reach = (weight.back() - 1) * dilation.back() - 2 * padding.back();
      const int64_t least = is_transposed ? 2 * padding.back() : std::max<int64_t>(reach, 0);
      image.push_back(least + trial.size(dimensions == 3 ? 3 : 16));
      extra.push_back(is_transposed ? trial.integer(0, stride.back() - 1) : 0);
    }
    trial.expect_tuned("aten::convolution.out", {trial.special_tensor(image), trial.tensor(weight),
                                                 trial.maybe_tensor({outputs}), stride, padding,
                                                 dilation, is_transposed, extra, groups});
  });
}

TEST(TunedLayers, ResizesLinearly) {
  run_trials(40, [](Trial& trial) {
    const Tensor x = trial.tensor({trial.size(2), trial.size(20), trial.size(9), trial.size(9)});
    trial.expect_tuned("aten::upsample_bilinear2d.vec_out",
                       {x, None{}, trial.coin(), std::vector{2.0, 1.3}});
    trial.expect_tuned("aten::upsample_bilinear2d.vec_out",
                       {x, Integers{trial.size(30), trial.size(30)}, trial.coin(), None{}});
  });
}

TEST(TunedLayers, Pools) {
  run_trials(60, [](Trial& trial) {
    const Integers taps = {trial.size(4), trial.size(4)};
    const Integers stride = trial.coin() ? Integers{} : Integers{trial.size(3), trial.size(3)};
    const Integers padding = {trial.integer(0, taps[0] / 2), trial.integer(0, taps[1] / 2)};
    const Integers dilation = {padding[0] == 0 ? trial.size(2) : 1, 1};
    Dims sizes = {trial.size(40), 2 * trial.integer(4, 7), 3 * trial.integer(2, 7)};
    if (trial.coin()) sizes.insert(0, 2);
    const Tensor x = trial.special_tensor(sizes);
    const Operand divisor = trial.integer(0, 3) == 0 ? Operand(int64_t{5}) : None{};
    trial.expect_tuned("aten::max_pool2d_with_indices.out",
                       {x, taps, stride, padding, dilation, trial.coin()});
    trial.expect_tuned("aten::avg_pool2d.out",
                       {x, taps, stride, padding, trial.coin(), trial.coin(), divisor});
    trial.expect_tuned("aten::_adaptive_avg_pool2d.out", {x, Integers{trial.size(2), 3}});
  });
}

TEST(TunedLayers, SoftmaxRunsAlongAnyDimension) {
  run_trials(48, [](Trial& trial) {
    const Tensor x = trial.special_tensor(trial.sizes(trial.integer(1, 3)));
    const int64_t dim = trial.integer(-1, std::ssize(x.sizes) - 1);
    trial.expect_tuned("aten::_softmax.out", {x, dim, false});
    trial.expect_tuned("aten::_log_softmax.out", {x, dim, false});
  });
}

TEST(TunedLayers, Normalizes) {
  run_trials(36, [](Trial& trial) {
    const int64_t groups = trial.size(4);
    const int64_t channels = groups * trial.size(10);
    const int64_t length = trial.integer(4, 150);
    const Tensor x = trial.special_tensor({trial.size(3), channels, length});
    const Operand weight = trial.maybe_tensor({channels});
    const Operand bias = trial.maybe_tensor({channels});
    const Tensor variance = plain("aten::exp.out", {trial.tensor({channels})});
    trial.expect_tuned(
        "aten::native_layer_norm.out",
        {x, Integers{length}, trial.maybe_tensor({length}), trial.maybe_tensor({length}), 1e-5});
    trial.expect_tuned("aten::native_group_norm.out",
                       {x, weight, bias, x.sizes[0], channels, length, groups, 1e-5});
    trial.expect_tuned("aten::_native_batch_norm_legit_no_training.out",
                       {x, weight, bias, trial.tensor({channels}), variance, 0.1, 1e-5});
  });
}

TEST(TunedLayers, AttendsToACacheWithSharedHeads) {
  run_trials(40, [](Trial& trial) {
    const int64_t batch = trial.size(2);
    const int64_t heads = trial.size(2);
    const int64_t queries = trial.coin() ? 1 : trial.size(40);
    const int64_t features = trial.size(40);
    const int64_t start = trial.integer(0, 20);
    const Dims cache = {batch, start + queries + trial.integer(0, 9), heads, features};
    trial.expect_tuned(
        "llama::custom_sdpa.out",
        {trial.tensor({batch, queries, heads * trial.size(3), features}), trial.tensor(cache),
         trial.tensor(cache), start, trial.maybe_tensor({queries, cache[1]}), 0.0, trial.coin(),
         trial.coin() ? Operand(0.2) : None{}});
  });
}

}  // namespace
}  // namespace etlens
