// The numbers that decide compare's verdicts. Ratios in dB are of signal to noise.
//
// An "empirical" one has no derivation. The tests of compare hold it from both sides: their sound
// runs must raise no alarm, and their planted faults must be found.
#pragma once

#include <cmath>
#include <cstdint>

namespace etlens::comparing {

// One operator against its own record.

/// How far two sound kernels that add up `terms` terms may differ, in epsilons. Those for float32
/// use fast approximations (128), and add in sequence, so errors grow as a random walk and then in
/// proportion. Those for half precision compute in float32. The factors are empirical.
inline double wide_kernel_epsilons(double terms) { return 128 + 8 * std::sqrt(terms) + terms / 8; }
inline double narrow_kernel_epsilons(double terms) { return 3 + std::sqrt(terms) / 2; }
/// The same for a sum whose terms cancel, in epsilons of the terms' size: a random walk.
inline double summation_epsilons(double terms) { return 1 + std::sqrt(terms) / 2; }

/// Those bounds are worst cases, so a perturbed run moves values by this part of them. Empirical.
constexpr double kPerturbationShare = 1.0 / 8;
/// An element may be off by this many times what the perturbation moved it, and by this many times
/// the root mean square over all elements. Two runs are a small sample, hence the margins.
/// Empirical.
constexpr double kOwnSpreads = 4;
constexpr double kTypicalSpreads = 6;

/// A quantize may be one step off on half its elements, plus this many for tiny tensors. Empirical.
constexpr int64_t kHalfwayElements = 8;

/// Rounding never scales a product's results by one factor. So a factor this far from one is a
/// fault, if it explains all but this part of the squared error of this many elements. Empirical.
constexpr double kLeastRescaling = 0.05;
constexpr double kResidualOfRescaling = 0.01;
constexpr int64_t kFewestForRescaling = 4;

/// Below this, the error is half the signal, so a logged tensor is some other value.
constexpr double kUnrelatedDb = 6;
/// Such a result has only cancelled if its whole error is within this factor of its own rounding.
constexpr double kMostErrorOfCancelled = 10;

/// A cause is proven if it leaves a twentieth of the error, as quantization noise stays. Empirical.
constexpr double kLeastMseReduction = 400;

/// Folding a batch norm into a weight rounds about this often: add, root, divide and multiply.
constexpr double kFoldingEpsilons = 4;

/// An exporter folds and scales a delegate's float32 weights in several steps. Empirical.
constexpr double kExportedWeightEpsilons = 32;

/// A payload that is run here reproduces a traced call if it keeps this much in narrow types. In
/// float32, each layer may add about 1,000 epsilons, as a sum of 3,000 terms may. Both are
/// empirical, and if one is too strict, the call is only checked as one unit instead of by layer.
constexpr double kNarrowPayloadDb = 25;
constexpr double kDiscrepancyOfLayer = 1.2e-4;

// One model against another, or against expected outputs.

/// What a whole sound model keeps, by its narrowest float: errors of 0.03%, 3% and 18%. Empirical.
constexpr double kFloat32Db = 70;
constexpr double kFloat16Db = 30;
constexpr double kBFloat16Db = 15;
/// The same after a quantized operator whose noise cannot be predicted. Empirical.
constexpr double kUnknownNoiseDb = 12;
/// Rounding builds up slowly, so an error that quadruples in one operator is a fault. Empirical.
constexpr double kSuddenDropDb = 12;

/// Up to twice the predicted quantization noise is usual.
constexpr double kUsualExcessDb = 3;
/// About one sound value in a thousand exceeds its prediction by more, if `elements` carry the
/// noise.
inline double chance_excess_db(double elements) { return 4 + 16 / std::sqrt(elements); }
/// The runs from which the noise is predicted. Each costs as much as the comparison itself.
constexpr size_t kNoisyRuns = 4;
/// With fewer elements, a sound output may be smaller than its noise by chance. Empirical.
constexpr int64_t kFewestForSignal = 8;
/// Noise may change this many of the indices in an output, as of an argmax. Empirical.
inline int64_t indices_changed_by_chance(int64_t elements, bool is_quantized) {
  return (is_quantized ? 3 : 1) + elements / 4;
}

/// A sum this many times smaller than its terms has cancelled, and then may be off by this many
/// float32 epsilons of the terms. Empirical.
constexpr double kLeastCancellation = 64;
constexpr double kCancelledEpsilons = 16;

// Quantization ranges.

/// A well fitted range spans four standard deviations each way, which gives 41 dB at 8 bits.
constexpr double kDeviationsInRange = 8;
/// A well calibrated int8 range leaves 25 to 45 dB, so a poor range counts only if an output has
/// less.
constexpr double kSoundInt8Db = 25;
/// A range that leaves less by clipping, or by rounding, is poor in any model. Empirical.
constexpr double kSevereClippingDb = 16;
constexpr double kSevereRoundingDb = 12;
/// A range is too wide if it leaves this much less than its bits should: two bits are wasted for a
/// weight, and more for an activation, which varies between calls. Empirical.
constexpr double kCoarseWeightDb = 12;
constexpr double kCoarseActivationDb = 16;
/// Such a range is to blame only if it multiplies the noise that reaches it by this. Empirical.
constexpr double kLeastNoiseGrowth = 4;
/// Once in a thousand times, the power of n normal numbers is 60 / n dB below their variance. From
/// 32 elements on, that is under 2 dB, and is ignored.
constexpr double kChanceDb = 60;
constexpr int64_t kEnoughElements = 32;

// The ranking of layers.

/// A line that is fitted to n points takes up 2 / n of their noise, which then goes unseen.
constexpr double kFewestForLine = 64;
/// As `EvaluatedNode::work`. Further calls are tried while all take some seconds. Layers are
/// tried in groups if one call would take more than about a minute, but never in very few groups.
constexpr double kWorkForMoreCalls = 6e11;
constexpr double kMostRankingWork = 2e12;
constexpr double kFewestTrials = 16;
/// Stands for the noise of a trial that ends in NaN, so that shares stay numbers.
constexpr double kMostNoise = 1e12;
/// The layers' noises usually add up to within 2 dB of the measured one. Empirical.
constexpr double kMostUnexplainedDb = 4;

}  // namespace etlens::comparing
