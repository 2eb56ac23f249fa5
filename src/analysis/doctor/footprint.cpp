// What a program takes of a device: its constants, its RAM, and the code that it needs.
#include <set>

#include <etlens/analysis/doctor/checks.h>
#include <etlens/analysis/size/stored_data.h>
#include <etlens/delegates/registry.h>
#include <etlens/ops/stock_runtime.h>
#include <etlens/program/lifetimes.h>
#include <etlens/program/operands.h>

namespace etlens::doctoring {
namespace {

std::vector<BackendMemory> backend_memory_of(const Delegate& delegate) {
  const DelegateFormat& backend = format_of(delegate.backend);
  try {
    const auto payload = backend.has_layers() ? nullptr : backend.read(delegate);
    return payload ? payload->memory : std::vector<BackendMemory>();
  } catch (const Error&) {
    return {};  // `verify` reports it.
  }
}

void add_arenas(const Context& context, Requirements& needs) {
  uint64_t arenas = 0;
  uint64_t state = 0;
  std::map<uint32_t, uint64_t> shared_arenas;
  for (const MethodOverview& each : context.overview.methods) {
    const Method* method = context.build.program->find_method(each.name);
    if (method == nullptr) continue;
    for (uint32_t id = 1; id < method->arena_sizes.size(); ++id) {
      if (context.shared.arenas.contains(id)) {
        shared_arenas[id] = std::max(shared_arenas[id], method->arena_sizes[id]);
      } else {
        arenas += method->arena_sizes[id];
      }
    }
    for (const ValueId id : accesses_of(*method).state) {
      const TensorSpec& tensor = *method->tensor(id);
      if (!tensor.placement || !context.shared.arenas.contains(tensor.placement->arena))
        state += tensor.nbytes();
    }
  }
  state = std::min(state, arenas);
  needs.ram = {{"activations, inputs and outputs", arenas - state}, {"state", state}};
  for (const auto& [id, bytes] : shared_arenas) {
    const char* which = context.shared.buffers.empty() ? "" : " that the methods share";
    needs.ram.push_back({format("state{}, in one zeroed arena {}", which, id), bytes});
  }
}

// A delegate reads its weights from the file, and most then pack a copy of them.
void add_weights(const Sizes& sizes, Requirements& needs) {
  needs.constant_bytes = sizes.missing_bytes;
  uint64_t packed = 0;
  for (const SizePart& part : sizes.parts) {
    const DelegateFormat& backend = format_of(part.backend);
    const bool is_closed = !part.backend.empty() && !backend.has_layers();
    const bool is_weight =
        !part.tensor.empty() || part.kind == delegate_kind(part.backend, "weights");
    if (is_weight || is_closed || part.kind.starts_with(kDelegateBlobsKind))
      needs.constant_bytes += part.bytes;
    if (is_weight && !part.backend.empty() && backend.facts.packs_weights) packed += part.bytes;
  }
  needs.ram.push_back({"the delegates' packed weights, at least", packed});
}

// What closed blobs ask for. Calls run in turn, so they share what none keeps.
void add_backend_memory(const Program& program, Requirements& needs) {
  std::map<std::string, uint64_t> by_name;
  for (const Method& method : program.methods) {
    for (const Delegate& delegate : method.delegates) {
      for (const BackendMemory& part : backend_memory_of(delegate)) {
        uint64_t& bytes = by_name[delegate_kind(delegate.backend, part.name)];
        bytes = part.is_kept ? bytes + part.bytes : std::max(bytes, part.bytes);
      }
    }
  }
  for (const auto& [name, bytes] : by_name) needs.ram.push_back({name, bytes});
}

}  // namespace

Requirements requirements_of(const Context& context, Findings& findings) {
  std::set<std::string> operators;
  std::set<std::string> backends;
  for (const Method& method : context.build.program->methods) {
    for (const OperatorName& op : method.operators) {
      if (!is_prim_op(op)) operators.insert(op.full());  // Those are in every build.
    }
    for (const Delegate& delegate : method.delegates) backends.insert(delegate.backend);
  }
  Requirements needs{.operators = {operators.begin(), operators.end()},
                     .backends = {backends.begin(), backends.end()},
                     .runtime = release_needs(*context.build.program)};
  add_arenas(context, needs);
  add_backend_memory(*context.build.program, needs);
  if (context.overview.sizes) add_weights(*context.overview.sizes, needs);
  std::erase_if(needs.ram, [](const Requirements::Memory& part) { return part.bytes == 0; });

  std::erase_if(operators, is_in_stock_runtime);
  std::erase_if(backends, [](const auto& id) { return format_of(id).facts.is_in_stock_runtime; });
  operators.merge(backends);
  if (operators.empty()) return needs;
  findings.push_back({.concern = Advice::Concern::Setup,
                      .kind = "needs_linking",
                      .title = "The program needs code that a stock build lacks",
                      .evidence = format("It will not load without {}.", join(operators)),
                      .remedy =
                          "Link the library that registers each, as a whole archive, or the linker "
                          "drops it."});
  return needs;
}

}  // namespace etlens::doctoring
