#include <algorithm>
#include <cmath>

#include <CLI/CLI.hpp>

#include <etlens/cli/command_line.h>
#include <etlens/cli/console.h>
#include <etlens/cli/progress_line.h>
#include <etlens/core/error.h>
#include <etlens/core/suggestion.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

/// Breaks long entries into lines, which CLI11 does not.
class HelpFormatter final : public CLI::Formatter {
 public:
  HelpFormatter() {
    column_width(kNameWidth);
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
  }

  // CLI11 leaves two empty lines between groups.
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    std::string help = Formatter::make_help(app, std::move(name), mode);
    for (size_t at = 0; (at = help.find("\n\n\n", at)) != std::string::npos;) help.erase(at, 1);
    return help;
  }

  std::string make_option(const CLI::Option* option, bool is_positional) const override {
    std::string name = "  " + make_option_name(option, is_positional);
    if (!option->get_type_name().empty()) name += " " + option->get_type_name();
    std::string about =
        wrapped(option->get_description(), kWidth, std::string(kNameWidth, ' ')) + "\n";
    if (name.size() + 2 > kNameWidth) return name + "\n" + about;
    return about.replace(0, name.size(), name);
  }

 private:
  static constexpr size_t kNameWidth = 24;
  static constexpr size_t kWidth = 100;
};

std::vector<std::string> option_names(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    for (const std::string& name : option->get_snames()) names.push_back("-" + name);
  }
  return names;
}

std::vector<std::string> command_names(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return names;
}

/// Ends in a space. Only the first stray word is named, as it often explains the others.
std::string stray_word_message(const CLI::App& app, const std::string& word) {
  if (!word.starts_with('-')) {
    if (app.get_parent() != nullptr) {
      return format("{} takes no files, but was given {}. ", app.get_name(), word);
    }
    return format("there is no command called {}. {}", word,
                  did_you_mean(word, command_names(app)));
  }
  const std::string name = word.substr(0, word.find('='));
  if (app.get_parent() == nullptr && !closest_name(name, option_names(app))) {
    return format("the command must come before {}. ", name);
  }
  return format("{} has no option {}. {}", app.get_name(), name,
                did_you_mean(name, option_names(app)));
}

std::string usage_message(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> given = app.get_subcommands();
  // A stray word before the command is the first mistake.
  const CLI::App& place = given.empty() || app.remaining_size() > 0 ? app : *given.front();
  std::string message = error.what();
  if (place.remaining_size() > 0) {
    message = stray_word_message(place, place.remaining().front());
  } else if (!message.ends_with(' ')) {
    message += ". ";
  }
  return format("{}See `etlens {}--help`.", message, &place == &app ? "" : place.get_name() + " ");
}

/// An unset shell variable gives an empty value, which would pass for the default and so could turn
/// a check off.
void refuse_empty_values(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    if (!option->nonpositional()) continue;
    option->check([](const std::string& given) {
      return std::string(given.empty() ? "the value is empty. Give one, or omit the option" : "");
    });
  }
}

/// As CLI11 takes them: the last first. `etlens help run` becomes `etlens run --help`.
std::vector<std::string> reversed_arguments(int argc, const char* const* argv) {
  std::vector<std::string> arguments(argv + std::min(argc, 1), argv + argc);
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  std::reverse(arguments.begin(), arguments.end());
  return arguments;
}

}  // namespace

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

void Options::text(const std::string& names, const std::string& placeholder,
                   std::optional<std::string>& value, const std::string& help) {
  const auto store = [&value](const std::string& given) { value = given; };
  app_->add_option_function<std::string>(names, store, help)
      ->type_name(placeholder)
      ->group(heading_);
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
    if (is_known) return std::string();
    return format("{} is not one of {}. {}", given, join(choices), did_you_mean(given, choices));
  };
  // A list too long for a line goes into the description, which wraps.
  constexpr size_t kLongestList = 60;
  const std::string list = join(choices, "|");
  const bool fits = list.size() <= kLongestList;
  app_->add_option(names, value, fits ? help : format("{}: {}", help, join(choices)))
      ->type_name(fits ? list : "NAME")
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
  app.formatter(std::make_shared<HelpFormatter>());
  for (const auto& command : commands) {
    const Command::Help help = command->help();
    CLI::App& subcommand = *app.add_subcommand(help.name, help.summary)
                                ->group("Commands")
                                ->footer("Examples:\n" + help.examples);
    Options options(subcommand);
    command->declare(options);
    refuse_empty_values(subcommand);
  }
  app.footer(
      "Files go in any order and are recognised by their bytes. A folder stands for its files.\n"
      "`etlens COMMAND --help` has a command's options, and examples.");

  try {
    app.parse(reversed_arguments(argc, argv));
    for (const auto& command : commands) {
      if (!app.got_subcommand(command->help().name)) continue;
      const ProgressLine progress;
      return command->run();
    }
    std::fputs(app.help().c_str(), stderr);
  } catch (const CLI::Success& request) {
    if (app.remaining_size() == 0) {
      app.exit(request);
      return ExitStatus::Fine;
    }
    print_error(usage_message(app, request));
  } catch (const CLI::ParseError& error) {
    print_error(usage_message(app, error));
  } catch (const Error& error) {
    print_error(error.what());
  } catch (const std::bad_alloc&) {
    print_error("there is not enough memory. If the files are small, one of them is damaged.");
  } catch (const std::exception& error) {
    print_error(format("an internal check failed ({}). If no file is damaged, report it as a bug.",
                       error.what()));
  }
  return ExitStatus::Failed;
}

}  // namespace etlens::cli
