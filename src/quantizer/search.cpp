// The layers' own losses only suggest plans. What a plan loses is then measured, and corrects the
// next suggestion.
#include <cmath>

#include <etlens/core/progress.h>
#include <etlens/quantizer/search.h>

namespace etlens::quantizer {
namespace {

// A plan must meet the budget with room to spare, so that it also does on inputs that were not
// among the samples. Fixed ranges suit those far less well than ranges that each call chooses.
// Convolutional networks lose more on new images under any scheme. The factors are empirical.
constexpr double kStandardErrors = 2;
constexpr double kStaticCaution = 2;
constexpr double kConvolutionCaution = 1.6;

double allowed_noise(const Budget& budget) {
  return std::pow(10, -budget.min_snr_db.value_or(0) / 10);
}

// In float32 multiply-adds, as on a phone's CPU that has dot-product instructions.
double work_in(const Layer& layer, Scheme scheme) {
  constexpr double kPerIntegerMultiply = 0.3;
  constexpr double kPerInt8Element = 2;
  constexpr double kPerFloatElement = 8;
  return layer.multiplies * (is_integer(scheme) ? kPerIntegerMultiply : 1) +
         layer.activations * (scheme == Scheme::Int8 ? kPerInt8Element : kPerFloatElement);
}

struct Choice {
  Scheme scheme;
  double loss = 0;           // As a share of the budget.
  double cautious_loss = 0;  // The same, on inputs that are less like the samples.
  double cost = 0;
  double bytes = 0;
  bool is_static = false;
};

using Measure = double Choice::*;

class PlanSearch {
 public:
  PlanSearch(std::span<const Layer> layers, std::span<const std::vector<Scheme>> schemes,
             const LayerLosses& losses, const Budget& budget,
             const std::function<Outcome(const Plan&)>& try_plan)
      : budget_(budget), try_plan_(try_plan) {
    double float_bytes = 0;
    double float_work = 1;
    for (const Layer& layer : layers) {
      float_bytes += static_cast<double>(layer.bytes(Scheme::Float));
      float_work += work_in(layer, Scheme::Float);
    }
    for (size_t i = 0; i < layers.size(); ++i) {
      std::vector<Choice>& choices = choices_.emplace_back();
      for (const Scheme scheme : schemes[i]) {
        const auto bytes = static_cast<double>(layers[i].bytes(scheme));
        const double loss = losses.of[i].empty() ? 0 : weighed(losses.of[i].at(scheme));
        const bool is_static = scheme == Scheme::Int8 && layers[i].is_product();
        const double caution =
            (is_static ? kStaticCaution : 1) *
            (layers[i].kind == Layer::Kind::Convolution ? kConvolutionCaution : 1);
        choices.push_back({scheme, loss, loss * caution,
                           bytes / float_bytes + work_in(layers[i], scheme) / float_work, bytes,
                           is_static});
      }
    }
  }

  Outcome run() {
    if (budget_.min_snr_db || budget_.max_kl) {
      Outcome cheapest = cheapest_accurate_outcome();
      if (!budget_.max_bytes || cheapest.bytes <= *budget_.max_bytes) return cheapest;
    }
    return best_small_outcome(*budget_.max_bytes);
  }

 private:
  double weighed(const Loss& loss) const {
    constexpr double kHopeless = 1e30;
    const double of_kl = budget_.max_kl ? loss.kl / std::max(*budget_.max_kl, 1 / kHopeless) : 0;
    const double of_noise =
        budget_.min_snr_db || !budget_.max_kl ? loss.noise_ratio / allowed_noise(budget_) : 0;
    return of_noise + of_kl < kHopeless ? of_noise + of_kl : kHopeless;
  }

  double total(const Plan& plan, Measure measure) const {
    double sum = 0;
    for (size_t i = 0; i < plan.size(); ++i)
      sum += *std::ranges::find(choices_[i], plan[i], &Choice::scheme).*measure;
    return sum;
  }

  // Starts from the plan that spends least, and takes the best bargain until none fits in the
  // limit.
  Plan minimize(Measure goal, Measure spent, double limit) const {
    std::vector<const Choice*> chosen;
    for (const std::vector<Choice>& choices : choices_) {
      // Of equals the last, which is the most exact.
      chosen.push_back(&*std::ranges::min_element(choices.rbegin(), choices.rend(), {}, spent));
      limit -= chosen.back()->*spent;
    }
    for (;;) {
      double best_rate = 0;
      std::pair<size_t, const Choice*> best;
      for (size_t i = 0; i < chosen.size(); ++i) {
        for (const Choice& choice : choices_[i]) {
          const double price = choice.*spent - chosen[i]->*spent;
          const double rate = (chosen[i]->*goal - choice.*goal) / std::max(price, 1e-30);
          if (price > limit || rate <= best_rate) continue;
          best_rate = rate;
          best = {i, &choice};
        }
      }
      if (best_rate == 0) break;
      limit -= best.second->*spent - chosen[best.first]->*spent;
      chosen[best.first] = best.second;
    }
    Plan plan;
    for (const Choice* choice : chosen) plan.push_back(choice->scheme);
    return plan;
  }

  Outcome cheapest_accurate_outcome() {
    constexpr int kTries = 6;
    constexpr double kNearEnough = 0.85;
    constexpr double kAim = 0.95;
    const Measure cost = budget_.max_bytes ? &Choice::bytes : &Choice::cost;
    const Plan most_exact = minimize(cost, &Choice::cautious_loss, 0);
    Phase phase("trying plans");
    std::optional<Outcome> best;
    std::set<Plan> tried;
    double passed = 0;  // The largest and the smallest limits on the predicted loss that did so.
    double failed = INFINITY;
    for (double limit = kAim; !best || std::ssize(tried) < kTries; phase.advance()) {
      const Plan plan = minimize(cost, &Choice::cautious_loss, limit);
      if (!tried.insert(plan).second && best) break;
      Outcome outcome = try_plan_(plan);
      const double predicted = total(plan, &Choice::cautious_loss);
      const double allowance = predicted > 0 ? predicted / total(plan, &Choice::loss) : 1;
      const double share = outcome.share_of(budget_, kStandardErrors) * allowance;
      if (share <= 1) {
        passed = limit;
        if (!best || total(plan, cost) < total(best->plan, cost)) best = std::move(outcome);
        if (share >= kNearEnough) break;
      } else if (plan == most_exact) {
        return outcome;
      } else {
        failed = predicted;
      }
      // While nothing passes, each step is longer than the one before.
      const double caution = best ? kAim : std::pow(kAim, tried.size() * tried.size());
      limit = predicted * caution / std::clamp(share, 1e-3, 10.0);
      if (limit <= passed || limit >= failed)
        limit = best && failed < INFINITY ? std::sqrt(passed * failed) : 2 * passed;
    }
    return std::move(*best);
  }

  // The smallest plan in which every layer that has the choice is static, or none is.
  Plan smallest_uniform_plan(bool is_static) const {
    const auto rank = [&](const Choice& choice) {
      return std::pair(choice.is_static != is_static, choice.bytes);
    };
    Plan plan;
    for (const std::vector<Choice>& choices : choices_)
      plan.push_back(std::ranges::min(choices, {}, rank).scheme);
    return plan;
  }

  // The nodes that convert around a small static layer can outweigh what it saves.
  Outcome shrunk(Outcome best, const Plan& tried, uint64_t max_bytes) {
    for (const bool is_static : {false, true}) {
      const Plan plan = smallest_uniform_plan(is_static);
      if (plan == tried) continue;
      if (Outcome other = try_plan_(plan); other.bytes < best.bytes) best = std::move(other);
      if (best.bytes <= max_bytes) break;
    }
    return best;
  }

  Outcome best_small_outcome(uint64_t max_bytes) {
    const Plan smallest = minimize(&Choice::cautious_loss, &Choice::bytes, 0);
    Phase phase("trying plans");
    Outcome best = try_plan_(smallest);
    if (best.bytes > max_bytes) return shrunk(std::move(best), smallest, max_bytes);
    // What the file holds beside the weights hardly depends on the plan.
    double limit = total(smallest, &Choice::bytes) + static_cast<double>(max_bytes - best.bytes);
    for (double caution = 1;; caution *= 2, phase.advance()) {
      const Plan plan = minimize(&Choice::cautious_loss, &Choice::bytes, limit);
      if (plan == smallest) return best;
      Outcome outcome = try_plan_(plan);
      if (outcome.bytes <= max_bytes) return outcome;
      limit =
          total(plan, &Choice::bytes) - caution * static_cast<double>(outcome.bytes - max_bytes);
    }
  }

  const Budget& budget_;
  const std::function<Outcome(const Plan&)>& try_plan_;
  std::vector<std::vector<Choice>> choices_;  // For each layer.
};

}  // namespace

double Outcome::share_of(const Budget& budget, double standard_errors) const {
  const auto share = [&](const std::optional<Estimate>& loss, double allowed) -> double {
    if (!loss) return INFINITY;
    const double cautious = loss->value + standard_errors * loss->standard_error;
    return cautious == 0 ? 0 : cautious / allowed;
  };
  if (budget.min_snr_db > kHighestSnrDb) return INFINITY;
  return std::max(budget.min_snr_db ? share(noise_ratio, allowed_noise(budget)) : 0,
                  budget.max_kl ? share(kl, *budget.max_kl) : 0);
}

bool Outcome::meets(const Budget& budget) const {
  return share_of(budget) <= 1 && bytes <= budget.max_bytes.value_or(UINT64_MAX);
}

Outcome search(std::span<const Layer> layers, std::span<const std::vector<Scheme>> schemes,
               const LayerLosses& losses, const Budget& budget,
               const std::function<Outcome(const Plan&)>& try_plan) {
  return PlanSearch(layers, schemes, losses, budget, try_plan).run();
}

}  // namespace etlens::quantizer
