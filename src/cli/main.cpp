#include <etlens/cli/commands.h>
#include <etlens/cli/signals.h>
#include <etlens/core/output_group.h>
#include <etlens/formats/replacing.h>

int main(int argc, char** argv) {
  namespace cli = etlens::cli;
  cli::handle_signals();
  etlens::check_outputs_with(etlens::require_same_kind);
  std::vector<std::unique_ptr<cli::Command>> commands;
  for (const auto make :
       {cli::compile_command, cli::run_command, cli::bundle_command, cli::inspect_command,
        cli::compare_command, cli::doctor_command, cli::verify_command, cli::plan_command,
        cli::size_command, cli::diff_command, cli::report_command, cli::view_command,
        cli::export_command, cli::show_command, cli::operators_command})
    commands.push_back(make());
  return static_cast<int>(cli::run_command_line(commands, argc, argv));
}
