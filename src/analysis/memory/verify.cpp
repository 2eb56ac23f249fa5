#include <set>

#include <etlens/analysis/memory/verify.h>
#include <etlens/core/progress.h>
#include <etlens/formats/xnnpack/xnnpack_reader.h>
#include <etlens/ops/stock_runtime.h>
#include <etlens/runtime/binding.h>

namespace etlens {
namespace {

class MethodVerifier {
 public:
  MethodVerifier(const Method& method, Verification& result) : method_(method), result_(result) {}

  void run(const auto& evidence_of) {
    const std::vector<Problem> damage = structural_problems(method_);
    for (const Problem& problem : damage) result_.problems.push_back({problem});
    if (!damage.empty()) return;  // Nothing further can be followed.

    check_alignment();
    check_operators();
    check_blobs();
    const MethodEvidence& evidence = evidence_of(method_);
    for (const Problem& problem : evidence.wrong_operands) result_.problems.push_back({problem});
    check_memory(evidence, memory_use_of(method_, evidence.hints));
  }

 private:
  Finding finding(std::string kind, std::optional<int32_t> instruction, std::string message) const {
    return {{std::move(kind), method_.name, instruction, std::move(message)}};
  }

  void check_alignment() {
    for (ValueId id = 0; id < std::ssize(method_.values); ++id) {
      const TensorSpec* tensor = method_.tensor(id);
      if (tensor == nullptr || !tensor->placement) continue;
      if (tensor->placement->offset % size_of(tensor->dtype) == 0) continue;
      result_.problems.push_back(
          finding("alignment", {},
                  format("value {} is {}, but lies at offset {}", id, name_of(tensor->dtype),
                         tensor->placement->offset)));
    }
  }

  void check_operators() {
    std::set<int32_t> reported;
    for (int32_t index = 0; index < std::ssize(method_.instructions); ++index) {
      const auto* call = std::get_if<KernelCall>(&method_.instructions[index]);
      if (call == nullptr) continue;
      const std::string name = method_.operators[call->op].full();
      if (!is_in_stock_runtime(name) && reported.insert(call->op).second) {
        result_.warnings.push_back(finding(
            "missing_operator", index,
            format("ExecuTorch's stock runtime has no {}: link a kernel for it into your app",
                   name)));
      }
      const Operator* op = OperatorTable::built_in().find(name);
      try {
        if (op != nullptr) bind_call(method_, *call, Signature(op->signature));
      } catch (const Error& error) {
        result_.problems.push_back(finding(
            "arguments", index, format("instruction {}, {}: {}", index, name, error.cause())));
      }
    }
  }

  // A warning, as the blob may only be newer than our reader.
  void check_blobs() {
    for (size_t i = 0; i < method_.delegates.size(); ++i) {
      try {
        if (method_.delegates[i].backend == kXnnpackBackend)
          read_xnnpack(method_.delegates[i].blob);
      } catch (const Error& error) {
        result_.warnings.push_back(
            finding("blob", {}, format("delegate {}: {}", i, error.cause())));
      }
    }
  }

  void check_memory(const MethodEvidence& evidence, const MemoryUse& use) {
    const auto named = [&](ValueId id) {
      return describe_value(method_, evidence, use.accesses, id);
    };
    for (const Collision& collision : use.collisions) {
      const auto instruction =
          collision.instruction >= 0 ? std::optional(collision.instruction) : std::nullopt;
      result_.problems.push_back(finding("overlap", instruction, describe(collision, named)));
      result_.problems.back().collision = collision;
    }
    for (const ValueId view : use.misplaced_views) {
      result_.problems.push_back(
          finding("view", {},
                  format("value {} is a view of {}, but does not lie on its bytes", view,
                         named(use.accesses.base[view]))));
    }
    for (const ValueId id : use.accesses.state) {
      const TensorSpec& tensor = *method_.tensor(id);
      if (tensor.has_contents() || tensor.nbytes() == 0) continue;
      result_.warnings.push_back(finding(
          "uninitialized_state", {},
          format("{} is state with no initial value, so it starts as whatever the arena holds. To "
                 "store one, export with InitializedMutableBufferPass",
                 named(id))));
    }
  }

  const Method& method_;
  Verification& result_;
};

// `evidence_of` is asked only about methods that are well formed.
Verification verify_methods(const Program& program, std::string_view method,
                            const auto& evidence_of) {
  if (!method.empty()) program.method(method);
  Verification result;
  for (const Method& each : program.methods) {
    if (!method.empty() && each.name != method) continue;
    const Phase phase("verifying " + each.name);
    ++result.methods;
    result.instructions += each.instructions.size();
    MethodVerifier(each, result).run(evidence_of);
  }
  return result;
}

}  // namespace

Verification verify(const Program& program, const Record* record, std::string_view method) {
  return verify_methods(program, method,
                        [&](const Method& each) { return gather_evidence(program, each, record); });
}

Verification verify(const Program& program, std::span<const MethodEvidence> evidence,
                    std::string_view method) {
  return verify_methods(program, method, [&](const Method& each) -> const MethodEvidence& {
    return evidence[&each - program.methods.data()];
  });
}

void require_sound_compilation(const Program& program) {
  const std::vector<Finding> problems = verify(program, nullptr).problems;
  if (problems.empty()) return;
  throw Error("the compiled program is faulty: " + problems[0].problem.message,
              "This is a fault of etlens; try without optimizations (-O0), and please report it");
}

}  // namespace etlens
