#include <etlens/analysis/join/method_finder.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

bool fits_better(const FoundMethod& a, const FoundMethod& b) {
  if (a.program_fit.holds() != b.program_fit.holds()) return a.program_fit.holds();
  return a.record_fit.is_better_than(b.record_fit);
}

}  // namespace

std::vector<std::string> MethodFinder::method_names() const {
  std::vector<std::string> names;
  if (program_ != nullptr) {
    for (const Method& method : program_->methods) names.push_back(method.name);
  } else if (record_ != nullptr) {
    for (const Record::MethodEntry& method : record_->methods()) names.push_back(method.name);
  }
  return names;
}

std::shared_ptr<const MethodGraph> MethodFinder::graph_of(std::string_view method) {
  if (record_ == nullptr) return nullptr;
  const Record::MethodEntry* entry = record_->find_method(method);
  // Without maps, a record does not know what its lone method is called.
  if (entry == nullptr && record_->methods().size() == 1 &&
      record_->methods()[0].debug_map.instructions.empty()) {
    entry = record_->methods().data();
  }
  if (entry == nullptr) return nullptr;
  auto& graph = graphs_[entry->name];
  if (!graph) graph = std::make_shared<MethodGraph>(*record_, *entry);
  return graph;
}

FoundMethod MethodFinder::try_method(const std::string& name, const Outline& traced) {
  FoundMethod found{.name = name};
  if (program_ != nullptr) {
    found.compiled = &program_->method(name);
    found.program_fit = fit_to_program(traced, *found.compiled);
    if (!found.program_fit.holds()) return found;
  }
  if (record_ == nullptr) return found;
  found.graph = graph_of(name);
  found.record_fit = found.graph ? fit_to_graph(traced, *found.graph)
                                 : Fit{.is_structure_different = true,
                                       .difference = format("the record has no method {}", name)};
  // The program knows shapes that a trace of times does not.
  if (found.compiled != nullptr && found.graph && found.record_fit.holds()) {
    Fit whole = fit_to_graph(*found.compiled, *found.graph);
    if (!whole.holds()) found.record_fit = std::move(whole);
  }
  return found;
}

FoundMethod MethodFinder::find(const Outline& traced, std::string_view preferred) {
  std::vector<std::string> names = method_names();
  if (names.empty()) return {};
  std::stable_partition(names.begin(), names.end(),
                        [&](const std::string& name) { return name == preferred; });

  FoundMethod best = try_method(names.front(), traced);
  for (size_t i = 1; i < names.size(); ++i) {
    FoundMethod candidate = try_method(names[i], traced);
    if (fits_better(candidate, best)) {
      best = std::move(candidate);
    } else if (!fits_better(best, candidate)) {
      best.equally_likely.push_back(names[i]);
    }
  }

  if (!best.record_fit.holds()) best.graph = nullptr;
  if (!best.program_fit.holds()) best.compiled = nullptr;
  if (!best.graph && best.compiled == nullptr) {
    best.name.clear();
    best.equally_likely.clear();
  }
  return best;
}

}  // namespace etlens
