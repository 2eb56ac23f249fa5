#include <set>

#include <etlens/program/external_weights.h>
#include <etlens/program/structure.h>
#include <etlens/runtime/module.h>

namespace etlens {
namespace {

std::string escaped_for_json(char c) {
  const bool is_plain = static_cast<uint8_t>(c) >= ' ' && c != '"' && c != '\\';
  return is_plain ? std::string(1, c) : format("\\u{:04x}", static_cast<int>(c));
}

// {"method": "forward", "hoisted": [0], "fused": [[2, 1]], "views": [3]}
std::string fates_entry(const Executable& loaded) {
  using enum Fate::Kind;
  std::map<Fate::Kind, std::vector<std::string>> lists;
  for (const auto& [index, fate] : loaded.fates()) {
    lists[fate.kind].push_back(fate.kind == Fused ? format("[{},{}]", index, fate.into)
                                                  : std::to_string(index));
  }
  return format(R"({{"method":"{}","hoisted":[{}],"fused":[{}],"views":[{}]}})",
                join(loaded.method().name, "", escaped_for_json), join(lists[Hoisted], ","),
                join(lists[Fused], ","), join(lists[View], ","));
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
  const auto entry = [](const auto& loaded) { return fates_entry(*loaded.second); };
  std::set<std::string_view> modes;
  for (const auto& loaded : methods_) modes.insert(mode_name_of(*loaded.second, shared_->options));
  const size_t threads = methods_.empty() ? 0 : methods_.begin()->second->threads();
  return format(R"({{"mode":"{}","threads":{},"fates":[{}]}})", join(modes, " and "), threads,
                join(methods_, ",", entry));
}

}  // namespace etlens
