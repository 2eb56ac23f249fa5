#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/operators_view.h>

namespace etlens::cli {
namespace {

class OperatorsCommand final : public Command {
 public:
  Help help() const override {
    return {"operators", "List the operators that etlens can run",
            "  etlens operators | grep conv"};
  }

  void declare(Options& options) override { declare_format(options, format_); }

  ExitStatus run() override {
    const OperatorTable& table = OperatorTable::built_in();
    const auto write_operators = [&](JsonWriter& json) {
      json.objects("operators", table.entries(), [&](const auto& entry) {
        json.field("name", entry.first);
        json.field("signature", entry.second.signature);
        json.field("tuned", entry.second.tuned != nullptr);
      });
    };
    print(format_ == "json" ? json_document(write_operators) : operators_markdown(table));
    return ExitStatus::Fine;
  }

 private:
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> operators_command() { return std::make_unique<OperatorsCommand>(); }

}  // namespace etlens::cli
