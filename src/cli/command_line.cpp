#include <algorithm>
#include <cmath>

#include <CLI/CLI.hpp>

#include <etlens/cli/command_line.h>
#include <etlens/cli/console.h>
#include <etlens/cli/progress_line.h>
#include <etlens/commands/commands.h>
#include <etlens/core/error.h>
#include <etlens/core/suggestion.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

/// Breaks long entries into lines, which CLI11 does not.
class HelpFormatter final : public CLI::Formatter {
 public:
  // All of it, since each release of CLI11 has a layout of its own.
  std::string make_help(const CLI::App* app, std::string /*name*/,
                        CLI::AppFormatMode /*mode*/) const override {
    std::string usage = app->get_parent() != nullptr ? "etlens " + app->get_name() : "etlens";
    usage += " [OPTIONS]";
    std::vector<Section> sections = {{"Arguments"}, {"Options"}};
    for (const CLI::Option* option : app->get_options()) {
      if (option->get_group().empty()) continue;
      const bool is_positional = option->get_positional();
      if (is_positional) usage += " " + make_option_usage(option);
      std::string name = option->get_name(is_positional, !is_positional);
      if (!option->get_type_name().empty()) name += " " + option->get_type_name();
      const bool is_help = option == app->get_help_ptr() || option == app->get_version_ptr();
      const std::string heading = is_help ? "Options" : option->get_group();
      add_entry(sections, is_positional ? "Arguments" : heading, name, option->get_description());
    }
    const std::vector<const CLI::App*> commands = app->get_subcommands({});
    if (!commands.empty()) usage += " [COMMAND]";
    for (const CLI::App* command : commands) {
      add_entry(sections, "Commands", command->get_name(), command->get_description());
    }
    std::string help = format("{}\nUsage: {}\n", app->get_description(), usage);
    for (const Section& section : sections) {
      if (!section.entries.empty()) help += format("\n{}:\n{}", section.heading, section.entries);
    }
    return format("{}\n{}\n", help, app->get_footer());
  }

 private:
  struct Section {
    std::string heading;
    std::string entries;
  };

  static void add_entry(std::vector<Section>& sections, const std::string& heading,
                        const std::string& name, const std::string& description) {
    auto section = std::ranges::find(sections, heading, &Section::heading);
    if (section == sections.end()) section = sections.insert(section, {heading});
    const std::string start = "  " + name;
    std::string about = wrapped(description, kWidth, std::string(kNameWidth, ' ')) + "\n";
    section->entries += start.size() + 2 > kNameWidth ? start + "\n" + about
                                                      : about.replace(0, start.size(), start);
  }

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

/// Prints a command's messages when it ends, even if it fails.
class HeldMessages : public commands::Messages {
 public:
  HeldMessages() {
    note = [this](std::string_view text) { held_.emplace_back(print_note, text); };
    warn = [this](std::string_view text) { held_.emplace_back(print_warning, text); };
  }
  HeldMessages(const HeldMessages&) = delete;
  HeldMessages& operator=(const HeldMessages&) = delete;
  ~HeldMessages() {
    for (const auto& [print_held, text] : held_) print_held(text);
  }

 private:
  std::vector<std::pair<void (*)(std::string_view), std::string>> held_;
};

const Command* named_command(std::span<const Command> commands,
                             const std::vector<std::string>& reversed) {
  for (auto word = reversed.rbegin(); word != reversed.rend(); ++word) {
    for (const Command& command : commands) {
      if (*word == command.name) return &command;
    }
  }
  return nullptr;
}

}  // namespace

Options::Take store_in(std::string& value) {
  return [&value](const std::string& given) { value = given; };
}

Options::Take append_folder_to(std::vector<GivenCall>& calls) {
  return [&calls](const std::string& folder) { calls.push_back({.folder = folder}); };
}

Options::Take append_tokens_to(std::vector<int64_t>& tokens) {
  return [&tokens](std::string given) {
    std::ranges::replace_if(
        given, [](char c) { return std::string_view("[] \t\r\n").find(c) != std::string::npos; },
        ',');
    for (const std::string_view word : split(given, ',')) {
      if (word.empty()) continue;
      const std::optional<int64_t> token = parse_integer(word);
      if (!token) {
        throw Error(format("{} is no token's id", word),
                    "Give numbers, as in 1,2,3. In Python, etlens.generate takes text");
      }
      tokens.push_back(*token);
    }
  };
}

Options::Take append_call_to(std::vector<GivenCall>& calls) {
  return [&calls](const std::string& given) {
    const size_t equals = given.find('=');
    if (equals == 0)
      throw Error(format("--call {} names no method", given), "Write it as METHOD=DIR");
    const std::string folder = equals == std::string::npos ? "" : given.substr(equals + 1);
    calls.push_back({given.substr(0, equals), folder, {.name = "--call " + given}});
  };
}

CLI::Option* Options::add(const std::string& names, const std::string& placeholder,
                          const Take& take, const std::string& help) {
  return app_->add_option_function(names, take, help)->type_name(placeholder)->group(heading_);
}

void Options::examples(std::initializer_list<std::string_view> lines) {
  app_->footer("Examples:\n  " + join(lines, "\n  "));
}

void Options::files(const Take& take, const std::string& help) { lists("FILES", "", take, help); }

void Options::files(std::vector<FileSource>& sources, const std::string& help) {
  files(append_to(sources), help);
}

void Options::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help)->group(heading_);
}

void Options::texts(const std::string& names, const std::string& placeholder, const Take& take,
                    const std::string& help) {
  // One at a time, so that CLI11 neither takes the files that follow nor splits "[1,2]".
  add(names, placeholder, take, help)->trigger_on_parse();
}

void Options::lists(const std::string& names, const std::string& placeholder, const Take& take,
                    const std::string& help) {
  using Words = std::vector<std::string>;
  const auto take_all = [take](const Words& all) { std::for_each(all.begin(), all.end(), take); };
  app_->add_option_function<Words>(names, take_all, help)->type_name(placeholder)->group(heading_);
}

void Options::real(const std::string& names, double& value, const std::string& help) {
  app_->add_option(names, value, help)->type_name("X")->group(heading_);
}

void Options::amount(const std::string& names, std::optional<double>& value,
                     const std::string& help, const std::string& placeholder) {
  const auto store = [&value, names](double given) {
    if (!std::isfinite(given) || given < 0) {
      throw CLI::ValidationError(names, format("{} is not a finite number of zero or more", given));
    }
    value = given;
  };
  app_->add_option_function<double>(names, store, help)->type_name(placeholder)->group(heading_);
}

void Options::choice(const std::string& names, const std::vector<std::string>& choices,
                     const Take& take, const std::string& help) {
  const auto check = [choices](const std::string& given) {
    const bool is_known = std::find(choices.begin(), choices.end(), given) != choices.end();
    if (is_known) return std::string();
    return format("{} is not one of {}. {}", given, join(choices), did_you_mean(given, choices));
  };
  // A list too long for a line goes into the description, which wraps.
  constexpr size_t kLongestList = 60;
  const std::string list = join(choices, "|");
  const bool fits = list.size() <= kLongestList;
  add(names, fits ? list : "NAME", take, fits ? help : format("{}: {}", help, join(choices)))
      ->check(check);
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
  add(names, "N", store, help);
}

void Options::source_unit(std::optional<TimeUnit>& unit, const std::string& names) {
  choice<TimeUnit>(names, unit,
                   "What the device's clock counts (default: what the trace says, or ns)");
}

void Options::on_device(commands::OnDevice& request) {
  heading("On ExecuTorch's own runtime");
  text("--on", "PLACE", request.on, "executorch (this machine), ssh://HOST, adb or adb:SERIAL");
  text("--runner", "FILE", request.runner,
       "etlens's runner or executor_runner, in place of the executorch package there");
}

void Options::formats(std::vector<std::string> others) {
  others.insert(others.begin(), {"table", "json"});
  choice("--format", others, store_in(format_), "(default: table)");
}

std::string Options::parse() {
  refuse_empty_values(*app_);
  app_->get_parent()->parse(arguments_);
  return format_;
}

ExitStatus run_command_line(std::span<const Command> commands, int argc, const char* const* argv) {
  CLI::App app("The ExecuTorch developer loop as one native tool.", "etlens");
  app.set_version_flag("--version", "etlens " ETLENS_VERSION);
  app.require_subcommand(0, 1);
  app.allow_windows_style_options(false);  // A path may start with a slash there too.
  app.formatter(std::make_shared<HelpFormatter>());
  for (const Command& command : commands) {
    app.add_subcommand(command.name, command.summary);
  }
  app.footer(
      "Files go in any order and are recognised by their bytes. A folder stands for its files.\n"
      "`etlens COMMAND --help` has a command's options, and examples.");

  try {
    std::vector<std::string> arguments = reversed_arguments(argc, argv);
    if (const Command* command = named_command(commands, arguments)) {
      Options options(*app.get_subcommand(command->name), std::move(arguments));
      const ProgressLine progress;
      return command->run(options, HeldMessages());
    }
    app.parse(arguments);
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
    print_error(commands::bug_message(error));
  }
  return ExitStatus::Failed;
}

}  // namespace etlens::cli
