#include <etlens/views/diagnosis_view.h>
#include <etlens/views/inspection_view.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/undelegated_view.h>

namespace etlens {
namespace {

constexpr size_t kProseWidth = 100;

std::string advice_text(const Advice& advice, size_t number, const Terminal& terminal) {
  const size_t width = std::min(terminal.width.value_or(kProseWidth), kProseWidth);
  std::string text = terminal.bold(printable(format("{}. {}", number, advice.title)));
  if (advice.share) text += format(": {} of the time", percent(*advice.share));
  if (advice.bytes && advice.is_saving) text += format(": {} to save", byte_size(*advice.bytes));
  text += "\n";
  if (!advice.node.empty()) {
    text += terminal.dim(printable(format("   {}{}{}", advice.node,
                                          advice.module.empty() ? "" : " in " + advice.module,
                                          advice.source.empty() ? "" : " at " + advice.source))) +
            "\n";
  }
  return format("{}{}\n{}\n", text, wrapped(printable(advice.evidence), width, "   "),
                wrapped(printable("Remedy: " + advice.remedy), width, "   "));
}

std::string requirements_text(const Requirements& needs, const Terminal& terminal) {
  std::string text = terminal.bold("What a device must provide") + "\n";
  text += fact_line("RAM", join(needs.ram, "; ", [](const Requirements::Memory& each) {
                      return format("{} for {}", byte_size(each.bytes), each.part);
                    }));
  if (needs.constant_bytes > 0) {
    text += fact_line("constants", byte_size(needs.constant_bytes) +
                                       ", which can stay in flash or in a mapped file");
  }
  if (needs.runtime.release > kOldestRelease)
    text += fact_line("runtime", "ExecuTorch " + to_string(needs.runtime));
  text += fact_line("backends", join(needs.backends));
  if (!needs.operators.empty()) {
    text += fact_line("kernels",
                      format("-DEXECUTORCH_SELECT_OPS_LIST=\"{}\"", join(needs.operators, ",")));
  }
  return text;
}

void write_advice_fields(auto& json, const Advice& advice) {
  json.field("kind", advice.kind);
  json.field("title", advice.title);
  json.text_or_null("method", advice.method);
  json.text_or_null("op", advice.op);
  json.text_or_null("node", advice.node);
  json.text_or_null("module", advice.module);
  json.text_or_null("source", advice.source);
  json.field("share", advice.share);
  json.field("bytes", advice.bytes);
  json.field("evidence", advice.evidence);
  json.field("advice", advice.remedy);
}

}  // namespace

std::string diagnosis_text(const Overview& overview, const Terminal& terminal) {
  const Diagnosis& diagnosis = overview.diagnosis;
  std::vector<std::string> paragraphs;
  for (const Advice& advice : diagnosis.findings) {
    paragraphs.push_back(advice_text(advice, paragraphs.size() + 1, terminal));
  }
  if (paragraphs.empty()) paragraphs.emplace_back("Nothing to fix was found.\n");
  for (const auto& [method, operators] : diagnosis.undelegated) {
    paragraphs.push_back(undelegated_text(method, operators, terminal));
  }
  if (diagnosis.requirements) {
    paragraphs.push_back(requirements_text(*diagnosis.requirements, terminal));
  }

  if (overview.labels) paragraphs.push_back(maker_text(*overview.labels, terminal));

  std::vector<std::string_view> lacking;
  const auto is_timed = [](const MethodOverview& method) { return method.latency.has_value(); };
  if (!diagnosis.requirements) lacking.emplace_back("the program, for memory and size");
  if (std::ranges::none_of(overview.methods, is_timed)) {
    lacking.emplace_back("a trace, for time");
  }
  if (!lacking.empty()) {
    paragraphs.push_back(terminal.dim(format("Also pass {}.", join(lacking, ", and "))) + "\n");
  }
  return join(paragraphs, "\n");
}

void write_requirements_fields(JsonWriter& json, const Requirements& needs) {
  json.objects("ram", needs.ram, [&](const Requirements::Memory& each) {
    json.field("part", each.part);
    json.field("bytes", each.bytes);
  });
  json.field("constant_bytes", needs.constant_bytes);
  json.field("operators", needs.operators);
  json.field("backends", needs.backends);
  json.field("runtime_version", to_string(needs.runtime.release));
}

std::string diagnosis_json(const Overview& overview) {
  const Diagnosis& diagnosis = overview.diagnosis;
  return json_document([&](JsonWriter& json) {
    write_maker_fields(json, overview.labels.value_or(Labels()));
    json.objects("findings", diagnosis.findings,
                 [&](const Advice& advice) { write_advice_fields(json, advice); });
    json.key("undelegated").array([&] {
      for (const auto& entry : diagnosis.undelegated) {
        for (const UndelegatedOperator& op : entry.second) {
          json.object([&] {
            json.field("method", entry.first);
            write_undelegated_fields(json, op);
          });
        }
      }
    });
    json.object_or_null("requirements", diagnosis.requirements,
                        [&](const Requirements& needs) { write_requirements_fields(json, needs); });
  });
}

Table diagnosis_table(const Overview& overview) {
  RowWriter rows(
      {"kind", "method", "op", "node", "module", "source", "share", "bytes", "evidence", "advice"});
  for (const Advice& advice : overview.diagnosis.findings)
    write_advice_fields(rows.new_row(), advice);
  return rows.table;
}

}  // namespace etlens
