// Plans that are unsound or larger than they need be, and state that starts as garbage.
#include <etlens/analysis/doctor/examinations.h>
#include <etlens/analysis/memory/memory_plan.h>

namespace etlens::doctoring {
namespace {

using Concern = Advice::Concern;

Advice at_instruction(Advice advice, const MethodOverview& method,
                      std::optional<int32_t> instruction) {
  advice.method = method.name;
  const auto is_it = [&](const OverviewNode& node) {
    return instruction && node.instruction == instruction;
  };
  const auto node = std::find_if(method.nodes.begin(), method.nodes.end(), is_it);
  return node == method.nodes.end() ? advice : at_node(advice, method, node - method.nodes.begin());
}

void find_unsound_plan(const Patient& patient, const MethodOverview& method, Findings& findings) {
  std::vector<const Problem*> problems;
  for (const Finding& finding : patient.overview.verification->problems) {
    if (finding.problem.method == method.name) problems.push_back(&finding.problem);
  }
  if (problems.empty()) return;
  const Problem& first = *problems.front();
  const bool is_of_plan = first.kind == "overlap" || first.kind == "view";
  findings.push_back(at_instruction(
      {.concern = Concern::Correctness,
       .kind = is_of_plan ? "unsound_plan" : "invalid_program",
       .title = is_of_plan ? "The memory plan overwrites a live value" : "The program is not valid",
       .evidence = format("In {}, {}.{}", method.name, first.message,
                          problems.size() > 1
                              ? format(" `etlens verify` lists {} more.", problems.size() - 1)
                              : ""),
       .remedy =
           is_of_plan ? "`etlens plan model.pte -o fixed.pte` repairs it." : "Export it anew."},
      method, first.instruction));
}

void find_wasteful_plan(const MethodOverview& method, const MethodPlan& plan, Findings& findings) {
  constexpr uint64_t kNotablePart = 20;  // A twentieth.
  const uint64_t before = plan.total(&ArenaPlan::bytes_before);
  const uint64_t after = plan.total(&ArenaPlan::bytes);
  if (!plan.was_sound || after >= before || (before - after) * kNotablePart < before) return;
  findings.push_back(at_instruction(
      {.concern = Concern::Space,
       .kind = "wasteful_plan",
       .title = "The arena is larger than it need be",
       .evidence = format("{} plans {}, but {} would do.", method.name, byte_size(before),
                          byte_size(after)),
       .remedy = format(
           "`etlens plan model.pte -o smaller.pte` saves {} bytes, and changes only offsets.",
           with_commas(static_cast<int64_t>(before - after))),
       .bytes = before - after},
      method, plan.arenas.front().plan.peak_instruction));
}

// The graph's values have the sizes of the traced call, or else of the export's example.
void find_inflated_bound(const MethodOverview& method, const Method& compiled, Findings& findings) {
  const auto is_bounded = [&](ValueId id) {
    return compiled.tensor(id) != nullptr && compiled.tensor(id)->dynamism == Dynamism::Bounded;
  };
  const auto input = std::find_if(compiled.inputs.begin(), compiled.inputs.end(), is_bounded);
  if (input == compiled.inputs.end()) return;
  double planned = 0;
  double used = 0;
  uint64_t arena_bytes = 0;
  const ArenaBlock* largest = nullptr;
  for (const ArenaMap& arena : method.arenas) {
    arena_bytes += arena.bytes;
    for (const ArenaBlock& block : arena.blocks) {
      if (!block.node || method.nodes[*block.node].bytes() == 0) continue;
      planned += static_cast<double>(block.size);
      used += static_cast<double>(std::min(block.size, method.nodes[*block.node].bytes()));
      if (largest == nullptr || block.size > largest->size) largest = &block;
    }
  }
  constexpr double kNotableRatio = 3;
  if (largest == nullptr || planned < kNotableRatio * used) return;
  const TensorSpec& spec = *compiled.tensor(*input);
  findings.push_back(at_node(
      {.concern = Concern::Space,
       .kind = "inflated_bound",
       .title = "An upper bound inflates the arena",
       .evidence =
           format("Input {} is planned for up to {}. At the sizes that were seen, the tensors "
                  "fill {} of their room in an arena of {}.",
                  input - compiled.inputs.begin(), type_string(spec.dtype, spec.sizes),
                  percent_text(used / planned), byte_size(arena_bytes)),
       .remedy =
           "If those sizes are typical, export with a lower bound, as in Dim(\"n\", max=...), and "
           "feed longer inputs in pieces.",
       .bytes = static_cast<uint64_t>(static_cast<double>(arena_bytes) * (1 - used / planned))},
      method, *largest->node));
}

// The buffers whose exported value is not all zeros. Nothing without a record.
std::optional<std::vector<std::string>> buffers_with_values(const Build& build,
                                                            const std::string& name) {
  const Record::MethodEntry* entry =
      build.record != nullptr ? build.record->find_method(name) : nullptr;
  if (entry == nullptr) return std::nullopt;
  const TensorsByName weights = build.record->weights(entry->graph_name);
  std::vector<std::string> names;
  for (const PortRole& role : build.record->shared_graph(entry->graph_name)->output_roles) {
    const auto found = weights.find(role.target);
    if (role.kind == PortRole::Kind::BufferMutation && found != weights.end() &&
        found->second.has_data() && typical_magnitude(found->second) != 0) {
      names.push_back(role.target);
    }
  }
  return names;
}

void find_blank_state(const Patient& patient, const MethodOverview& method, Findings& findings) {
  const std::vector<Finding>& warnings = patient.overview.verification->warnings;
  const size_t count = std::count_if(warnings.begin(), warnings.end(), [&](const Finding& each) {
    return each.problem.kind == "uninitialized_state" && each.problem.method == method.name;
  });
  if (count == 0) return;
  const auto lost = buffers_with_values(patient.build, method.name);
  const bool loses_values = lost && !lost->empty();
  Advice advice{
      .concern = loses_values ? Concern::Correctness : Concern::Setup,
      .kind = "uninitialized_state",
      .title = "State has no initial value",
      .evidence =
          format("{} keeps {} between calls, starting as whatever the arena holds.{}", method.name,
                 counted(count, "tensor"),
                 loses_values ? format(" In the model, {} does not start as zeros.", join(*lost))
                 : lost       ? " The model starts from zeros, so the app must clear the arena."
                              : ""),
      .remedy =
          "Export with ExecutorchBackendConfig(passes=[InitializedMutableBufferPass([...])]), or "
          "compile with etlens, which stores it.",
      .method = method.name};
  const auto reads_state = [&](const OverviewNode& node) {
    return std::any_of(node.inputs.begin(), node.inputs.end(),
                       [&](const NodeEdge& edge) { return method.nodes[edge.node].op == "state"; });
  };
  const auto reader = std::find_if(method.nodes.begin(), method.nodes.end(), reads_state);
  findings.push_back(reader == method.nodes.end()
                         ? advice
                         : at_node(advice, method, reader - method.nodes.begin()));
}

}  // namespace

void examine_memory(const Patient& patient, Findings& findings) {
  Program replanned = *patient.build.program;
  const std::vector<MethodPlan> plans = plan_memory(replanned, patient.overview.evidence, {});
  for (const MethodOverview& method : patient.overview.methods) {
    const Method* compiled = patient.build.program->find_method(method.name);
    if (compiled == nullptr) continue;
    find_unsound_plan(patient, method, findings);
    find_wasteful_plan(method, plans[compiled - patient.build.program->methods.data()], findings);
    find_inflated_bound(method, *compiled, findings);
    find_blank_state(patient, method, findings);
  }
}

}  // namespace etlens::doctoring
