// Views of the results that a command puts together itself. Those of analyses are in views/.
#pragma once

#include <etlens/commands/commands.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/table.h>

namespace etlens::commands {

std::string compilation_text(const Compilation& made, const Terminal& terminal);
std::string compilation_json(const Compilation& made);

// Parts of those two.
std::string quantization_text(const quantizer::Report& report, bool is_llm,
                              const Terminal& terminal);
void write_quantization_fields(JsonWriter& json, const quantizer::Report& report);
std::string llm_text(const compiler::LlmSummary& llm, const Terminal& terminal);
void write_llm_fields(JsonWriter& json, const compiler::LlmSummary& llm);

/// Whole sentences, with the remedy.
std::string unmet_budget_message(const quantizer::Report& report);

std::string run_text(const RunReport& report, const Terminal& terminal);
std::string run_json(const RunReport& report);

/// Without the tokens, which are printed as they come.
std::string generation_text(const Generation& made);
std::string generation_json(const Generation& made);

std::string plan_report_text(const PlanReport& report, const Terminal& terminal);
std::string plan_report_json(const PlanReport& report);
Table plan_report_table(const PlanReport& report);

std::string file_text(const ShownFile& shown, const ShowRequest& request, const Terminal& terminal);
std::string file_json(const ShownFile& shown, const ShowRequest& request);

/// docs/operators.md is this, for the built-in table.
std::string operators_markdown(const OperatorTable& table);
std::string operators_json(const OperatorTable& table);

}  // namespace etlens::commands
