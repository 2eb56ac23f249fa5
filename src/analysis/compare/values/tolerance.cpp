#include <cmath>
#include <random>

#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/values/tolerance.h>
#include <etlens/core/element_reader.h>
#include <etlens/ops/elements.h>

namespace etlens::comparing {
namespace {

// An element passes if |actual - expected| <= absolute + relative * |expected| + its own extra.
struct ErrorBound {
  double relative = 0;
  double absolute = 0;
  std::vector<float> extra;
  bool ignores_non_finite = false;
};

// Kernels may flush whatever is smaller to zero.
double smallest_normal(DType dtype) {
  if (dtype == DType::Float16) return 0x1p-14;
  return is_inexact(dtype) ? std::numeric_limits<float>::min() : 0;
}

Mismatch find_mismatch(const Tensor& expected, const Tensor& actual, const ErrorBound& bound) {
  if (expected.sizes != actual.sizes || is_complex(expected.dtype) != is_complex(actual.dtype)) {
    return {.is_of_shape = true};
  }
  if (is_complex(expected.dtype)) return find_mismatch(as_reals(expected), as_reals(actual), bound);
  Mismatch found{.tolerance = bound.absolute};
  if (expected.is_contiguous() && actual.is_contiguous() && same_bits(expected, actual)) {
    return found;
  }
  int64_t position = -1;
  int64_t worst_position = 0;
  double worst_error = -1;
  for_each_pair(expected, actual, [&](double wanted, double got) {
    ++position;
    double error = std::abs(got - wanted);
    double allowed = bound.absolute + bound.relative * std::abs(wanted);
    if (!bound.extra.empty()) allowed += bound.extra[position];
    if (error <= allowed && error <= found.max_error) [[likely]] {
      return;
    }
    if (!std::isfinite(error)) {
      const bool is_same = got == wanted || (std::isnan(got) && std::isnan(wanted));
      if (is_same || bound.ignores_non_finite) return;
      error = INFINITY;
      allowed = bound.absolute;
    }
    if (error > found.max_error) std::tie(found.max_error, found.tolerance) = {error, allowed};
    if (error <= allowed) return;
    ++found.count;
    if (error <= worst_error) return;
    worst_error = error;
    worst_position = position;
    found.worst = {.actual = got, .expected = wanted};
  });
  if (found.count > 0) found.worst.index = index_at(worst_position, actual.sizes);
  return found;
}

// The last step of a derivation that does more than select elements.
const Derivation& last_arithmetic(const Derivation& derivation) {
  const Derivation* step = &derivation;
  while (step->operands.size() == 1 && step->traits.only_moves_data()) {
    step = step->operands[0].get();
  }
  return *step;
}

Rounding arithmetic_at(const Derivation& step) {
  return step.placed.node != nullptr ? step.traits.rounding : Rounding::Exact;
}

// From the operators' own rounding. Nearly all results pass it, and it costs next to nothing.
ErrorBound analytic_bound(const TrackedValue& tracked, const Tensor& expected) {
  const Derivation& last = last_arithmetic(*tracked.derivation);
  if (!is_inexact(expected.dtype)) {
    return {.absolute = arithmetic_at(last) == Rounding::Quantizing ? 1.0 : 0.0};
  }
  if (tracked.relative_error == 0) return {};
  const bool is_one_elementwise_op =
      tracked.relative_error <= last.rounding && arithmetic_at(last) == Rounding::Relative;
  const double size = is_one_elementwise_op ? 0 : typical_magnitude(expected);
  return {tracked.relative_error, tracked.relative_error * size + tracked.quantization_step +
                                      smallest_normal(expected.dtype)};
}

// Leaves NaNs and infinities as they are.
template <class Change>
Tensor with_each_changed(const Tensor& tensor, Change change) {
  Tensor changed_tensor = tensor.clone();
  const Tensor copy = as_reals(changed_tensor);
  const int64_t count = copy.numel();
  if (copy.dtype == DType::Float32) {
    for (float& element : std::span(reinterpret_cast<float*>(copy.data), count)) {
      const auto changed = static_cast<float>(change(element));
      if (std::isfinite(element)) element = changed;
    }
    return changed_tensor;
  }
  for (int64_t i = 0; i < count; ++i) {
    const double element = load_real(copy, i);
    const double changed = change(element);
    if (std::isfinite(element)) store(copy, i, changed);
  }
  return changed_tensor;
}

// Moves each element as rounding could. It is applied once with each sign, so that an element just
// beside a discontinuity, as of `floor` or a comparison, crosses it in one of the two runs.
class Perturbation {
 public:
  // A backend that computes in half precision first rounds its inputs and its weights to that.
  Perturbation(double sign, bool narrows_leaves) : sign_(sign), narrows_leaves_(narrows_leaves) {}

  Value operator()(const Derivation& step, Value value) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr) return value;
    const bool is_narrowed =
        narrows_leaves_ && step.placed.node == nullptr && tensor->dtype == DType::Float32;
    if (step.kind == Derivation::Kind::Weight && !is_narrowed) return value;
    const Rounding arithmetic = arithmetic_at(step);
    if (arithmetic == Rounding::Quantizing) return stepped(*tensor);
    if (!is_inexact(tensor->dtype) || (step.placed.node != nullptr && step.rounding == 0)) {
      return value;
    }
    const double amplitude =
        std::max(step.rounding * kPerturbationShare,
                 is_narrowed ? epsilon_of(DType::Float16) / 2 : epsilon_of(tensor->dtype));
    const double floor = arithmetic == Rounding::Accumulating ? typical_magnitude(*tensor) : 0;
    return with_each_changed(*tensor, [&](double element) {
      return element + random_sign() * amplitude * std::max(std::abs(element), floor);
    });
  }

 private:
  double random_sign() { return (random_() & 0x100U) != 0 ? sign_ : -sign_; }

  // Moves a quarter of the integers by one, which is as much noise as rounding them anew would add.
  Tensor stepped(const Tensor& tensor) {
    const ElementSummary range = summarize_elements(tensor);
    return with_each_changed(tensor, [&](double element) {
      const bool moves = (random_() & 0x300U) == 0;
      return moves ? std::clamp(element + random_sign(), range.min, range.max) : element;
    });
  }

  double sign_;
  bool narrows_leaves_;
  std::minstd_rand random_;
};

// How many terms an accumulating operator adds up for each element of `result`.
int64_t reduction_length(const Derivation& step, std::span<const Value> operands,
                         const Tensor& result) {
  std::vector<Dims> sizes;
  for (const Value& operand : operands) {
    if (const auto* tensor = std::get_if<Tensor>(&operand)) sizes.push_back(tensor->sizes);
  }
  const int64_t results = std::max<int64_t>(result.numel(), 1);
  if (step.traits.is_product()) {
    return std::llround(step.traits.count_flops(sizes, result.sizes) / 2 /
                        static_cast<double>(results));
  }
  const int64_t count = sizes.empty() || sizes[0].empty() ? 0 : element_count(sizes[0]);
  if (count == 0) return 1;
  if (OpName(step.placed.node->op).stem() == "group_norm") return count / sizes[0][0];
  return count / results > 1 ? count / results : *std::ranges::max_element(sizes[0]);
}

// The error of a sum goes by the size of its terms, even if they cancel.
double rounding_of_terms(const Derivation& sum, Evaluator& evaluator) {
  std::vector<Value> operands;
  for (const auto& operand : sum.operands) {
    Value& value = operands.emplace_back(recompute(*operand, evaluator));
    auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr || !is_inexact(tensor->dtype)) continue;
    *tensor = with_each_changed(*tensor, [](double element) { return std::abs(element); });
  }
  const std::optional<Tensor> terms = as_tensor(evaluator(sum.placed, operands)[sum.index]);
  if (!terms || !is_inexact(terms->dtype)) return 0;
  const auto count = static_cast<double>(reduction_length(sum, operands, *terms));
  const double of_wide_sum =
      std::min(epsilon_of(terms->dtype), epsilon_of(DType::Float32)) * summation_epsilons(count);
  const double of_narrow_sum = sum.traits.is_product() ? 0 : epsilon_of(terms->dtype);
  return std::max(of_wide_sum, of_narrow_sum) * typical_magnitude(*terms);
}

// Measures how much the derivation magnifies rounding, by running it again with rounding added.
void widen_by_perturbation(ErrorBound& bound, const TrackedValue& tracked, const Tensor& expected,
                           Evaluator& evaluator) {
  bound.extra.assign(as_reals(expected).numel(), 0);
  double squares = 0;
  const bool is_narrow = expected.dtype == DType::Float32 &&
                         tracked.derivation->rounding >= epsilon_of(DType::Float16);
  for (const double sign : {1.0, -1.0}) {
    const auto perturbed =
        as_tensor(recompute(*tracked.derivation, evaluator, Perturbation(sign, is_narrow)));
    if (!perturbed || as_reals(*perturbed).sizes != as_reals(expected).sizes) continue;
    size_t position = 0;
    for_each_pair(as_reals(expected), as_reals(*perturbed), [&](double original, double moved) {
      float& extra = bound.extra[position++];
      const double spread = std::abs(moved - original);
      if (!(spread < kMaskMagnitude * epsilon_of(DType::Float32))) return;
      extra = std::max(extra, static_cast<float>(kOwnSpreads * spread));
      squares += spread * spread;
    });
  }
  const Derivation& last = last_arithmetic(*tracked.derivation);
  const bool is_chain = tracked.relative_error > last.rounding;
  if (is_chain && (is_inexact(expected.dtype) || bound.absolute > 0)) {
    bound.absolute +=
        kTypicalSpreads * std::sqrt(squares / static_cast<double>(2 * expected.numel()));
  }
  if (arithmetic_at(last) == Rounding::Accumulating) {
    bound.absolute = std::max(bound.absolute, rounding_of_terms(last, evaluator));
  }
  if (arithmetic_at(last) != Rounding::Approximated || last.operands.empty()) return;
  if (const auto operand = as_tensor(recompute(*last.operands[0], evaluator))) {
    bound.absolute += last.rounding * std::min(1.0, typical_magnitude(*operand));
  }
}

// Kernels differ in what they make of a NaN: one relu keeps it, and another gives zero.
bool reads_nan(const TrackedValue& tracked) {
  const std::vector<const Derivation*> steps = steps_of(*tracked.derivation);
  const bool arose_inside = tracked.propagated.non_finite_source && tracked.derivation->depth > 1;
  return arose_inside || std::any_of(steps.begin(), steps.end() - 1, [](const Derivation* step) {
           const auto* tensor = std::get_if<Tensor>(&step->value);
           return tensor != nullptr && step->kind != Derivation::Kind::Weight &&
                  count_non_finite(*tensor).nan > 0;
         });
}

// A sound quantize is one step off only on the few elements that lie half-way between two steps.
Mismatch mismatch_if_mostly_off(const Tensor& expected, const Tensor& actual) {
  const Mismatch strict = find_mismatch(expected, actual, {});
  return strict.count > kHalfwayElements + actual.numel() / 2 ? strict : Mismatch();
}

// A long product in half precision has a wide tolerance, but only for noise: rounding does not
// multiply results of both signs by one factor.
bool is_rescaled(const TrackedValue& tracked, const Tensor& expected, const Tensor& actual) {
  const Derivation& last = last_arithmetic(*tracked.derivation);
  const bool is_lone_product =
      last.traits.is_product() && tracked.relative_error <= 1.01 * last.rounding;
  if (tracked.relative_error < kLeastRescaling / 2 || !is_lone_product ||
      expected.numel() < kFewestForRescaling) {
    return false;
  }
  const ElementSummary range = summarize_elements(expected);
  const Deviation deviation = deviation_between(expected, actual);
  const double error = std::pow(10.0, -deviation.snr_db / 10);
  const double residual = 1 - deviation.cosine * deviation.cosine;
  return range.min < 0 && range.max > 0 && error > kLeastRescaling * kLeastRescaling &&
         residual < kResidualOfRescaling * error;
}

}  // namespace

double epsilon_of(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::Float16:
      return 0x1p-10;
    case DType::BFloat16:
      return 0x1p-7;
    case DType::Float64:
      return 0x1p-44;  // Some kernels for doubles use constants of lesser precision.
    default:
      return is_inexact(dtype) ? 0x1p-23 : 0;
  }
}

double rounding_of(const Derivation& step, std::span<const Value> operands, const Tensor& result,
                   double least_epsilon) {
  const Rounding arithmetic = step.traits.rounding;
  if (!is_inexact(result.dtype)) return 0;
  if (arithmetic == Rounding::Exact) return least_epsilon;
  double epsilon = std::max(epsilon_of(result.dtype), least_epsilon);
  for (const Value& operand : operands) {
    if (const auto* tensor = std::get_if<Tensor>(&operand)) {
      epsilon = std::max(epsilon, epsilon_of(tensor->dtype));
    }
  }
  const auto terms = static_cast<double>(
      arithmetic == Rounding::Accumulating ? reduction_length(step, operands, result) : 0);
  const bool is_narrow = epsilon > epsilon_of(DType::Float32);
  return epsilon * (is_narrow ? narrow_kernel_epsilons(terms) : wide_kernel_epsilons(terms));
}

bool pick_equal_elements(const Step& step, const Tensor& source, const Tensor& a, const Tensor& b) {
  const Indexing indexing = step.traits.indexing;
  const auto rank = static_cast<int64_t>(source.rank());
  if (indexing == Indexing::None || rank == 0 || source.numel() == 0) return false;

  // An index counts through the dimensions from `first` to `last`.
  int64_t first = rank - 1;
  int64_t last = rank - 1;
  if (indexing == Indexing::LastTwoDims || indexing == Indexing::LastThreeDims) {
    first = rank - (indexing == Indexing::LastThreeDims ? 3 : 2);
  } else if (const auto dim = number_argument(step.node(), "dim")) {
    first = last = (static_cast<int64_t>(*dim) + rank) % rank;
  } else if (indexing == Indexing::DimOrAll) {
    first = 0;
  }
  int64_t outer = 1;
  int64_t inner = 1;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (dim < first) outer *= source.sizes[dim];
    if (dim > last) inner *= source.sizes[dim];
  }
  const int64_t length = source.numel() / outer / inner;
  const std::vector<double> elements = source.to_doubles();
  const std::vector<double> ours = a.to_doubles();
  const std::vector<double> theirs = b.to_doubles();
  for (int64_t i = 0; i < std::ssize(ours); ++i) {
    if (ours[i] == theirs[i]) continue;
    const auto [low, high] = std::minmax(ours[i], theirs[i]);
    if (low < 0 || high >= static_cast<double>(length)) return false;
    const auto picked = [&](double index) {
      const int64_t row = i / (a.numel() / outer) * length + static_cast<int64_t>(index);
      return elements[row * inner + i % inner];
    };
    if (picked(low) != picked(high)) return false;
  }
  return true;
}

Divergence Mismatch::described(const Tensor& expected, const Tensor& actual) const {
  using Kind = Divergence::Kind;
  if (is_of_shape) {
    return {.kind = Kind::Shape,
            .message = format("its result is {} instead of {}", type_string(actual),
                              type_string(expected))};
  }
  return {.kind = std::isnan(worst.actual)   ? Kind::Nan
                  : std::isinf(worst.actual) ? Kind::Inf
                                             : Kind::Value,
          .message = format("{} of {} {} wrong", with_commas(count),
                            counted(actual.numel(), "element"), count == 1 ? "is" : "are"),
          .worst = worst};
}

Mismatch ToleranceChecker::against(const Tensor& expected, const Tensor& actual) const {
  return find_mismatch(expected, actual, {options_.rtol.value_or(0), options_.atol.value_or(0)});
}

Mismatch ToleranceChecker::operator()(const TrackedValue& expected, const Tensor& actual) {
  const Tensor wanted = as_tensor(expected.value).value();
  if (has_fixed_tolerance()) return against(wanted, actual);
  ErrorBound bound = analytic_bound(expected, wanted);
  Mismatch found = find_mismatch(wanted, actual, bound);
  if (found.is_of_shape) return found;
  const bool is_exact = expected.relative_error == 0;
  if (!found && is_exact && found.max_error > 0 && !is_inexact(wanted.dtype)) {
    if (Mismatch strict = mismatch_if_mostly_off(wanted, actual)) return strict;
  }
  if (is_rescaled(expected, wanted, actual)) {
    return find_mismatch(wanted, actual, {.relative = kLeastRescaling / 2});
  }
  if (!found || !expected.is(Derivation::Kind::Computed)) return found;
  if (is_exact && expected.derivation->traits.only_moves_data()) return found;
  bound.ignores_non_finite = reads_nan(expected);
  std::string widening_error;
  try {
    if (!is_exact) widen_by_perturbation(bound, expected, wanted, evaluator_);
  } catch (const Error& error) {
    widening_error = error.cause();  // An operator refused a perturbed value.
  }
  found = find_mismatch(wanted, actual, bound);
  found.widening_error = std::move(widening_error);
  return found;
}

Mismatch ToleranceChecker::of_candidate(const TrackedValue& expected, const Tensor& candidate) {
  const Tensor wanted = as_tensor(expected.value).value();
  const bool is_far =
      wanted.sizes == candidate.sizes && deviation_between(wanted, candidate).snr_db < kUnrelatedDb;
  return is_far ? find_mismatch(wanted, candidate, analytic_bound(expected, wanted))
                : (*this)(expected, candidate);
}

bool ToleranceChecker::is_explained_by(const Alteration& alter, const TrackedValue& expected,
                                       const Tensor& actual) {
  std::optional<Tensor> altered;
  try {
    altered = as_tensor(recompute(*expected.derivation, evaluator_, alter));
  } catch (const Error&) {
    return false;  // The run did not fail, so it cannot have had values that an operator refuses.
  }
  const Tensor unaltered = as_tensor(expected.value).value();
  if (!altered || altered->sizes != actual.sizes || unaltered.sizes != actual.sizes) return false;
  if (!find_mismatch(*altered, actual, analytic_bound(expected, *altered))) return true;
  return deviation_between(*altered, actual).mse * kLeastMseReduction <
         deviation_between(unaltered, actual).mse;
}

}  // namespace etlens::comparing
