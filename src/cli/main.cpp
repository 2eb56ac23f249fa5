#include <etlens/cli/commands.h>
#include <etlens/cli/signals.h>
#include <etlens/core/os/terminal.h>
#include <etlens/core/output_group.h>
#include <etlens/formats/file_kind.h>

namespace etlens::cli {

constexpr Command kCommands[] = {
    {"compile", compile, "Compile what torch.export.save wrote into a .pte"},
    {"run", run, "Run a program, or a bundle's test cases"},
    {"generate", generate, "Continue a prompt with a language model, and time it"},
    {"bundle", bundle, "Pack a program and test cases into a .bpte"},
    {"inspect", inspect, "Show where a traced model spends its time"},
    {"compare", compare, "Name the first operator that goes wrong"},
    {"doctor", doctor, "Say what to fix, ranked by what it costs"},
    {"verify", verify, "Check a program and its memory plan without running it"},
    {"plan", plan, "Make a program's memory plan sound, and as small as possible"},
    {"size", size, "Say where every byte of a program goes"},
    {"diff", diff, "Show what changed between two builds, and hold the new one to budgets"},
    {"report", report, "Write one web page that shows the graph, time, memory and errors"},
    {"view", view, "Open a model in the browser, as the report or in Model Explorer"},
    {"export", export_files,
     "Write a trace or a graph for Perfetto, Chrome, Model Explorer or Graphviz"},
    {"show", show, "Describe a program, record, trace, bundle, export or file of weights"},
    {"operators", operators, "List the operators that etlens can run"},
};

}  // namespace etlens::cli

int main(int argc, char** argv) {
  namespace cli = etlens::cli;
  etlens::os::prepare_standard_streams();
  cli::handle_signals();
  etlens::check_outputs_with(etlens::require_same_kind);
  return static_cast<int>(cli::run_command_line(cli::kCommands, argc, argv));
}
