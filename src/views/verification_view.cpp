#include <algorithm>

#include <etlens/core/json_writer.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/verification_view.h>

namespace etlens {
namespace {

void write_finding(JsonWriter& json, const Finding& finding) {
  json.field("kind", finding.problem.kind);
  json.text_or_null("method", finding.problem.method);
  json.field("instruction", finding.problem.instruction);
  json.field("message", finding.problem.message);
  if (const auto& collision = finding.collision) {
    json.field("live_value", collision->live_value);
    json.field("overwriting_value", collision->overwriting_value);
    json.field("read_by_instruction", collision->reader);
    json.field("memory_id", collision->placement.arena);
    json.field("offset", collision->placement.offset);
    json.field("bytes", collision->size);
  }
}

}  // namespace

std::string verification_text(const Verification& verification, const Terminal& terminal) {
  std::string text;
  const auto add = [&](const char* severity, const std::vector<Finding>& findings) {
    for (const auto& [problem, collision] : findings) {
      text += format(
          "{} {}\n",
          terminal.bold(printable(format("{} ({}){}:", severity, problem.kind,
                                         problem.method.empty() ? "" : " in " + problem.method))),
          printable(problem.message + "."));
    }
  };
  add("problem", verification.problems);
  add("warning", verification.warnings);
  const auto is_of_plan = [](const Finding& each) {
    return each.collision || each.problem.kind == "view";
  };
  const bool can_repair = std::ranges::any_of(verification.problems, is_of_plan);
  const std::string libraries =
      join(verification.kernel_libraries, ", ", [](KernelLibrary each) { return name_of(each); });
  return text +
         format("{}{} in {} of {}.{}\nKernel libraries to link: {}.\n", text.empty() ? "" : "\n",
                verification.problems.empty() ? "No problem"
                                              : counted(verification.problems.size(), "problem"),
                counted(verification.instructions, "instruction"),
                counted(verification.methods, "method"),
                can_repair ? " `etlens plan -o` repairs the memory plan." : "",
                libraries.empty() ? "none" : libraries);
}

std::string verification_json(const Verification& verification) {
  return json_document([&](JsonWriter& json) {
    const auto write = [&](const Finding& finding) { write_finding(json, finding); };
    json.objects("problems", verification.problems, write);
    json.objects("warnings", verification.warnings, write);
    json.array("kernel_libraries", verification.kernel_libraries,
               [&](KernelLibrary each) { json.value(name_of(each)); });
  });
}

Table verification_table(const Verification& verification) {
  Table table{
      {{"severity"}, {"kind"}, {"method"}, {"instruction", Column::Kind::Number}, {"message"}}};
  for (const auto* findings : {&verification.problems, &verification.warnings}) {
    for (const auto& [problem, collision] : *findings) {
      table.add({findings == &verification.problems ? "problem" : "warning", problem.kind,
                 problem.method, exact_or_blank(problem.instruction), problem.message});
    }
  }
  return table;
}

}  // namespace etlens
