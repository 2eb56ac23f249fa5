#include <etlens/runtime/trace_labels.h>

namespace etlens {

Labels labels_of(std::string_view runtime, std::string device, const std::string& program_path) {
  return {{std::string(kRuntimeLabel), std::string(runtime)},
          {std::string(kDeviceLabel), std::move(device)},
          {"program", program_path.substr(program_path.rfind('/') + 1)}};
}

void write_labels(JsonWriter& json, const Labels& labels) {
  json.key("labels").object([&] {
    for (const auto& label : labels) json.field(label.first, label.second);
  });
}

std::string labels_json(const Labels& labels) {
  return json_text(JsonStyle::CompactReport,
                   [&](JsonWriter& json) { json.object([&] { write_labels(json, labels); }); });
}

}  // namespace etlens
