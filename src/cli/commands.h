#pragma once

#include <memory>

#include <etlens/cli/command_line.h>

namespace etlens::cli {

std::unique_ptr<Command> bundle_command();
std::unique_ptr<Command> operators_command();
std::unique_ptr<Command> plan_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> compile_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> diff_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> view_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> run_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> show_command();
std::unique_ptr<Command> size_command();

}  // namespace etlens::cli
