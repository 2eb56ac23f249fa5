#include <algorithm>

#include <etlens/core/text.h>
#include <etlens/delegates/delegate_format.h>
#include <etlens/formats/read_checks.h>

namespace etlens {
namespace {

constexpr std::string_view kLayerMark = " [node ";
constexpr std::string_view kHandleMark = ", handle ";

std::optional<DelegateEvent> parse_emulated_event(std::string_view name) {
  const size_t mark = name.find(kLayerMark);
  if (mark == std::string_view::npos || !name.ends_with(']')) return std::nullopt;
  std::string_view numbers = name.substr(mark + kLayerMark.size());
  numbers.remove_suffix(1);
  const size_t handle = numbers.find(kHandleMark);
  const std::optional<int64_t> layer = parse_integer(numbers.substr(0, handle));
  if (!layer || *layer < 0) return std::nullopt;
  DelegateEvent event{.title = name.substr(0, mark), .layer = static_cast<size_t>(*layer)};
  if (handle != std::string_view::npos) {
    event.debug_handle = parse_integer(numbers.substr(handle + kHandleMark.size()));
  }
  return event;
}

}  // namespace

std::unique_ptr<const Payload> ClosedFormat::read(const Delegate& delegate) const {
  return reading_blob(*this, [&] {
    auto payload = std::make_unique<Payload>(*this);
    describe(delegate.blob, *payload);
    if (payload->sections.empty()) return std::unique_ptr<Payload>();
    payload->add_remaining_sections(delegate.blob, "headers");
    return payload;
  });
}

std::unique_ptr<const Payload> reading_blob(
    const DelegateFormat& delegate_format,
    const std::function<std::unique_ptr<const Payload>()>& read) {
  return in_file("", kCopyOrExportAgain,
                 [&] { return at_place(format("the {} blob", delegate_format.facts.name), read); });
}

std::string_view compile_spec(const Delegate& delegate, std::string_view key) {
  for (const auto& [name, value] : delegate.compile_specs) {
    if (name == key) return value.text();
  }
  return {};
}

std::string emulated_event_name(const PayloadLayer& layer, size_t index) {
  return format("{}{}{}{}]", layer.kind->name, kLayerMark, index,
                layer.debug_handle ? format("{}{}", kHandleMark, *layer.debug_handle) : "");
}

DelegateFormat::DelegateFormat(DelegateFacts its_facts) : facts(std::move(its_facts)) {
  for (const LayerKind* kind : facts.kinds) {
    if (kind->ops.empty()) continue;
    for (const std::string_view op : split(kind->ops, ' ')) kinds_by_op_[op].push_back(kind);
  }
}

std::string DelegateFormat::remedy_for_fallback(const Fallback&) const {
  return format(
      "Write that line in operators that the backend takes, or register a faster kernel for "
      "it.{}{}",
      facts.fallback_advice.empty() ? "" : " ", facts.fallback_advice);
}

std::optional<size_t> DelegateFormat::output_count(const Delegate& delegate) const {
  try {
    const std::unique_ptr<const Payload> payload = read(delegate);
    if (payload && !payload->outputs.empty()) return payload->outputs.size();
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string DelegateFormat::obstacle_to_running(const Delegate& delegate) const {
  if (!facts.can_run) return "only the backend itself can run its blobs";
  try {
    return read(delegate)->obstacle;
  } catch (const Error& error) {
    return error.cause();
  }
}

std::string DelegateFormat::remedy_for_copied_weights() const { return "Have one call read it."; }

DelegateEvent DelegateFormat::parse_event(std::string_view name) const {
  std::optional<DelegateEvent> event = parse_emulated_event(name);
  if (!event) return parse_backend_event(name);
  if (const LayerKind* kind = kind_named(event->title)) event->kinds = {kind};
  event->is_recognized = DelegateFormat::kind_named(event->title) != nullptr;
  return *event;
}

const LayerKind* DelegateFormat::kind_named(std::string_view name) const {
  const auto found = std::ranges::find(facts.kinds, name, &LayerKind::name);
  return found != facts.kinds.end() ? *found : nullptr;
}

DelegateEvent DelegateFormat::parse_backend_event(std::string_view name) const {
  return {name.substr(0, name.rfind(" #"))};
}

const std::vector<const LayerKind*>& DelegateFormat::kinds_for(const Node& node) const {
  static const std::vector<const LayerKind*> kNone;
  const auto found = kinds_by_op_.find(OpName(node.op).base);
  return found != kinds_by_op_.end() ? found->second : kNone;
}

bool DelegateFormat::may_become(const Node& node, const LayerKind& kind) const {
  return std::ranges::count(split(kind.ops, ' '), OpName(node.op).base) > 0;
}

bool DelegateFormat::may_become(const Node& node, LayerKind::Role role) const {
  return std::ranges::count(kinds_for(node), role, &LayerKind::role) > 0;
}

}  // namespace etlens
