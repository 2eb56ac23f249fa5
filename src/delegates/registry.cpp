#include <etlens/core/suggestion.h>
#include <etlens/delegates/coreml/coreml_format.h>
#include <etlens/delegates/cpu_backend/cpu_backend_format.h>
#include <etlens/delegates/ethos_u/ethos_u_format.h>
#include <etlens/delegates/openvino/openvino_format.h>
#include <etlens/delegates/qnn/qnn_format.h>
#include <etlens/delegates/registry.h>
#include <etlens/delegates/tosa/tosa_format.h>
#include <etlens/delegates/vgf/vgf_format.h>
#include <etlens/delegates/vulkan/vulkan_format.h>
#include <etlens/delegates/xnnpack/xnnpack_format.h>

namespace etlens {
namespace {

constexpr std::string_view kPortable = "portable";

std::vector<std::unique_ptr<const DelegateFormat>>& registered_formats() {
  static auto formats = [] {
    std::vector<std::unique_ptr<const DelegateFormat>> built_in;
    for (const auto make : {xnnpack::make_format, vulkan::make_format, cpu_backend::make_format,
                            tosa::make_format, ethos_u::make_format, vgf::make_format,
                            coreml::make_format, openvino::make_format, qnn::make_format}) {
      built_in.push_back(make());
    }
    return built_in;
  }();
  return formats;
}

}  // namespace

std::span<const std::unique_ptr<const DelegateFormat>> delegate_formats() {
  return registered_formats();
}

void register_delegate_format(std::unique_ptr<const DelegateFormat> delegate_format) {
  const std::string_view backend = delegate_format->facts.backend;
  require(format_of(backend).facts.backend != backend, "the backend \"{}\" has a format already",
          backend);
  registered_formats().push_back(std::move(delegate_format));
}

const DelegateFormat& format_of(std::string_view backend) {
  static const DelegateFormat kUnknown;
  for (const auto& each : delegate_formats()) {
    if (each->facts.backend == backend) return *each;
  }
  return kUnknown;
}

const DelegateFormat& format_of_events(std::span<const std::string_view> events) {
  for (const std::string_view event : events) {
    for (const auto& each : delegate_formats()) {
      if (each->parse_event(event).is_recognized) return *each;
    }
  }
  return format_of("");
}

DelegateEvent parse_any_event(std::string_view name) {
  return format_of_events({&name, 1}).parse_event(name);
}

std::vector<std::string> target_names() {
  std::vector<std::string> names = {std::string(kPortable)};
  for (const auto& each : delegate_formats()) {
    if (!each->facts.target_name.empty()) names.emplace_back(each->facts.target_name);
  }
  return names;
}

const Target& target_named(std::string_view name, Release oldest) {
  if (name == kPortable) return portable_target();
  for (const auto& each : delegate_formats()) {
    const Target* target = each->facts.target_name == name ? each->target(oldest) : nullptr;
    if (target != nullptr) return *target;
  }
  throw Error(format("{} is not one of the targets", name), offer_of_names(name, target_names()));
}

const DelegateFormat& recommended_format() { return *delegate_formats().front(); }

uint64_t tail_padding_for(const Method& method) {
  uint64_t padding = 0;
  for (const Delegate& delegate : method.delegates) {
    padding = std::max(padding, format_of(delegate.backend).facts.tail_padding);
  }
  return padding;
}

CallPayload payload_at(const Method& method, size_t instruction) {
  if (instruction >= method.instructions.size()) return {};
  const auto* call = std::get_if<DelegateCall>(&method.instructions[instruction]);
  if (call == nullptr) return {};
  const Delegate& delegate = method.delegates[call->delegate];
  const DelegateFormat& delegate_format = format_of(delegate.backend);
  try {
    return {delegate_format.has_layers() ? delegate_format.read(delegate) : nullptr};
  } catch (const Error& error) {
    return {nullptr, error};
  }
}

}  // namespace etlens
