// Declares commands and their options. It keeps CLI11, which is slow to compile, in one file.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace etlens::cli {

enum class ExitStatus { Fine = 0, FoundSomething = 1, Failed = 2 };

/// Binds options to variables, which must outlive the parse. `names` is like "-o,--output".
class Options {
 public:
  explicit Options(CLI::App& app) : app_(&app) {}

  void files(std::vector<std::string>& paths, const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  void text(const std::string& names, const std::string& placeholder, std::string& value,
            const std::string& help);
  void text(const std::string& names, const std::string& placeholder,
            std::optional<std::string>& value, const std::string& help);
  void choice(const std::string& names, const std::vector<std::string>& choices, std::string& value,
              const std::string& help);
  void count(const std::string& names, std::optional<size_t>& value, const std::string& help);

  void texts(const std::string& names, const std::string& placeholder,
             std::vector<std::string>& values, const std::string& help);
  /// Like `texts`, but one use takes all the words that follow it.
  void lists(const std::string& names, const std::string& placeholder,
             std::vector<std::string>& values, const std::string& help);
  void real(const std::string& names, double& value, const std::string& help);
  /// A finite number of zero or more.
  void amount(const std::string& names, std::optional<double>& value, const std::string& help);

  /// Later options are listed under this heading.
  void heading(std::string title) { heading_ = std::move(title); }

 private:
  CLI::App* app_;
  std::string heading_ = "Options";
};

class Command {
 public:
  struct Help {
    std::string name;
    std::string summary;
    std::string examples;
  };

  virtual ~Command() = default;
  virtual Help help() const = 0;
  virtual void declare(Options& options) = 0;
  virtual ExitStatus run() = 0;
};

/// Parses the arguments and runs the command that they name. Reports any failure.
ExitStatus run_command_line(const std::vector<std::unique_ptr<Command>>& commands, int argc,
                            const char* const* argv);

}  // namespace etlens::cli
