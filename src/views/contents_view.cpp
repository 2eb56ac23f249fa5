#include <etlens/core/text.h>
#include <etlens/views/contents_view.h>
#include <etlens/views/value_view.h>

namespace etlens {
namespace {

// Runs in a row that look alike.
struct RunStretch {
  std::string name;
  size_t spans = 0;
  size_t values = 0;
  size_t allocations = 0;
  size_t runs = 1;
};

std::vector<RunStretch> stretches_of(const Trace& trace) {
  std::vector<RunStretch> stretches;
  for (const Run& run : trace.runs) {
    RunStretch next{.name = run.name, .allocations = run.allocations.size()};
    for (const Event& event : run.events) {
      ++(std::holds_alternative<Span>(event.content) ? next.spans : next.values);
    }
    const auto looks = [](const RunStretch& stretch) {
      return std::tie(stretch.name, stretch.spans, stretch.values, stretch.allocations);
    };
    if (!stretches.empty() && looks(stretches.back()) == looks(next)) {
      ++stretches.back().runs;
    } else {
      stretches.push_back(std::move(next));
    }
  }
  return stretches;
}

}  // namespace

std::string trace_text(const Trace& trace, const Terminal& terminal) {
  using enum Column::Kind;
  Table table{{{"block"},
               {"runs", Number},
               {"timed events", Number},
               {"logged values", Number},
               {"allocations", Number}}};
  for (const RunStretch& stretch : stretches_of(trace)) {
    table.add({stretch.name, std::to_string(stretch.runs), std::to_string(stretch.spans),
               std::to_string(stretch.values),
               stretch.allocations > 0 ? std::to_string(stretch.allocations) : ""});
  }
  if (table.rows.empty()) return format("It is empty. {}.\n", kHowToEnableTracing);
  return to_text(table, terminal) + "\nCounts are per run. `etlens inspect` gives the profile.\n";
}

void write_trace_fields(JsonWriter& json, const Trace& trace) {
  json.objects("blocks", stretches_of(trace), [&](const RunStretch& stretch) {
    json.field("name", stretch.name);
    json.field("runs", stretch.runs);
    json.field("timed_events", stretch.spans);
    json.field("logged_values", stretch.values);
    json.field("allocations", stretch.allocations);
  });
}

std::string weights_text(const NamedData& weights, const Terminal& terminal) {
  Table table{{{"name", Column::Kind::Path}, {"type"}, {"size", Column::Kind::Number}}};
  for (const auto& [name, entry] : weights.entries) {
    table.add({name, entry.layout ? type_string(entry.layout->dtype, entry.layout->sizes) : "blob",
               byte_size(entry.bytes.size())});
  }
  return to_text(table, terminal);
}

void write_weights_fields(JsonWriter& json, const NamedData& weights) {
  json.objects("entries", weights.entries, [&](const auto& named) {
    const NamedData::Entry& entry = named.second;
    json.field("name", named.first);
    json.field("bytes", entry.bytes.size());
    if (!entry.layout) return;
    json.field("dtype", name_of(entry.layout->dtype));
    json.field("shape", entry.layout->sizes);
  });
}

std::string test_cases_text(const Bundle& bundle, const Terminal& terminal) {
  Table table{{{"method"}, {"test case", Column::Kind::Number}, {"inputs"}, {"expected outputs"}}};
  const auto described = [](const std::vector<Value>& values) {
    return join(values, ", ", [](const Value& value) { return describe(value); });
  };
  for (const TestSuite& suite : bundle.suites) {
    for (size_t i = 0; i < suite.cases.size(); ++i) {
      table.add({suite.method, std::to_string(i), described(suite.cases[i].inputs),
                 described(suite.cases[i].expected_outputs)});
    }
  }
  return to_text(table, terminal);
}

void write_test_case_fields(JsonWriter& json, const Bundle& bundle) {
  const auto write_value = [&](const Value& value) { write_value_fields(json, value); };
  json.objects("test_suites", bundle.suites, [&](const TestSuite& suite) {
    json.field("method", suite.method);
    json.objects("test_cases", suite.cases, [&](const TestCase& test_case) {
      json.objects("inputs", test_case.inputs, write_value);
      json.objects("expected_outputs", test_case.expected_outputs, write_value);
    });
  });
}

}  // namespace etlens
