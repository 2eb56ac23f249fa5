#include <etlens/analysis/join/delegate_layers.h>
#include <etlens/analysis/memory/evidence.h>
#include <etlens/analysis/memory/memory_plan.h>
#include <etlens/delegates/registry.h>

namespace etlens {
namespace {

PeakTensor describe_buffer(const WorkspaceBuffer& buffer, const Payload& payload,
                           const LinkedLayer& layer) {
  PeakTensor tensor{
      .bytes = buffer.bytes, .type = "scratch", .role = std::string(layer.kinds[0]->name)};
  if (buffer.value) {
    tensor.type = format("v{}: {}", *buffer.value, type_string(payload.values[*buffer.value]));
  }
  if (layer.nodes.empty()) return tensor;
  const Origin& origin = layer.nodes.front().node->origin;
  tensor.module = origin.module();
  tensor.source = origin.source().location();
  return tensor;
}

std::vector<WorkspaceReport> workspaces_of(const Method& method, const MethodGraph* graph) {
  std::vector<WorkspaceReport> reports;
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const auto payload = payload_at(method, index).payload;  // `verify` reports a problem.
    if (!payload) continue;
    const std::vector<WorkspaceBuffer> buffers = payload->workspace_buffers();
    if (buffers.empty()) continue;
    std::vector<planner::Buffer> lifetimes;
    lifetimes.reserve(buffers.size());
    for (const WorkspaceBuffer& buffer : buffers) {
      lifetimes.push_back({static_cast<int64_t>(buffer.first_layer),
                           static_cast<int64_t>(buffer.last_layer) + 1, buffer.bytes});
    }
    const planner::Peak peak = planner::find_peak(lifetimes);
    WorkspaceReport report{index, std::string(payload->delegate_format.facts.name), peak.bytes,
                           static_cast<size_t>(peak.time)};
    const std::vector<LinkedLayer> layers = link_layers(*payload, graph, index);
    for (const size_t alive : peak.buffers) {
      report.tensors.push_back(
          describe_buffer(buffers[alive], *payload, layers[buffers[alive].first_layer]));
    }
    std::ranges::stable_sort(report.tensors, std::greater(), &PeakTensor::bytes);
    reports.push_back(std::move(report));
  }
  std::ranges::stable_sort(reports, std::greater(), &WorkspaceReport::bytes);
  return reports;
}

}  // namespace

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
    methods[i].workspaces = workspaces_of(program.methods[i], evidence[i].attribution.graph.get());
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
