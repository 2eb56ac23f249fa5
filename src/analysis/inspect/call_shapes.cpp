#include <map>

#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/program/llm_contract.h>

namespace etlens {
namespace {

using RunList = std::vector<size_t>;

// Upstream's tracer logs no inputs. But if it logs values, the first that differs in shape between
// the calls stands for them.
void label_by_logged_values(const Trace& trace, const RunList& calls,
                            std::vector<std::string>& labels) {
  std::vector<std::map<int32_t, Dims>> sizes(
      calls.size());  // By instruction, with the output last.
  for (size_t call = 0; call < calls.size(); ++call) {
    for (const Event& event : trace.runs[calls[call]].events) {
      const auto* logged = std::get_if<Logged>(&event.content);
      if (logged == nullptr || logged->count == 0) continue;
      const auto* tensor = std::get_if<LoggedTensor>(&trace.logged[logged->first]);
      if (tensor == nullptr) continue;
      sizes[call].emplace(logged->is_output ? INT32_MAX : event.site.instruction,
                          Dims::of(std::span(trace.layouts).subspan(tensor->layout, tensor->rank)));
    }
  }
  for (const auto& entry : sizes.front()) {
    const auto is_logged = [&](const auto& call) { return call.contains(entry.first); };
    const auto is_same = [&](const auto& call) { return call.at(entry.first) == entry.second; };
    if (!std::ranges::all_of(sizes, is_logged)) return;  // They are of several methods or branches.
    if (std::ranges::all_of(sizes, is_same)) continue;
    for (size_t call = 0; call < calls.size(); ++call)
      labels[calls[call]] = "values of " + to_string(sizes[call].at(entry.first));
    return;
  }
}

// Without any shapes, the runner's first call is still the one that takes the prompt.
void label_prompt(const Program* program, const RunList& calls, std::vector<std::string>& labels) {
  if (!llm_contract::is_followed_by(program)) return;
  const Method* method = program->find_method(llm_contract::kForward);
  if (method == nullptr || !method->has_dynamic_input()) return;
  for (const size_t run : calls) labels[run] = run == calls.front() ? "the prompt" : "later tokens";
}

// A report has a graph for each label.
void keep_commonest(const RunList& calls, bool keeps_lone, std::vector<std::string>& labels) {
  constexpr size_t kMostLabels = 8;
  std::map<std::string, size_t> counts;
  for (const size_t run : calls) ++counts[labels[run]];
  std::vector<std::pair<size_t, std::string>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [label, count] : counts) ranked.emplace_back(count, label);
  std::ranges::sort(ranked, std::greater());
  for (const size_t run : calls) {
    if (counts.size() == 1 && !keeps_lone) {
      labels[run].clear();
    } else if (counts.size() > kMostLabels &&
               std::pair(counts[labels[run]], labels[run]) <= ranked[kMostLabels - 1]) {
      labels[run] = kOtherShapes;
    }
  }
}

}  // namespace

std::vector<std::string> shapes_of_runs(const Trace& trace, const Program* program,
                                        bool keeps_lone) {
  std::vector<std::string> labels(trace.runs.size());
  std::map<std::string_view, RunList> by_method;
  for (size_t i = 0; i < trace.runs.size(); ++i) {
    const Run& run = trace.runs[i];
    if (run.name != event_names::kExecuteRun) continue;
    by_method[run.method].push_back(i);
    labels[i] =
        join(run.input_types, ", ", [](const Tensor& type) { return to_string(type.sizes); });
  }
  const bool logs_tensors = trace.logs_tensors();
  for (const auto& entry : by_method) {
    const RunList& calls = entry.second;
    const auto is_known = [&](size_t run) { return !labels[run].empty(); };
    if (std::ranges::none_of(calls, is_known)) {
      logs_tensors ? label_by_logged_values(trace, calls, labels)
                   : label_prompt(program, calls, labels);
    }
    keep_commonest(calls, keeps_lone, labels);
  }
  return labels;
}

std::string with_shapes(const std::string& method, const std::string& shapes) {
  return shapes.empty() ? method : format("{} on {}", method, shapes);
}

}  // namespace etlens
