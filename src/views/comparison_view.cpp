// A comparison for a terminal.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <etlens/core/text.h>
#include <etlens/views/comparison_view.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/value_view.h>

namespace etlens {
namespace {

constexpr size_t kMostRowsShownWhole = 40;
constexpr size_t kRowsInExcerpt = 20;
constexpr size_t kRowsBeforeDivergence = 7;
constexpr size_t kMostOtherDivergences = 5;
constexpr size_t kMostOutputsShown = 10;
constexpr size_t kMostLayersShown = 15;

std::string paragraph(std::string_view text, const Terminal& terminal,
                      std::string_view indent = "") {
  return wrapped(printable(text), terminal.width.value_or(SIZE_MAX), indent);
}

std::string error_cell(std::optional<double> error) {
  if (!error) return "";
  return *error == 0 ? "0" : format("{:.1e}", *error);
}

std::string snr_cell(const std::optional<Deviation>& deviation) {
  return deviation ? format("{:.1f}", deviation->snr_db) : "";
}

std::string cosine_cell(const std::optional<Deviation>& deviation) {
  return deviation ? format("{:.5f}", deviation->cosine) : "";
}

// Blank for zero, so that a column of zeros is left out.
std::string count_cell(int64_t count) { return count > 0 ? with_commas(count) : ""; }

std::string node_run_label(const NodeRun& where, size_t result = 0) {
  return where.node + (result > 0 ? format("[{}]", result) : "") +
         (where.iteration ? format(" (iteration {})", *where.iteration) : "");
}

std::string first_divergence_text(const Divergence& first, const Terminal& terminal) {
  std::string text;
  if (const SourceLine& source = first.where.source; !source.text.empty()) {
    text +=
        format("\n  {}  {}\n", terminal.dim(printable(source.location())), printable(source.text));
  }
  if (first.cause) {
    text += format("\n{}\n{}\n", terminal.bold("Likely cause"),
                   paragraph(first.cause->message, terminal, "  "));
  }
  return text;
}

std::string other_divergences_text(std::span<const Divergence> others, const Terminal& terminal) {
  if (others.empty()) return "";
  std::string text = format("\n{}\n", terminal.bold(counted(others.size(), "later divergence")));
  const size_t shown = std::min(others.size(), kMostOtherDivergences);
  for (const Divergence& other : others.first(shown)) {
    const std::string location = other.where.source.location();
    const std::string line = format("{}{}: {}.", node_run_label(other.where),
                                    location.empty() ? "" : " at " + location, other.message);
    text += paragraph(line, terminal, "  ") + "\n";
  }
  if (shown < others.size()) text += "  --format json lists the rest.\n";
  return text;
}

struct ShownRows {
  std::vector<size_t> indices;
  std::string description;  // Empty when they are all there, in order.
};

ShownRows rows_to_show(const std::vector<ComparedRow>& rows, const ComparisonView& view) {
  std::vector<size_t> indices(rows.size());
  std::iota(indices.begin(), indices.end(), 0);
  if (view.shows_all || view.top == 0U || (!view.top && rows.size() <= kMostRowsShownWhole)) {
    return {indices};
  }
  const auto wrong = std::ranges::find(rows, ComparedRow::Status::Wrong, &ComparedRow::status);
  if (wrong != rows.end() && !view.top) {
    const size_t position = wrong - rows.begin();
    const size_t start = std::min(position - std::min(position, kRowsBeforeDivergence),
                                  rows.size() - kRowsInExcerpt);
    indices.resize(kRowsInExcerpt);
    std::iota(indices.begin(), indices.end(), start);
    return {indices, format("The {} around the first divergence", kRowsInExcerpt)};
  }
  std::ranges::stable_sort(indices, {}, [&](size_t i) { return rows[i].rank(); });
  indices.resize(std::min(rows.size(), view.top.value_or(kRowsInExcerpt)));
  return {indices, format("The worst {}", indices.size())};
}

Row terminal_row(const ComparedRow& row) {
  using enum ComparedRow::Status;
  const auto error = [&](double Deviation::*member) {
    return error_cell(member_of(row.deviation, member));
  };
  return {{exact_or_blank(row.where.instruction), node_run_label(row.where, row.result),
           row.where.module, row.status == Wrong ? "WRONG" : std::string(name_of(row.status)),
           error_cell(row.new_error), error(&Deviation::max_abs_error),
           error(&Deviation::max_rel_error), error(&Deviation::mse), snr_cell(row.deviation),
           cosine_cell(row.deviation), count_cell(row.nan_count), count_cell(row.inf_count)},
          /*is_dim=*/row.status == Unchecked || row.status == Skipped};
}

std::string compared_call_title(const Comparison& comparison) {
  const ComparedCall& call = comparison.calls.at(comparison.call);
  const size_t count = comparison.calls.size();
  return format("Call {}{}: {}, on {}", comparison.call, count > 1 ? format(" of {}", count) : "",
                call.method, call.inputs ? "inputs from " + *call.inputs : "unknown inputs");
}

std::string compared_rows_text(const Comparison& comparison, const ComparisonView& view,
                               const Terminal& terminal) {
  using enum Column::Kind;
  if (comparison.rows.empty()) return "";
  Table table{{{"#", Number},
               {"node", Path},  // Names differ at their ends.
               {"module", Path},
               {"status"},
               {"new error", Number},
               {"max abs", Number},
               {"max rel", Number},
               {"MSE", Number},
               {"SNR dB", Number},
               {"cosine", Number},
               {"NaN", Number},
               {"Inf", Number}}};
  const ShownRows shown = rows_to_show(comparison.rows, view);
  for (const size_t i : shown.indices) table.rows.push_back(terminal_row(comparison.rows[i]));

  std::string legend = "New error is the operator's own; the rest include what it inherits.";
  if (!shown.description.empty()) {
    legend = format("{}, of {}; --all shows all. {}", shown.description,
                    counted(comparison.rows.size(), "row"), legend);
  }
  return format("\n{}\n{}{}\n", terminal.bold(paragraph(compared_call_title(comparison), terminal)),
                to_text(table, terminal), terminal.dim(paragraph(legend, terminal)));
}

std::string share_cell(const std::optional<LayerLoss::Part>& part) {
  return part ? percent(part->share) : "";
}

std::string layers_legend(const Comparison& comparison, size_t shown) {
  std::string legend;
  if (shown < comparison.layers.size()) {
    legend = format("The costliest {} of {}; --all shows all. ", shown,
                    counted(comparison.layers.size(), "layer"));
  }
  legend += format(
      "Weights and activations are shares of the outputs' noise, as measured on {}. The gain is in "
      "their SNR, if the layer were left in float.",
      comparison.ranked_calls < comparison.agreement.calls
          ? format("the noisiest {} of {} calls", comparison.ranked_calls,
                   comparison.agreement.calls)
          : counted(comparison.ranked_calls, "call"));
  const LayerLoss& worst = comparison.layers.front();
  if (!worst.input_from.empty()) {
    legend +=
        format(" The input of {} is the result of {}, so it is rounded unless both are in float.",
               worst.name, worst.input_from);
  }
  return legend;
}

std::string layers_text(const Comparison& comparison, const ComparisonView& view,
                        const Terminal& terminal) {
  using enum Column::Kind;
  const std::vector<LayerLoss>& layers = comparison.layers;
  if (layers.empty()) return "";
  const size_t shown = view.shows_all || view.top == 0U
                           ? layers.size()
                           : std::min(layers.size(), view.top.value_or(kMostLayersShown));
  Table table{{{"layer", Path},
               {"scheme"},
               {"weights", Number},
               {"activations", Number},
               {"gain dB", Number}}};
  for (const LayerLoss& layer : std::span(layers).first(shown)) {
    table.add({layer.name, layer.scheme, share_cell(layer.weights), share_cell(layer.activations),
               format("{:.2f}", layer.cost_db)});
  }
  return format("\n{}\n{}{}\n", terminal.bold("Layers, by what quantizing them costs"),
                to_text(table, terminal),
                terminal.dim(paragraph(layers_legend(comparison, shown), terminal)));
}

std::string compared_outputs_text(const Comparison& comparison, const ComparisonView& view,
                                  const Terminal& terminal) {
  using enum Column::Kind;
  std::vector<ComparedOutput> outputs = comparison.outputs;
  const bool has_budget = comparison.budget.is_set();  // It is for all calls together.
  if (outputs.empty()) return "";
  std::string omission;
  if (!view.shows_all && outputs.size() > kMostOutputsShown) {
    omission = format("{} of {}, {} first; --all shows all.", kMostOutputsShown,
                      counted(outputs.size(), "output"), has_budget ? "the worst" : "failures");
    omission = terminal.dim(omission) + "\n";
    std::ranges::stable_sort(outputs, {}, [&](const ComparedOutput& output) {
      return has_budget
                 ? ComparedRow{.deviation = output.deviation.value_or(Deviation{.snr_db = NAN})}
                       .rank()
                 : std::pair(output.passed, 0.0);
    });
    outputs.resize(kMostOutputsShown);
  }
  Table table{{{"call", Number},
               {"output", Number},
               {"reference", Path},
               {"status"},
               {"max abs", Number},
               {"MSE", Number},
               {"SNR dB", Number},
               {"cosine", Number}}};
  for (const ComparedOutput& output : outputs) {
    const std::optional<Deviation>& deviation = output.deviation;
    table.add({std::to_string(output.call), std::to_string(output.index), output.reference,
               has_budget      ? ""
               : output.passed ? "ok"
                               : "DIFFERS",
               error_cell(member_of(deviation, &Deviation::max_abs_error)),
               error_cell(member_of(deviation, &Deviation::mse)), snr_cell(deviation),
               cosine_cell(deviation)});
  }
  const Agreement& agreement = comparison.agreement;
  const std::string summary =
      agreement.calls > 1 || !comparison.layers.empty()
          ? paragraph(format("Against {}, the outputs of {} have {}.", agreement.reference,
                             counted(agreement.calls, "call"), figures_of(agreement)),
                      terminal) +
                "\n"
          : "";
  return format("\n{}\n{}{}{}", terminal.bold("Outputs"), to_text(table, terminal), omission,
                summary);
}

std::string parting_text(const Comparison& comparison, const Terminal& terminal) {
  if (!comparison.parting) return {};
  const ComparedPosition& at = comparison.parting->at;
  std::string text = format(
      "They part at position {}{}, after the token {}: the SNR is {:.1f} dB, and the top token is "
      "{}{}.",
      at.position, comparison.positions.back().text > 0 ? format(" of text {}", at.text) : "",
      at.token, at.snr_db, at.top,
      at.top == at.expected_top ? " in both" : format(" instead of {}", at.expected_top));
  if (const std::optional<NodeRun>& where = comparison.parting->where) {
    text += format(" The SNR falls most in {}{}, to {:.1f} dB.",
                   where->module.empty() ? where->node : where->module,
                   where->source.file.empty() ? "" : " at " + where->source.location(),
                   comparison.parting->snr_after_db);
  }
  return "\n" + paragraph(text, terminal) + "\n";
}

std::string positions_text(const Comparison& comparison, const ComparisonView& view,
                           const Terminal& terminal) {
  using enum Column::Kind;
  constexpr size_t kShown = 10;
  std::vector<ComparedPosition> positions = comparison.positions;
  if (positions.empty()) return {};
  double total = 0;
  for (const ComparedPosition& each : positions) total += each.kl;
  std::string title = format("Over {}, the mean KL is {}", counted(positions.size(), "position"),
                             short_number(total / static_cast<double>(positions.size())));
  if (const size_t shown = view.top.value_or(kShown); !view.shows_all && positions.size() > shown) {
    std::ranges::stable_sort(positions, std::greater(), &ComparedPosition::kl);
    positions.resize(shown);
    title += "; these have the highest, and --all shows all";
  }
  Table table{{{"text", Number},
               {"position", Number},
               {"token", Number},
               {"KL", Number},
               {"SNR dB", Number},
               {"top", Number},
               {"instead of", Number}}};
  for (const ComparedPosition& each : positions) {
    table.add({comparison.positions.back().text > 0 ? std::to_string(each.text) : "",
               std::to_string(each.position), std::to_string(each.token), short_number(each.kl),
               format("{:.1f}", each.snr_db), std::to_string(each.top),
               each.top != each.expected_top ? std::to_string(each.expected_top) : ""});
  }
  return format("\n{}\n{}", terminal.bold(title), to_text(table, terminal));
}

}  // namespace

std::string comparison_text(const Comparison& comparison, const ComparisonView& view,
                            const Terminal& terminal) {
  std::string text = terminal.bold(paragraph(comparison.verdict, terminal)) + "\n";
  if (const std::span divergences = comparison.divergences; !divergences.empty()) {
    if (comparison.budget.is_set()) {
      text +=
          paragraph(verdict_of({.divergences = {divergences.front()}, .calls = comparison.calls}),
                    terminal) +
          "\n";
    }
    text += first_divergence_text(divergences.front(), terminal);
    text += other_divergences_text(divergences.subspan(1), terminal);
  }
  text += parting_text(comparison, terminal) + positions_text(comparison, view, terminal);
  text += layers_text(comparison, view, terminal);
  text += compared_rows_text(comparison, view, terminal);
  text += compared_outputs_text(comparison, view, terminal);
  if (!comparison.notes.empty()) text += format("\n{}\n", terminal.bold("Notes"));
  for (const std::string& note : comparison.notes) {
    text += paragraph(note, terminal, "  ").replace(0, 1, "-") + "\n";
  }
  return text;
}

}  // namespace etlens
