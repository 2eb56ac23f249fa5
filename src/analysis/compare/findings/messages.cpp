#include <cmath>

#include <etlens/analysis/compare/findings/messages.h>
#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/compiler/lowered.h>

namespace etlens::comparing {
namespace {

std::string number_text(double number, int digits) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "infinity" : "minus infinity";
  return format("{:.{}g}", number, digits);
}

std::string worst_text(const WorstElement& worst) {
  const std::string place =
      worst.index.empty() ? "it" : format("element {}", to_string(worst.index));
  // With as many digits as it takes to tell the two apart.
  for (const int digits : {7, 9, 17}) {
    const std::string actual = number_text(worst.actual, digits);
    const std::string expected = number_text(worst.expected, digits);
    if (actual != expected) return format("{} is {} instead of {}", place, actual, expected);
  }
  return format("{} is {}, as in the reference", place, number_text(worst.actual, 7));
}

std::string divergence_verdict(const Divergence& found, size_t calls) {
  if (found.kind == Divergence::Kind::Output) {
    return format("{}{}.", calls > 1 ? format("Call {} diverges. ", found.call) : "",
                  found.message);
  }
  const NodeRun& where = found.where;
  std::string text = where.node.empty() ? format("instruction {}", where.instruction.value_or(0))
                                        : format("{} ({})", where.node, where.op);
  // The layers of a Sequential are named by number.
  const bool is_numbered = where.module.find_first_of("0123456789") == 0;
  if (!where.module.empty()) text += (is_numbered ? " in module " : " in ") + where.module;
  if (!where.source.file.empty()) text += " at " + where.source.location();
  if (where.instruction && !where.node.empty()) {
    text += format(", in instruction {}", *where.instruction);
  }
  if (where.iteration) text += format(", in iteration {}", *where.iteration);
  if (calls > 1 && found.call > 0) text += format(", in call {}", found.call);
  return format("The first bad operator is {}: {}{}.", text, found.message,
                found.worst ? "; " + worst_text(*found.worst) : "");
}

}  // namespace

NodeRun node_run_of(const PlacedNode& placed, std::optional<size_t> iteration,
                    const NodeSite* site) {
  const Node& node = *placed.node;
  return {.node = node.name,
          .op = node.op,
          .debug_handle = node.origin.debug_handle,
          .instruction = site != nullptr ? std::optional(site->instruction) : std::nullopt,
          .iteration = iteration,
          .module = std::string(node.origin.module()),
          .source = node.origin.source(),
          .is_delegated = site != nullptr && site->kind == NodeSite::Kind::Delegate};
}

Divergence wrong_result(const Tensor& expected, const Tensor& actual, const Mismatch& mismatch) {
  using Kind = Divergence::Kind;
  if (mismatch.is_of_shape) {
    return {.kind = Kind::Shape,
            .message = format("its result is {} instead of {}", type_string(actual),
                              type_string(expected))};
  }
  const double worst = mismatch.worst.actual;
  const Kind kind = std::isnan(worst) ? Kind::Nan : std::isinf(worst) ? Kind::Inf : Kind::Value;
  return {.kind = kind,
          .message = format("{} of {} {} wrong", with_commas(mismatch.count),
                            counted(actual.numel(), "element"), mismatch.count == 1 ? "is" : "are"),
          .worst = mismatch.worst};
}

void add_context(Divergence& divergence, const CheckedStep& checked, const TrackedValue& expected,
                 const NodeSites& sites) {
  if (checked.output) {
    divergence.message =
        format("as output {} of the method, {}", *checked.output, divergence.message);
    return;
  }
  // Those that only move or convert data are not worth a mention.
  size_t untraced = 0;
  const DelegateUnit* unit = nullptr;
  const std::span<const PlacedNode> own = checked.layer
                                              ? checked.run->opened->nodes_of(checked.layer->layer)
                                              : std::span(&checked.step->placed, 1);
  for (const Derivation* step : steps_of(*expected.derivation)) {
    const NodeSite* site = sites.site_of(step->placed.node);
    if (site == nullptr || site->kind != NodeSite::Kind::Delegate) continue;
    const Node& node = *step->placed.node;
    const auto is_it = [&](const PlacedNode& placed) { return placed.node == &node; };
    const bool is_minor = is_selection(node) || is_quantize(node) || is_dequantize(node);
    untraced += is_minor || std::any_of(own.begin(), own.end(), is_it) ? 0 : 1;
    unit = sites.unit_at(site->instruction);
  }
  if (unit == nullptr) return;
  const std::string backend = unit->backend.empty() ? "a delegate" : unit->backend;
  if (untraced > 0) {
    divergence.message +=
        format(", by it or by {}{} before it inside {}", untraced > 1 ? "one of " : "",
               counted(untraced, "operator"), backend);
  } else if (checked.layer) {
    divergence.message +=
        format(", in node {} of the call's {} blob", checked.layer->layer, backend);
  }
}

std::string weights_behind(const TrackedValue& tracked) {
  std::vector<std::string_view> names;
  // A quantized weight's scales are not worth naming.
  const Derivation* root = tracked.derivation.get();
  while (!root->operands.empty() &&
         (is_dequantize(*root->placed.node) ||
          (root->operands.size() == 1 && is_selection(*root->placed.node)))) {
    root = root->operands.front().get();
  }
  for (const Derivation* step : steps_of(*root)) {
    if (!step->name.empty()) names.push_back(step->name);
  }
  return join(names);
}

std::optional<Cause> constant_cause(const TrackedValue& expected) {
  const std::string name = weights_behind(expected);
  if (name.empty() || !expected.is(Derivation::Kind::Computed) ||
      !is_selection(*expected.derivation->placed.node)) {
    return std::nullopt;
  }
  return Cause{Cause::Kind::Weight,
               format("It only copies the weight {}, so that differs between the program and the "
                      "record. Export both from the same checkpoint.",
                      name),
               name};
}

std::string failure_message(const LogEntry& failed, const std::string& evaluation_error) {
  const std::string& reason = !evaluation_error.empty() ? evaluation_error : *failed.failure;
  return reason.empty() ? "the call failed here" : format("the call failed here: {}", reason);
}

std::string skipping_note(const CheckedStep& checked) {
  const Node& node = checked.step->node();
  return format("{} was skipped, and its traced result used to go on: {}.", node.op,
                checked.evaluation_error.starts_with(compiler::kNoKernelOrRule)
                    ? "etlens has no kernel for it"
                    : checked.evaluation_error);
}

std::string unconfirmed_loss_note(const Divergence& loss, bool has_reference_outputs) {
  return format("{}: {}. {}", loss.where.node, loss.message,
                has_reference_outputs
                    ? "That may be part of the error in the outputs."
                    : "To see whether that matters, pass the float model's .pt2.");
}

std::string output_gap_text(size_t output, const std::string& reference,
                            const std::optional<Deviation>& deviation) {
  return format("Output {} is not that of {} ({})", output, reference,
                deviation ? format("signal-to-noise ratio {:.1f} dB", deviation->snr_db)
                          : "its shape differs");
}

std::string verdict_of(const Comparison& comparison) {
  if (!comparison.divergences.empty()) {
    return divergence_verdict(comparison.divergences.front(), comparison.calls.size());
  }
  size_t checked = 0;
  size_t unchecked = 0;
  for (const ComparedCall& call : comparison.calls) {
    if (call.diverges) {
      return format("Call {} does not diverge, but call {} does.", comparison.call,
                    &call - comparison.calls.data());
    }
    checked += call.checked;
    unchecked += call.unchecked;
  }
  if (checked == 0)
    return "No divergence: the outputs agree with the reference, but no operator could be checked.";
  return format(
      "No divergence: {} in {} {} with the reference{}.", counted(checked, "result"),
      counted(comparison.calls.size(), "call"), checked == 1 ? "agrees" : "agree",
      unchecked > 0 ? format(", and {} more could not be checked", with_commas(unchecked)) : "");
}

}  // namespace etlens::comparing
