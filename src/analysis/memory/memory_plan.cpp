#include <etlens/analysis/memory/evidence.h>
#include <etlens/analysis/memory/memory_plan.h>
#include <etlens/delegates/registry.h>

namespace etlens {

PeakTensor describe_lifetime(const Method& method, const MethodEvidence& evidence,
                             const Lifetime& lifetime) {
  PeakTensor result{lifetime.value, lifetime.size};
  if (const TensorSpec* tensor = method.tensor(lifetime.value)) {
    result.type = type_string(tensor->dtype, tensor->sizes);
    result.role = lifetime.is_state ? "state " + tensor->name : "input";
    if (result.role.ends_with(' ')) result.role.pop_back();
  }
  if (lifetime.written_at < 0) return result;
  const Attribution& origin = evidence.attribution.instructions[lifetime.written_at];
  result.role = lifetime.value < 0 ? "scratch" : origin.op.empty() ? origin.backend : origin.op;
  result.module = origin.module;
  result.source = origin.source.location();
  return result;
}

uint64_t MethodPlan::total(uint64_t ArenaPlan::*size) const {
  uint64_t sum = 0;
  for (const ArenaReport& arena : arenas) sum += arena.plan.*size;
  return sum;
}

std::vector<MethodPlan> plan_memory(Program& program, const Record* record, ReplanOptions options) {
  return plan_memory(program, gather_evidence(program, record), std::move(options));
}

std::vector<MethodPlan> plan_memory(Program& program, std::span<const MethodEvidence> evidence,
                                    ReplanOptions options) {
  std::vector<AccessHints> hints;
  std::vector<MethodPlan> methods;
  for (const Method& method : program.methods) {
    hints.push_back(evidence[hints.size()].hints);
    options.tail_padding.push_back(tail_padding_for(method));
    methods.push_back({method.name, memory_use_of(method, hints.back()).is_sound()});
  }
  std::vector<std::vector<ArenaPlan>> plans = replan(program, hints, options);
  for (size_t i = 0; i < methods.size(); ++i) {
    for (ArenaPlan& plan : plans[i]) {
      ArenaReport& report = methods[i].arenas.emplace_back(ArenaReport{std::move(plan)});
      for (const Lifetime& lifetime : report.plan.at_peak) {
        report.tensors.push_back(describe_lifetime(program.methods[i], evidence[i], lifetime));
      }
    }
  }
  return methods;
}

}  // namespace etlens
