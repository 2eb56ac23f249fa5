#include <etlens/commands/result_views.h>
#include <etlens/core/text.h>
#include <etlens/runtime/trace_labels.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/value_view.h>

namespace etlens::commands {
namespace {

// A small tensor is shown whole.
std::string output_text(const Value& value) {
  constexpr int64_t kMostShown = 8;
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr || tensor->numel() < 2 || tensor->numel() > kMostShown ||
      is_complex(tensor->dtype)) {
    return value_summary(value);
  }
  const auto number = [](double element) { return format("{:.6g}", element); };
  return format("{} = [{}]", type_string(*tensor), join(tensor->to_doubles(), ", ", number));
}

std::string call_text(const CallReport& call, size_t number, const Terminal& terminal) {
  if (!call.check) {
    std::string text = terminal.bold(printable(format("{}, call {}", call.method, number))) + "\n";
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      text += format("  output {}: {}\n", i, printable(output_text(call.outputs[i])));
    }
    return text;
  }
  const std::string title = printable(format("{}, test case {}", call.method, number));
  if (!call.check->passed) {
    return format("{}: {}: {}\n", title, terminal.bold("FAILED"), printable(call.check->problem));
  }
  return format("{}: passed (largest error {:.3g})\n", title, call.check->max_abs_error);
}

}  // namespace

std::string run_text(const RunReport& report, const Terminal& terminal) {
  std::string text;
  for (size_t i = 0; i < report.calls.size(); ++i) text += call_text(report.calls[i], i, terminal);
  const Distribution latency = distribution_of(report.latencies_ms);
  text += report.latencies_ms.size() == 1
              ? format("\nThe call took {} ms", short_number(latency.min))
              : format("\nOver {}: min {} ms, median {}, p90 {}",
                       counted(report.latencies_ms.size(), "call"), short_number(latency.min),
                       short_number(latency.p50), short_number(latency.p90));
  text += format("; loading took {} ms", short_number(report.load_ms));
  return text + (report.ran_on.runtime == kOwnRuntime
                     ? format(" ({} mode).\n", report.mode)
                     : format(".\n{}\n", printable(describe(report.ran_on))));
}

std::string run_json(const RunReport& report) {
  return json_document([&](JsonWriter& json) {
    write_fields(json, report.ran_on);
    json.field("mode", report.mode);
    json.field("why_not_tuned", report.why_not_tuned);
    json.field("stand_ins", report.stand_ins);
    json.field("inputs", report.inputs);
    json.field("seed", report.seed);
    json.field("load_ms", report.load_ms);
    json.key("latency_ms").object([&] {
      write_distribution_fields(json, distribution_of(report.latencies_ms));
    });
    json.objects("calls", report.calls, [&](const CallReport& call) {
      json.field("method", call.method);
      json.objects("outputs", call.outputs,
                   [&](const Value& value) { write_value_fields(json, value); });
    });
    std::vector<CallReport> tested = report.calls;
    std::erase_if(tested, [](const CallReport& call) { return !call.check; });
    if (tested.empty()) return;
    json.objects("test_cases", tested, [&](const CallReport& call) {
      json.field("method", call.method);
      json.field("passed", call.check->passed);
      json.field("max_abs_error", call.check->max_abs_error);
      json.text_or_null("problem", call.check->problem);
    });
  });
}

}  // namespace etlens::commands
