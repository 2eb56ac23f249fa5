#include <etlens/compiler/call_writer.h>
#include <etlens/compiler/from_method.h>
#include <etlens/compiler/tune.h>
#include <etlens/ir/verify.h>
#include <etlens/planner/planner.h>
#include <etlens/targets/target.h>

namespace etlens::compiler {
namespace {

constexpr uint64_t kTensorAlignment = 64;

// An instruction that still computes something has no fate, and one that only makes views has that.
void settle_fates(const ir::Function& function, std::map<int32_t, Fate>& fates) {
  for (const ir::Op& op : function.body().ops) {
    if (op.is_view) fates.try_emplace(op.instruction, Fate{Fate::Kind::View});
  }
  for (const ir::Op& op : function.body().ops) {
    const auto fate = fates.find(op.instruction);
    if (fate == fates.end() || op.is_view || op.is(ir::kAlias)) continue;
    // What was fused into another leaves a copy behind, if its result must have memory of its own.
    const bool is_left_behind =
        op.op != nullptr && op.op->traits.is(Family::Copy, Family::Reshape) &&
        fate->second.kind == Fate::Kind::Fused && fate->second.into != op.instruction;
    if (!is_left_behind) fates.erase(fate);
  }
}

TunedMethod write_tuned(const ir::Function& function, const Method& source) {
  MethodWriter out;
  out.method = source;
  out.method.instructions.clear();
  CallWriter calls(function, out, [&](ir::Id id) {
    const ValueId original = function[id].program_value;
    return original >= 0 ? original : out.add_variable(function.type(id), /*is_planned=*/false);
  });
  TunedMethod tuned{.fates = function.fates};
  settle_fates(function, tuned.fates);
  for (const ir::Op& op : function.body().ops) {
    if (op.kind == ir::Op::Kind::Yield) break;
    tuned.origins.push_back(op.instruction);
    if (op.kind == ir::Op::Kind::Opaque) {
      out.method.instructions.push_back(source.instructions[op.instruction]);
    } else {
      calls.write(op);
    }
  }
  for (Instruction& instruction : out.method.instructions) {
    if (auto* jump = std::get_if<JumpFalseCall>(&instruction)) {
      jump->destination = static_cast<int32_t>(
          std::ranges::lower_bound(tuned.origins, jump->destination) - tuned.origins.begin());
    }
  }

  std::set<ValueId> used;
  for (const ir::Id id : function.ids()) {
    const ir::ValueInfo& value = function[id];
    if (!value.type.is_tensor() || (!function.is_used(id) && value.producer == nullptr)) continue;
    const ValueId written = *used.insert(calls.id_of(id)).first;
    auto& spec = std::get<TensorSpec>(out.method.values[written]);
    if (value.constant) {
      tuned.constants.emplace(written, *value.constant);
      spec = {spec.dtype, value.type.bounds, {}, Dynamism::Static, {}, Bytes()};
    }
    spec.dim_order =
        value.type.dim_order.empty() ? identity_order(spec.sizes.size()) : value.type.dim_order;
  }
  for (ValueId id = 0; id < std::ssize(out.method.values); ++id) {
    if (out.method.tensor(id) != nullptr && !used.contains(id)) out.method.values[id] = None();
  }
  tuned.method = std::move(out.method);
  return tuned;
}

// Gives each tensor that needs memory a place of its own, so that none looks like a view of
// another.
void spread_out(Method& method, const std::set<uint32_t>& shared) {
  const std::vector<bool> is_alias = alias_targets(method);
  uint64_t next = 0;
  for (ValueId id = 0; id < std::ssize(method.values); ++id) {
    auto* tensor = std::get_if<TensorSpec>(&method.values[id]);
    if (tensor == nullptr || tensor->is_constant()) continue;
    if (is_alias[id]) {
      tensor->placement.reset();
    } else if (!tensor->placement || !shared.contains(tensor->placement->arena)) {
      tensor->placement = Placement{1, next};
      next = checked_add(next, tensor->nbytes() + 1);
    }
  }
}

void plan_anew(Method& method, const std::set<uint32_t>& shared) {
  spread_out(method, shared);
  std::vector<Lifetime> lifetimes = memory_use_of(method).lifetimes;
  std::erase_if(lifetimes,
                [&](const Lifetime& each) { return shared.contains(each.placement.arena); });
  std::vector<planner::Buffer> buffers;
  buffers.reserve(lifetimes.size());
  for (const Lifetime& lifetime : lifetimes) {
    buffers.push_back({lifetime.first, lifetime.last + 1, lifetime.size, kTensorAlignment});
  }
  const planner::Plan plan = planner::plan_quickly(buffers);
  method.arena_sizes.resize(std::max<size_t>(method.arena_sizes.size(), 2));
  std::fill(method.arena_sizes.begin(), method.arena_sizes.end(), 0);
  method.arena_sizes[1] = plan.size;

  std::map<ValueId, uint64_t> offsets;
  for (size_t i = 0; i < lifetimes.size(); ++i) offsets[lifetimes[i].value] = plan.offsets[i];
  for (ValueId id = 0; id < std::ssize(method.values); ++id) {
    auto* tensor = std::get_if<TensorSpec>(&method.values[id]);
    if (tensor == nullptr || !tensor->placement || tensor->placement->arena != 1) continue;
    if (!offsets.contains(id)) fail_unsupported("nothing shows when value {} is needed", id);
    tensor->placement->offset = offsets[id];
  }
}

}  // namespace

TunedMethod tune(const Method& method, const MemoryUse& use, const NamedData& named_data,
                 const std::set<uint32_t>& shared_arenas, const OperatorTable& table,
                 Workspace& workspace) {
  ir::Function function = from_method(method, use, named_data, table);
  function.workspace = &workspace;
  for (const ir::Pass& pass : host_load_passes()) pass.run(function);
  ir::verify(function, "tuning");
  TunedMethod tuned = write_tuned(function, method);
  plan_anew(tuned.method, shared_arenas);
  return tuned;
}

}  // namespace etlens::compiler
