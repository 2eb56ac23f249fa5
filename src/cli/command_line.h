// Declares commands and their options. It keeps CLI11, which is slow to compile, in one file.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <etlens/commands/choices.h>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace etlens::cli {

enum class ExitStatus { Fine = 0, FoundSomething = 1, Failed = 2 };

inline ExitStatus status_of(bool passed) {
  return passed ? ExitStatus::Fine : ExitStatus::FoundSomething;
}

/// Binds a command's options to variables, which `parse` fills. `names` is like "-o,--output".
class Options {
 public:
  using Take = std::function<void(const std::string& given)>;

  /// `arguments` is the whole command line, in reverse.
  Options(CLI::App& command, std::vector<std::string> arguments)
      : app_(&command), arguments_(std::move(arguments)) {}

  void examples(std::initializer_list<std::string_view> lines);

  void files(const Take& take, const std::string& help);
  void files(std::vector<FileSource>& sources, const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  void count(const std::string& names, std::optional<size_t>& value, const std::string& help);
  void real(const std::string& names, double& value, const std::string& help);
  /// A finite number of zero or more.
  void amount(const std::string& names, std::optional<double>& value, const std::string& help,
              const std::string& placeholder = "X");

  template <class Text>
  void text(const std::string& names, const std::string& placeholder, Text& value,
            const std::string& help) {
    add(
        names, placeholder, [&value](const std::string& given) { value = given; }, help);
  }

  /// May be repeated.
  void texts(const std::string& names, const std::string& placeholder, const Take& take,
             const std::string& help);
  /// Like `texts`, but one use takes all the words that follow it.
  void lists(const std::string& names, const std::string& placeholder, const Take& take,
             const std::string& help);

  void choice(const std::string& names, const std::vector<std::string>& choices, const Take& take,
              const std::string& help);

  /// `value` is an `Enum`, or an optional one.
  template <class Enum>
  void choice(const std::string& names, auto& value, const std::string& help) {
    const auto take = [&value](const std::string& x) { value = commands::parse_choice<Enum>(x); };
    choice(names, commands::choices_of(Enum()), take, help);
  }

  void source_unit(std::optional<TimeUnit>& unit, const std::string& names = "--source-unit");

  /// --on and --runner, under a heading of their own.
  void on_device(commands::OnDevice& request);

  /// --format: table or json, and the `others`.
  void formats(std::vector<std::string> others = {});

  /// Later options are listed under this heading.
  void heading(std::string title) { heading_ = std::move(title); }

  /// Gives the format. Throws for bad usage and for --help, and `run_command_line` answers both.
  std::string parse();

 private:
  CLI::Option* add(const std::string& names, const std::string& placeholder, const Take& take,
                   const std::string& help);

  CLI::App* app_;
  std::vector<std::string> arguments_;
  std::string heading_ = "Options";
  std::string format_ = "table";
};

// What an option may do with each of its values.
Options::Take store_in(std::string& value);
template <class Item>
Options::Take append_to(std::vector<Item>& items) {
  return [&items](const std::string& given) { items.emplace_back(given); };
}
/// For --inputs DIR, and for --call METHOD=DIR.
Options::Take append_folder_to(std::vector<GivenCall>& calls);
Options::Take append_call_to(std::vector<GivenCall>& calls);
/// For ids such as 1,2,3, also as Python prints a list.
Options::Take append_tokens_to(std::vector<int64_t>& tokens);

/// What goes to `messages` is printed after the result, so that a long table does not hide it.
using CommandFunction = ExitStatus(Options& options, const commands::Messages& messages);

struct Command {
  const char* name;
  CommandFunction* run;
  const char* summary;
};

/// Runs the command that the arguments name. Reports any failure.
ExitStatus run_command_line(std::span<const Command> commands, int argc, const char* const* argv);

}  // namespace etlens::cli
