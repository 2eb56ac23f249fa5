#include <etlens/analysis/join/call_graphs.h>
#include <etlens/analysis/join/fit.h>
#include <etlens/analysis/join/stand_ins.h>
#include <etlens/delegates/payload_backend.h>
#include <etlens/delegates/registry.h>
#include <etlens/evaluator/evaluator.h>
#include <etlens/ops/views.h>
#include <etlens/program/structure.h>

namespace etlens {
namespace {

constexpr std::string_view kStandInBackend = "the record";

// Its user inputs are the call's arguments, and its outputs the call's, and then its new state.
Model model_of_call(const CallGraph& call, const ExportedGraph& whole,
                    const TensorsByName& weights) {
  Model model;
  ExportedGraph& part = model.exported;
  std::set<std::string_view> given;
  for (const PlacedNode& placed : call.nodes) {
    part.graph.nodes.push_back(*placed.node);
    for (const std::string_view name : value_names(placed.node->outputs)) {
      given.insert(name);
      if (const TensorType* type = whole.graph.type_of(name)) part.graph.tensor_types[name] = *type;
    }
  }
  for (const std::string_view name : call.inputs) {
    part.graph.inputs.push_back({ValueName{std::string(name)}});
    part.input_roles.emplace_back();
    if (const TensorType* type = whole.graph.type_of(name)) part.graph.tensor_types[name] = *type;
  }
  for (const std::string_view name : call.outputs) {
    part.graph.outputs.push_back({ValueName{std::string(name)}});
    part.output_roles.emplace_back();
  }
  for (const size_t position : call.held) {
    const PortRole& role = part.input_roles.emplace_back(whole.input_roles[position]);
    part.graph.inputs.push_back(whole.graph.inputs[position]);
    const auto weight = weights.find(role.target);
    require(weight != weights.end() && weight->second.has_data(), "the record lacks the weight {}",
            role.target);
    model.weights.insert(*weight);
  }
  for (size_t i = 0; i < whole.graph.outputs.size(); ++i) {
    const PortRole& role = whole.output_roles[i];
    const auto* value = whole.graph.outputs[i].get_if<ValueName>();
    if (role.kind != PortRole::Kind::BufferMutation || !model.weights.contains(role.target))
      continue;
    require(value != nullptr && given.contains(value->name),
            "none of its arguments is the buffer {}, which it does not update either", role.target);
    part.graph.outputs.push_back(whole.graph.outputs[i]);
    part.output_roles.push_back(role);
  }
  return model;
}

class LoadedStandIn final : public LoadedDelegate {
 public:
  explicit LoadedStandIn(Model model)
      : model_(std::move(model)), input_count_(model_.exported.user_inputs().size()) {}

  std::optional<size_t> output_count() const override {
    return std::ranges::count_if(model_.exported.output_roles, &PortRole::is_returned);
  }

  void prepare(std::span<Slot* const> /*args*/, const RunOptions& options) override {
    evaluator_.emplace(options.kernels, options.table());
  }

  void call(std::span<Slot* const> args, Workspace& workspace, tracer::Tracer* tracer) override {
    const uint64_t start = tracer != nullptr ? tracer->now() : 0;
    std::vector<Value> inputs;
    inputs.reserve(input_count_);
    for (const Slot* slot : args.first(input_count_)) inputs.push_back(value_of(*slot));
    std::vector<Value> outputs = evaluator_.value().run(model_, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const PortRole& role = model_.exported.output_roles[i];
      auto* tensor = std::get_if<Tensor>(&outputs[i]);
      if (!role.is_returned()) {
        model_.weights[role.target] = as_tensor(outputs[i]).value().clone();
        continue;
      }
      Slot& slot = *args[input_count_ + i];
      if (tensor != nullptr && is_dim_order(slot.dim_order, tensor->rank()))
        *tensor = permuted(*tensor, slot.dim_order);
      write_call_output(outputs[i], slot, workspace);
    }
    if (tracer == nullptr) return;
    tracer->log_delegate_span(tracer::DelegateId::named(event_.c_str()), start, tracer->now());
  }

 private:
  Model model_;
  size_t input_count_;
  std::optional<Evaluator> evaluator_;
  std::string event_{kStandInEvent};
};

// The blob of each of its delegates is a key of `models`.
class StandInBackend final : public Backend {
 public:
  std::unique_ptr<LoadedDelegate> load(const Delegate& delegate, const NamedData&) override {
    const auto& model = models.at(std::string(delegate.blob.text()));
    if (const auto* problem = std::get_if<Error>(&model)) throw Error(*problem);
    return std::make_unique<LoadedStandIn>(std::get<Model>(model));
  }

  std::map<std::string, std::variant<Model, Error>> models;
};

// Empty if it can run.
std::string obstacle_to(const Delegate& delegate, const RunOptions& options) {
  const DelegateFormat& backend = format_of(delegate.backend);
  const bool is_users = !backend.facts.can_run && options.backends.contains(delegate.backend);
  return is_users ? "" : backend.obstacle_to_running(delegate);
}

class StandInMaker {
 public:
  StandInMaker(const Record& record, const RunOptions& options)
      : record_(record), options_(options) {}

  void add_method(Method& method, const std::string& file) {
    std::vector<std::string> obstacles;
    obstacles.reserve(method.delegates.size());
    for (const Delegate& delegate : method.delegates)
      obstacles.push_back(obstacle_to(delegate, options_));
    const Record::MethodEntry* entry = record_.find_method(method.name);
    if (entry == nullptr || std::ranges::all_of(obstacles, &std::string::empty)) return;
    const MethodGraph graph(record_, *entry);
    if (const Fit fit = fit_to_graph(method, graph); !fit.holds()) {
      throw Error(format("this record does not belong to the program {}: {}", file, fit.difference),
                  "Pass the record from the same export", record_.file_name());
    }
    const CallGraphs calls(method, graph);
    const TensorsByName weights = record_.weights(entry->graph_name);
    // Calls with equal blobs share a delegate, but each has operators of its own.
    std::vector<Delegate> delegates;
    std::map<int32_t, int32_t> kept;
    for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
      auto* call = std::get_if<DelegateCall>(&method.instructions[index]);
      if (call == nullptr) continue;
      const Delegate& own = method.delegates[call->delegate];
      const std::string& obstacle = obstacles[call->delegate];
      const auto next = static_cast<int32_t>(delegates.size());
      call->delegate =
          obstacle.empty() ? kept.try_emplace(call->delegate, next).first->second : next;
      if (call->delegate != next) continue;
      if (obstacle.empty()) {
        delegates.push_back(own);
        continue;
      }
      const std::string key = format("instruction {} of {}", index, method.name);
      delegates.push_back({std::string(kStandInBackend), Bytes::copy_of(key)});
      ++counts_[{own.backend, obstacle}];
      try {
        backend->models.emplace(key, model_of_call(calls.at(index), graph.exported(), weights));
      } catch (const Error& error) {
        backend->models.emplace(
            key, Error(format("{}, a call of {}, cannot be computed from the record: {}", key,
                              own.backend, error.cause()),
                       "Trace it on its device, and give that trace to `etlens compare`"));
      }
    }
    method.delegates = std::move(delegates);
  }

  std::string summary() const {
    return join(counts_, " and ", [](const auto& entry) {
      return format("{} of {} ({})", counted(entry.second, "call"), entry.first.first,
                    entry.first.second);
    });
  }

  std::shared_ptr<StandInBackend> backend = std::make_shared<StandInBackend>();

 private:
  const Record& record_;
  const RunOptions& options_;
  std::map<std::pair<std::string, std::string>, size_t> counts_;  // By backend and obstacle.
};

}  // namespace

std::string add_stand_ins(Program& program, const Record* record, RunOptions& options) {
  if (record == nullptr) return "";
  require_well_formed(program);
  StandInMaker maker(*record, options);
  for (Method& method : program.methods) maker.add_method(method, program.file_name);
  options.backends.emplace(kStandInBackend, maker.backend);
  return maker.summary();
}

void refuse_to_pass(const std::string& calls, const std::string& file) {
  throw Error(
      format("nothing wrong was found, but it has not passed, as etlens computed {} from the "
             "record, and so no such blob has run",
             calls),
      "Trace it on its device with values, and give that trace to `etlens compare`", file);
}

}  // namespace etlens
