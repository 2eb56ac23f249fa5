#include <algorithm>

#include <etlens/core/error.h>
#include <etlens/core/json_writer.h>
#include <etlens/formats/json.h>
#include <etlens/viewer/explorer_client.h>

namespace etlens::viewer {
namespace {

constexpr std::chrono::seconds kProbeTimeout{1};
constexpr std::chrono::seconds kAnswerTimeout{5};
constexpr std::chrono::seconds kUploadTimeout{120};

void check_health(const Endpoint& server, std::chrono::seconds timeout) {
  require(http_get(server, "/check_health", timeout) == "model_explorer_ok",
          "another program answers there");
}

/// The page shows a file's name as its title, and puts it into URLs without escaping it.
std::string upload_name(std::string title) {
  constexpr size_t kLongest = 100;
  const auto is_unsafe = [](char c) {
    return c == '/' || (!is_plain_in_url(c) && c != ' ' && c != '(' && c != ')');
  };
  std::ranges::replace_if(title, is_unsafe, '_');
  return title.substr(0, kLongest);
}

/// Gives the file's path on the server.
std::string upload(const Endpoint& server, const std::string& name, std::string_view content) {
  const JsonDocument answer(
      http_post_file(server, "/apipost/v1/upload", name, content, kUploadTimeout));
  return std::string(answer.root()["path"].as_string());
}

std::string upload_all(const Endpoint& server, const ExplorerFiles& files) {
  const std::string name = upload_name(files.title) + ".json";
  const auto write_pane = [&](JsonWriter& json) {
    json.field("selectedCollectionLabel", name);
    json.field("selectedGraphId", files.first_graph);  // Else the largest opens, perhaps a branch.
    json.field("selectedNodeId", "");
    json.key("deepestExpandedGroupNodeIds").array([] {});
    json.field("widthFraction", 1);
    json.field("selected", true);
  };
  const std::string data = json_text(JsonStyle::Compact, [&](JsonWriter& json) {
    json.object([&] {
      json.key("models").array([&] { json.object("url", upload(server, name, files.graphs)); });
      json.array("nodeData", files.overlays, [&](const Overlay& overlay) {
        json.value(upload(server, upload_name(overlay.title), overlay.json));
      });
      json.key("uiState").object(
          "paneStates", [&] { json.array([&] { json.object([&] { write_pane(json); }); }); });
    });
  });
  return format("http://{}/?data={}", server.authority(), percent_encoded(data));
}

}  // namespace

ExplorerFiles::ExplorerFiles(const Overview& overview)
    : title(overview.title),
      first_graph(model_explorer_first_graph(overview)),
      graphs(model_explorer_graphs(overview)),
      overlays(model_explorer_overlays(overview)) {
  // The page starts with the last overlay, so that should be the most telling one.
  const bool is_wrong = overview.comparison && !overview.comparison->divergences.empty();
  std::stable_partition(overlays.begin(), overlays.end(), [&](const Overlay& overlay) {
    return overlay.kind != (is_wrong ? "error" : "time");
  });
}

bool explorer_answers(const Endpoint& server) {
  try {
    check_health(server, kProbeTimeout);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string send_to_explorer(const Endpoint& server, const ExplorerFiles& files) {
  try {
    check_health(server, kAnswerTimeout);
  } catch (const Error& error) {
    throw Error(format("no Model Explorer answers at {}: {}", server.authority(), error.cause()),
                format("Start one there with `model-explorer --host {} --port {}`, or give only "
                       "--model-explorer",
                       server.host, server.port));
  }
  try {
    return upload_all(server, files);
  } catch (const Error& error) {
    throw Error(format("the Model Explorer at {} did not take the graph: {}", server.authority(),
                       error.cause()),
                "Update it with `pip install -U ai-edge-model-explorer`, and start it again");
  }
}

}  // namespace etlens::viewer
