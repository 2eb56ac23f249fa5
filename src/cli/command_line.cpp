#include <cmath>

#include <CLI/CLI.hpp>

#include <etlens/cli/command_line.h>
#include <etlens/cli/console.h>
#include <etlens/core/error.h>

namespace etlens::cli {

void Options::files(std::vector<std::string>& paths, const std::string& help) {
  app_->add_option("FILES", paths, help)->type_name("");
}

void Options::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help)->group(heading_);
}

void Options::text(const std::string& names, const std::string& placeholder, std::string& value,
                   const std::string& help) {
  app_->add_option(names, value, help)->type_name(placeholder)->group(heading_);
}

void Options::texts(const std::string& names, const std::string& placeholder,
                    std::vector<std::string>& values, const std::string& help) {
  // One at a time, so that CLI11 neither takes the files that follow nor splits "[1,2]".
  const auto append = [&values](const std::string& given) { values.push_back(given); };
  app_->add_option_function<std::string>(names, append, help)
      ->trigger_on_parse()
      ->type_name(placeholder)
      ->group(heading_);
}

void Options::lists(const std::string& names, const std::string& placeholder,
                    std::vector<std::string>& values, const std::string& help) {
  app_->add_option(names, values, help)->type_name(placeholder)->group(heading_);
}

void Options::real(const std::string& names, double& value, const std::string& help) {
  app_->add_option(names, value, help)->type_name("X")->group(heading_);
}

void Options::amount(const std::string& names, std::optional<double>& value,
                     const std::string& help) {
  const auto store = [&value, names](double given) {
    if (!std::isfinite(given) || given < 0) {
      throw CLI::ValidationError(names, format("{} is not a finite number of zero or more", given));
    }
    value = given;
  };
  app_->add_option_function<double>(names, store, help)->type_name("X")->group(heading_);
}

void Options::choice(const std::string& names, const std::vector<std::string>& choices,
                     std::string& value, const std::string& help) {
  const auto check = [choices](const std::string& given) {
    const bool is_known = std::find(choices.begin(), choices.end(), given) != choices.end();
    return is_known ? "" : format("{} is not one of {}", given, join(choices));
  };
  app_->add_option(names, value, help)
      ->type_name(join(choices, "|"))
      ->check(check)
      ->group(heading_);
}

void Options::count(const std::string& names, std::optional<size_t>& value,
                    const std::string& help) {
  const auto store = [&value, names](const std::string& given) {
    const std::optional<int64_t> number = parse_integer(given);
    if (!number || *number < 0) {
      throw CLI::ValidationError(names, given + " is not a whole number of zero or more");
    }
    value = *number;
  };
  app_->add_option_function<std::string>(names, store, help)->type_name("N")->group(heading_);
}

ExitStatus run_command_line(const std::vector<std::unique_ptr<Command>>& commands, int argc,
                            const char* const* argv) {
  CLI::App app("The ExecuTorch developer loop as one native tool.", "etlens");
  app.set_version_flag("--version", "etlens " ETLENS_VERSION);
  app.require_subcommand(0, 1);
  for (const auto& command : commands) {
    const Command::Help help = command->help();
    Options options(*app.add_subcommand(help.name, help.summary)
                         ->group("Commands")
                         ->footer("Examples:\n" + help.examples));
    command->declare(options);
  }

  try {
    app.parse(argc, argv);
    for (const auto& command : commands) {
      if (app.got_subcommand(command->help().name)) return command->run();
    }
    std::fputs(app.help().c_str(), stderr);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::Fine;
  } catch (const CLI::ParseError& error) {
    const auto given = app.get_subcommands();
    print_error(format("{}. See `etlens {}--help`.", error.what(),
                       given.empty() ? "" : given.front()->get_name() + " "));
  } catch (const std::bad_alloc&) {
    print_error("there is not enough memory. If the files are small, one of them is damaged.");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return ExitStatus::Failed;
}

}  // namespace etlens::cli
