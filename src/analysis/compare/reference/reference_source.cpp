#include <filesystem>

#include <etlens/analysis/compare/calls/input_matching.h>
#include <etlens/analysis/compare/calls/input_sets.h>
#include <etlens/analysis/compare/reference/reference_source.h>
#include <etlens/compiler/passes/passes.h>

namespace etlens::comparing {
namespace {

class Alignments {
 public:
  const Alignment& between(const Graph& ours, const Graph& theirs) {
    const auto [entry, is_new] = known_.try_emplace({&ours, &theirs});
    if (is_new) entry->second = align_graphs(ours, theirs);
    return entry->second;
  }

 private:
  std::map<std::pair<const Graph*, const Graph*>, Alignment> known_;
};

// The nth call of a method goes with the other trace's nth call of it.
class OtherTrace final : public ReferenceSource {
 public:
  OtherTrace(const CompareSources& sources, const CompareOptions& options,
             const ToleranceChecker& checker, Evaluator& evaluator)
      : build_(*sources.reference, sources, options, checker, evaluator) {}

  ReferenceCall* open(const Call& subject, std::string& why_not) override {
    reference_call_.reset();
    const std::string& file = build_.build().trace->file.name;
    std::vector<Call>& calls = build_.calls();
    size_t& index = next_call_[subject.method];
    const std::string& name = subject.method->graph->name();
    while (index < calls.size() && calls[index].method->graph->name() != name) ++index;
    if (index == calls.size()) {
      why_not = format("{} has fewer calls, so the others were compared with the record.", file);
      return nullptr;
    }
    Call& call = calls[index];
    // What one trace logged may well be what the other ran on.
    if (subject.inputs) add_stored_inputs(*call.method, *subject.inputs);
    call.inputs = match_inputs(build_, index++).inputs;
    open_ = build_.open(call);
    const Graph& graph = call.method->graph->exported().graph;
    const bool has_same_inputs =
        call.inputs && subject.inputs && same_inputs(call.inputs->inputs, subject.inputs->inputs);
    return &reference_call_.emplace(
        ReferenceCall::Info{file, &graph, &call.method->weights, has_same_inputs}, open_->replay(),
        alignments_.between(subject.method->graph->exported().graph, graph));
  }

  void share_inputs(MethodContext& method) override {
    for (const Call& call : build_.calls()) {
      if (call.inputs) add_stored_inputs(method, *call.inputs);
    }
  }

 private:
  static void add_stored_inputs(MethodContext& method, const InputSet& set) {
    const auto is_same = [&](const InputSet& known) {
      return same_inputs(known.inputs, set.inputs);
    };
    if (std::any_of(method.stored_inputs.begin(), method.stored_inputs.end(), is_same)) return;
    for (InputSet& suited : suited_sets({&set, 1}, method.graph->exported())) {
      suited.name = "the other trace";
      suited.position.reset();
      method.stored_inputs.push_back(std::move(suited));
    }
  }

  BuildCalls build_;
  std::map<const MethodContext*, size_t> next_call_;
  Alignments alignments_;
  std::unique_ptr<CallReplay> open_;
  std::optional<ReferenceCall> reference_call_;
};

class ExportedModel final : public ReferenceSource {
 public:
  ExportedModel(Model model, const Record& record, const ToleranceChecker& checker,
                Evaluator& evaluator)
      : model_(std::move(model)), checker_(checker), evaluator_(evaluator) {
    in_file(model_.file_name, "", [&] {
      compiler::inline_wrappers(model_);
      compiler::functionalize(model_);
    });
    find_methods(record);
  }

  ReferenceCall* open(const Call& subject, std::string& why_not) override {
    reference_call_.reset();
    const std::string& method = subject.method->graph->name();
    if (!methods_.contains(method)) {
      why_not = format("{} is not the export of {}, so it was not used for that.", model_.file_name,
                       method);
      return nullptr;
    }
    MethodState& state = states_[method];
    if (subject.follows_load) state = {};
    state.is_uncertain |= subject.follows_gap || subject.follows_other_method || !subject.inputs;
    if (!subject.inputs) {
      why_not = format("{} cannot be run without the inputs of the call. Pass them with --inputs.",
                       model_.file_name);
      return nullptr;
    }
    const std::vector<InputSet> suited = suited_sets({&*subject.inputs, 1}, model_.exported);
    if (suited.empty()) {
      why_not =
          format("{} takes other inputs than {} ({}). Pass the .pt2 that the record was made from.",
                 model_.file_name, method, why_unsuited(*subject.inputs, model_.exported));
      return nullptr;
    }
    inputs_ = suited.front().inputs;
    Replay::Setup setup{&model_.exported, &model_.weights, &inputs_, &state};
    setup.shared_buffers = &subject.method->shared_buffers;
    replay_.emplace(setup, checker_, evaluator_);
    const Graph& graph = model_.exported.graph;
    return &reference_call_.emplace(
        ReferenceCall::Info{model_.file_name, &graph, &model_.weights, true}, *replay_,
        alignments_.between(subject.method->graph->exported().graph, graph));
  }

 private:
  // A .pt2 does not say which method it is. The file's name may, and else its source lines do.
  void find_methods(const Record& record) {
    const std::string stem = std::filesystem::path(model_.file_name).stem().string();
    std::pair<bool, double> best;
    for (const Record::MethodEntry& method : record.methods()) {
      const Graph& graph = record.shared_graph(method.graph_name)->graph;
      const auto aligned =
          static_cast<double>(alignments_.between(graph, model_.exported.graph).size());
      const auto nodes =
          static_cast<double>(1 + graph.nodes.size() + model_.exported.graph.nodes.size());
      const std::pair likeness(method.name == stem, aligned / nodes);
      if (likeness > best) methods_.clear();
      if (likeness >= best) methods_.insert(method.name);
      best = std::max(best, likeness);
    }
  }

  Model model_;
  const ToleranceChecker& checker_;
  Evaluator& evaluator_;
  Alignments alignments_;
  std::set<std::string> methods_;  // Those that it may be the export of.
  std::map<std::string, MethodState> states_;
  std::vector<Value> inputs_;
  std::optional<Replay> replay_;
  std::optional<ReferenceCall> reference_call_;
};

}  // namespace

std::unique_ptr<ReferenceSource> reference_source_of(const CompareSources& sources,
                                                     const CompareOptions& options,
                                                     const ToleranceChecker& checker,
                                                     Evaluator& evaluator) {
  if (sources.reference) return std::make_unique<OtherTrace>(sources, options, checker, evaluator);
  if (sources.exported == nullptr) return nullptr;
  return std::make_unique<ExportedModel>(*sources.exported, *sources.subject.record, checker,
                                         evaluator);
}

}  // namespace etlens::comparing
