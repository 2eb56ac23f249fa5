#include <csignal>
#include <limits>
#include <thread>

#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/overview_files.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/json_writer.h>
#include <etlens/viewer/viewer.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

volatile std::sig_atomic_t is_asked_to_stop = 0;

uint16_t port_number(std::string_view text) {
  const int64_t number = parse_integer(text).value_or(0);
  if (number < 1 || number > std::numeric_limits<uint16_t>::max()) {
    throw Error(format("\"{}\" is not a port", text), "Give a number from 1 to 65535");
  }
  return static_cast<uint16_t>(number);
}

viewer::PortRange port_range(std::string_view text) {
  const std::vector<std::string_view> ends = split(text, '-');
  const viewer::PortRange range{port_number(ends.front()), port_number(ends.back())};
  if (ends.size() > 2 || range.first > range.last) {
    throw Error(format("\"{}\" is not a range of ports", text), "Give one such as 8080-8099");
  }
  return range;
}

void serve_until_interrupted(viewer::ExplorerServer& server) {
  print_note("Model Explorer is running. Press Ctrl-C to stop it.");
  while (is_asked_to_stop == 0) {
    if (!server.is_running()) throw Error("Model Explorer has stopped", "Run this command again");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

class ViewCommand final : public Command {
 public:
  Help help() const override {
    return {"view", "Open a model in the browser, as the report or in Model Explorer",
            "  etlens view model.etrecord run.etdp\n"
            "  etlens view out/ --model-explorer"};
  }

  void declare(Options& options) override {
    files_.declare(options);
    options.flag("--no-browser", skips_browser_, "Only print the path or the URL");
    declare_format(options, format_);
    options.heading("Model Explorer");
    options.flag("--model-explorer", uses_explorer_, "Show the graph there; implied by the rest");
    options.text("--host", "HOST", host_, "Of a running server (default: 127.0.0.1)");
    options.text("--port", "PORT", port_, "Of a running server (default: 8080)");
    options.flag("--new-server", starts_server_, "Start a server even if a local one answers");
    options.text("--local-ports", "FIRST-LAST", local_ports_,
                 "Where to look for a local server, or start one (default: 8080-8099)");
  }

  ExitStatus run() override {
    const std::optional<viewer::ShowOptions> explorer = explorer_options();
    const Overview overview = files_.read({});
    const viewer::Shown shown = explorer ? viewer::show(overview, *explorer)
                                         : viewer::show_report(overview, !skips_browser_);
    if (shown.server) {
      for (const int signal : {SIGINT, SIGTERM}) {
        std::signal(signal, [](int) { is_asked_to_stop = 1; });
      }
    }
    print_place(shown);
    for (const std::string& note : overview.notes) print_note(note);
    if (shown.server) serve_until_interrupted(*shown.server);
    return ExitStatus::Fine;
  }

 private:
  /// Nothing if the report is wanted.
  std::optional<viewer::ShowOptions> explorer_options() const {
    const bool names_server = !host_.empty() || !port_.empty();
    if (!uses_explorer_ && !names_server && !starts_server_ && local_ports_.empty()) return {};
    if (names_server && starts_server_) {
      throw Error("--host and --port name a running server", "Place a new one with --local-ports");
    }
    viewer::ShowOptions options{
        .host = host_, .reuse_server = !starts_server_, .open_browser = !skips_browser_};
    if (!port_.empty()) options.port = port_number(port_);
    if (!local_ports_.empty()) options.local_ports = port_range(local_ports_);
    return options;
  }

  void print_place(const viewer::Shown& shown) const {
    if (format_ == "json") {
      print(json_document([&](JsonWriter& json) {
        json.field("url", shown.url);
        json.text_or_null("path", shown.path);
        json.field("started_server", shown.server != nullptr);
      }));
    } else {
      print(printable(shown.path.empty() ? shown.url : shown.path) + "\n");
    }
    if (!skips_browser_ && !shown.is_in_browser) {
      print_warning("no browser could be opened. Open it yourself, or set BROWSER.");
    }
  }

  OverviewFiles files_;
  bool uses_explorer_ = false;
  bool starts_server_ = false;
  bool skips_browser_ = false;
  std::string host_;
  std::string port_;
  std::string local_ports_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> view_command() { return std::make_unique<ViewCommand>(); }

}  // namespace etlens::cli
