#include <set>

#include <etlens/core/json_writer.h>
#include <etlens/core/os/machine.h>
#include <etlens/program/structure.h>
#include <etlens/runtime/module.h>
#include <etlens/runtime/trace_labels.h>

namespace etlens {
namespace {

// "method": "forward", "hoisted": [0], "fused": [[2, 1]], "views": [3]
void write_fates(JsonWriter& json, const Executable& loaded) {
  using enum Fate::Kind;
  std::map<Fate::Kind, std::vector<int32_t>> lists;
  for (const auto& [index, fate] : loaded.fates()) lists[fate.kind].push_back(index);
  json.field("method", loaded.method().name);
  json.field("hoisted", lists[Hoisted]);
  json.array("fused", lists[Fused], [&](int32_t index) {
    json.value(std::vector{index, loaded.fates().at(index).into});
  });
  json.field("views", lists[View]);
}

std::string_view mode_name_of(const Executable& loaded, const RunOptions& options) {
  if (loaded.mode() == Mode::Tuned) return "tuned";
  return options.kernels == Kernels::Plain ? "plain" : "faithful";
}

}  // namespace

Module::Module(Program program, RunOptions options, const std::vector<NamedData>& weights)
    : shared_(std::make_unique<Shared>()) {
  shared_->program = std::move(program);
  shared_->options = std::move(options);
  require_well_formed(shared_->program);
  for (const NamedData& data : weights) {
    require_fitting_weights(shared_->program, data);
    shared_->program.named_data.entries.insert(data.entries.begin(), data.entries.end());
  }
}

Executable& Module::method(std::string_view name) {
  const std::scoped_lock lock(shared_->loading);
  if (const auto loaded = methods_.find(name); loaded != methods_.end()) return *loaded->second;
  const Program& source = program();
  auto executable = in_file(source.file_name, "Export the program again", [&] {
    if (!shared_->arenas) shared_->arenas = make_shared_arenas(source);
    return std::make_unique<Executable>(source.method(name), source.named_data, shared_->options,
                                        *shared_->arenas);
  });
  return *methods_.emplace(name, std::move(executable)).first->second;
}

std::string Module::fates_json() const {
  const std::scoped_lock lock(shared_->loading);
  std::set<std::string_view> modes;
  for (const auto& loaded : methods_) modes.insert(mode_name_of(*loaded.second, shared_->options));
  return json_text(JsonStyle::Compact, [&](JsonWriter& json) {
    json.object([&] {
      write_labels(json, labels_of(kOwnRuntime, os::host_name(), program().file_name));
      json.field("mode", join(modes, " and "));
      json.field("threads", methods_.empty() ? 0 : methods_.begin()->second->threads());
      json.objects("fates", methods_, [&](const auto& each) { write_fates(json, *each.second); });
    });
  });
}

}  // namespace etlens
