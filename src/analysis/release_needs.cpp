#include <algorithm>

#include <etlens/analysis/release_needs.h>
#include <etlens/delegates/registry.h>
#include <etlens/ir/op.h>
#include <etlens/ops/stock_runtime.h>

namespace etlens {
namespace {

void add_need(ReleaseNeeds& needs, Release release, std::string cause) {
  if (release == kOldestRelease || release < needs.release) return;
  if (release > needs.release) needs = {release};
  if (std::ranges::count(needs.causes, cause) == 0) needs.causes.push_back(std::move(cause));
}

void add_kernel_need(ReleaseNeeds& needs, const Method& method, const KernelCall& call) {
  const std::string name = method.operators[call.op].full();
  const bool is_guard = name == ir::kGuard && std::ranges::any_of(call.args, [&](ValueId id) {
                          return std::holds_alternative<std::string>(method.values[id]);
                        });
  add_need(needs, first_release_with(name), is_guard ? "the guards on its sizes" : name);
}

void add_layer_needs(ReleaseNeeds& needs, const Payload& payload) {
  for (const PayloadLayer& layer : payload.layers) {
    add_need(needs, layer.kind->since,
             format("{}'s {}", payload.delegate_format.facts.name, layer.kind->name));
  }
}

}  // namespace

ReleaseNeeds release_needs(const Program& program) {
  ReleaseNeeds needs;
  for (const Method& method : program.methods) {
    for (size_t i = 0; i < method.instructions.size(); ++i) {
      if (const auto* call = std::get_if<KernelCall>(&method.instructions[i])) {
        add_kernel_need(needs, method, *call);
      } else if (const CallPayload opened = payload_at(method, i); opened.payload) {
        add_layer_needs(needs, *opened.payload);
      }
    }
  }
  return needs;
}

std::string to_string(const ReleaseNeeds& needs) {
  return format("{} or later{}", to_string(needs.release),
                needs.causes.empty() ? "" : ", for " + join(needs.causes, " and "));
}

}  // namespace etlens
