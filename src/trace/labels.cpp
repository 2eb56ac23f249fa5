#include <charconv>
#include <filesystem>

#include <etlens/core/text.h>
#include <etlens/trace/labels.h>

namespace etlens {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const bool is_escape =
        text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

}  // namespace

std::string_view label_of(const Labels& labels, std::string_view key) {
  const auto found = labels.find(std::string(key));
  return found != labels.end() ? found->second : std::string_view();
}

std::optional<std::pair<std::string, std::string>> label_of_folder(std::string_view name) {
  const size_t sign = name.find('=');
  if (sign == 0 || sign == std::string_view::npos || sign + 1 == name.size()) return std::nullopt;
  if (name.find(' ') < sign) return std::nullopt;  // It is prose, such as "runs with n=2".
  return std::pair(percent_decoded(name.substr(0, sign)), percent_decoded(name.substr(sign + 1)));
}

void add_folder_labels(Trace& trace) {
  const auto folders = std::filesystem::path(trace.file.name).lexically_normal().parent_path();
  for (const std::filesystem::path& folder : folders) {
    if (auto label = label_of_folder(folder.string()))
      trace.labels[label->first] = std::move(label->second);
  }
}

std::string describe_maker(const Labels& labels) {
  const auto text = [&](std::string_view key) {
    return label_of(labels, key).empty() ? "not recorded" : label_of(labels, key);
  };
  return format("Runtime: {}. Device: {}.", text(kRuntimeLabel), text(kDeviceLabel));
}

}  // namespace etlens
