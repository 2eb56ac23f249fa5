// Plans that are unsound or larger than they need be, and state that starts as garbage.
#include <etlens/analysis/doctor/checks.h>
#include <etlens/analysis/memory/memory_plan.h>
#include <etlens/core/limits.h>
#include <etlens/program/llm_contract.h>

namespace etlens::doctoring {
namespace {

using Concern = Advice::Concern;

Advice at_instruction(Advice advice, const MethodOverview& method,
                      std::optional<int32_t> instruction) {
  advice.method = method.name;
  if (!instruction) return advice;
  const auto node = std::ranges::find(method.nodes, instruction, &OverviewNode::instruction);
  return node == method.nodes.end() ? advice : at_node(advice, method, node - method.nodes.begin());
}

// A file that does not load, and calls that the stock runtime rejects.
void find_stock_failures(const Context& context, Findings& findings) {
  const Verification& verification = *context.overview.verification;
  for (const auto* list : {&verification.problems, &verification.warnings}) {
    for (const auto& [problem, collision] : *list) {
      if (!problem.method.empty() && problem.kind != "stock_rejects") continue;
      findings.push_back({.concern = Concern::Correctness,
                          .kind = "fails_on_stock",
                          .title = "The program fails on the stock runtime",
                          .evidence = format("`etlens verify` finds that {}.", problem.message),
                          .remedy = problem.method.empty()
                                        ? "Export it anew."
                                        : "Write that operator in another dtype or form, or link a "
                                          "kernel that takes the call.",
                          .method = problem.method});
    }
  }
}

void find_unsound_plan(const Context& context, const MethodOverview& method, Findings& findings) {
  std::vector<const Problem*> problems;
  for (const Finding& finding : context.overview.verification->problems) {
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

// Few devices can give a model this much in one piece.
constexpr uint64_t kHugeArena = 256 * kMebibyte;

constexpr std::string_view kLowerTheBound =
    "export with a lower bound, as in Dim(\"n\", max=...), and feed longer inputs in pieces.";

// A description of the largest input whose sizes vary. Empty if there is none.
std::string bound_text(const Method& compiled) {
  const TensorSpec* largest = nullptr;
  size_t position = 0;
  for (size_t i = 0; i < compiled.inputs.size(); ++i) {
    const TensorSpec* spec = compiled.tensor(compiled.inputs[i]);
    if (spec == nullptr || spec->dynamism != Dynamism::Bounded || spec->sizes.empty()) continue;
    if (largest != nullptr && spec->nbytes() <= largest->nbytes()) continue;
    largest = spec;
    position = i;
  }
  if (largest == nullptr) return "";
  return format("Input {} is planned for up to {}, whose longest side is {}.", position,
                type_string(largest->dtype, largest->sizes),
                with_commas(*std::ranges::max_element(largest->sizes)));
}

// The graph's values have the sizes of the traced call, or else of the export's example.
std::optional<Advice> inflated_bound(const MethodOverview& method, const Method& compiled) {
  const std::string bound = bound_text(compiled);
  if (bound.empty()) return std::nullopt;
  double planned = 0;
  double used = 0;
  const ArenaBlock* largest = nullptr;
  for (const ArenaMap& arena : method.arenas) {
    for (const ArenaBlock& block : arena.blocks) {
      if (!block.node || method.nodes[*block.node].bytes() == 0) continue;
      planned += static_cast<double>(block.size);
      used += static_cast<double>(std::min(block.size, method.nodes[*block.node].bytes()));
      if (largest == nullptr || block.size > largest->size) largest = &block;
    }
  }
  constexpr double kNotableRatio = 3;
  if (largest == nullptr || planned < kNotableRatio * used) return std::nullopt;
  const uint64_t bytes = compiled.arena_bytes();
  return at_node(
      {.concern = bytes >= kHugeArena ? Concern::Capacity : Concern::Space,
       .kind = "inflated_bound",
       .title = "An upper bound inflates the arena",
       .evidence = format(
           "{} At the sizes that were seen, the tensors fill {} of their room in an arena of {}.",
           bound, percent_text(used / planned), byte_size(bytes)),
       .remedy = format("If those sizes are typical, {}", kLowerTheBound),
       .bytes = static_cast<uint64_t>(static_cast<double>(bytes) * (1 - used / planned))},
      method, *largest->node);
}

// Advice on an arena that is huge, or large and far beyond the size of its program.
std::optional<Advice> large_arena(const Context& context, const MethodOverview& method,
                                  const Method& compiled, const MethodPlan& plan) {
  constexpr uint64_t kLargeArena = 32 * kMebibyte;
  constexpr uint64_t kNotableRatio = 100;
  const uint64_t bytes = compiled.arena_bytes();
  const std::optional<Sizes>& sizes = context.overview.sizes;
  const bool dwarfs_program =
      sizes && bytes / kNotableRatio >= sizes->file_bytes + sizes->missing_bytes;
  if (bytes < (dwarfs_program ? kLargeArena : kHugeArena) || plan.arenas.empty())
    return std::nullopt;
  const ArenaReport& arena = *std::ranges::max_element(
      plan.arenas, {}, [](const ArenaReport& each) { return each.plan.bytes_before; });
  if (arena.tensors.empty()) return std::nullopt;
  const PeakTensor& largest = arena.tensors.front();
  const bool is_state = largest.role.starts_with("state");
  const std::string bound = is_state ? "" : bound_text(compiled);
  return at_instruction(
      {.concern = bytes >= kHugeArena ? Concern::Capacity : Concern::Space,
       .kind = "large_arena",
       .title = format("The arena takes {}", byte_size(bytes)),
       .evidence = format("The largest tensor at its peak is {} ({}), of {}.{}{}", largest.type,
                          largest.role, byte_size(largest.bytes), bound.empty() ? "" : " ", bound),
       .remedy = is_state        ? "Export with smaller state, such as a shorter cache."
                 : bound.empty() ? "Export for smaller inputs, and feed larger ones in pieces."
                                 : format("Unless inputs get that large, {}", kLowerTheBound),
       .bytes = bytes,
       .is_saving = false},
      method, arena.plan.peak_instruction);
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

void find_blank_state(const Context& context, const MethodOverview& method, Findings& findings) {
  const std::vector<Finding>& warnings = context.overview.verification->warnings;
  const size_t count = std::ranges::count_if(warnings, [&](const Finding& each) {
    return each.problem.kind == "uninitialized_state" && each.problem.method == method.name;
  });
  if (count == 0) return;
  const auto lost = buffers_with_values(context.build, method.name);
  const bool loses_values = lost && !lost->empty();
  // The LLM runner starts with zeros.
  if (!loses_values && llm_contract::is_followed_by(context.build.program)) return;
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
      .remedy = format(
          "Export with ExecutorchBackendConfig(passes=[InitializedMutableBufferPass([...])]){}.",
          context.or_compile()),
      .method = method.name};
  const auto reads_state = [&](const OverviewNode& node) {
    return std::ranges::any_of(
        node.inputs, [&](const NodeEdge& edge) { return method.nodes[edge.node].op == "state"; });
  };
  const auto reader = std::ranges::find_if(method.nodes, reads_state);
  findings.push_back(reader == method.nodes.end()
                         ? advice
                         : at_node(advice, method, reader - method.nodes.begin()));
}

// No file can store a value for shared state without each load resetting it. Our compiler copies
// it in on the first call instead, by a prologue that starts with a jump.
void find_blank_shared_state(const Context& context, const Method& compiled, Findings& findings) {
  const auto is_blank = [&](const SharedBuffer& buffer) {
    return buffer.uses.front().method == &compiled &&
           std::ranges::none_of(buffer.uses, [](const SharedBuffer::Use& use) {
             const std::vector<Instruction>& steps = use.method->instructions;
             return use.method->tensor(use.value)->has_contents() ||
                    (!steps.empty() && std::holds_alternative<JumpFalseCall>(steps.front()));
           });
  };
  const std::vector<SharedBuffer>& buffers = context.shared.buffers;
  if (std::ranges::none_of(buffers, is_blank)) return;
  auto lost =
      buffers_with_values(context.build, compiled.name).value_or(std::vector<std::string>());
  std::erase_if(lost, [&](const std::string& name) {
    return std::ranges::any_of(compiled.values, [&](const ValueSpec& value) {
      const auto* tensor = std::get_if<TensorSpec>(&value);
      return tensor != nullptr && tensor->name == name && tensor->has_contents();
    });
  });
  if (lost.empty()) return;
  findings.push_back(
      {.concern = Concern::Correctness,
       .kind = "uninitialized_state",
       .title = "Shared state has no initial value",
       .evidence =
           format("In the model, {} does not start as zeros, but the program does not set it.",
                  join(lost)),
       .remedy = "Add a method that sets it, and call that first.",
       .method = compiled.name});
}

}  // namespace

void check_memory(const Context& context, Findings& findings) {
  find_stock_failures(context, findings);
  Program replanned = *context.build.program;
  const std::vector<MethodPlan> plans = plan_memory(replanned, context.overview.evidence, {});
  for (const MethodOverview& method : context.overview.methods) {
    const Method* compiled = context.build.program->find_method(method.name);
    if (compiled == nullptr) continue;
    find_unsound_plan(context, method, findings);
    const MethodPlan& plan = plans[compiled - context.build.program->methods.data()];
    find_wasteful_plan(method, plan, findings);
    std::optional<Advice> arena = inflated_bound(method, *compiled);
    if (!arena) arena = large_arena(context, method, *compiled, plan);
    if (arena) findings.push_back(std::move(*arena));
    find_blank_shared_state(context, *compiled, findings);
    find_blank_state(context, method, findings);
  }
}

}  // namespace etlens::doctoring
