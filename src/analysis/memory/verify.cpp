#include <map>

#include <etlens/analysis/memory/verify.h>
#include <etlens/analysis/size/stored_data.h>
#include <etlens/core/optional.h>
#include <etlens/core/progress.h>
#include <etlens/delegates/registry.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/ops/stock_runtime.h>
#include <etlens/program/binding.h>
#include <etlens/program/shared_state.h>
#include <etlens/runtime/evaluate_instruction.h>

namespace etlens {
namespace {

std::optional<StockFault> stock_fault_of(const Method& method, const Operator& op,
                                         const BoundCall& call) {
  const auto without_data = [&](ValueId id) -> Value {
    const TensorSpec* spec = method.tensor(id);
    if (spec == nullptr) return literal_of(method.values[id]);
    return Tensor{spec->dtype, spec->sizes, spec->strides()};
  };
  std::vector<Operand> operands;
  operands.reserve(call.arguments.size());
  for (const ValueId id : call.arguments) operands.push_back(operand_of(method, id, without_data));
  std::vector<Tensor> results;
  for (const ValueId id : call.results) {
    if (method.tensor(id) != nullptr) results.push_back(std::get<Tensor>(without_data(id)));
  }
  return stock_fault(op, operands, results);
}

// The method must be well formed.
class MethodVerifier {
 public:
  MethodVerifier(const Method& method, const SharedState& shared, Verification& result)
      : method_(method), shared_(shared), result_(result) {}

  void run(const MethodEvidence& evidence) {
    check_alignment();
    check_operators();
    check_blobs();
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
    std::set<int32_t> seen;
    for (int32_t index = 0; index < std::ssize(method_.instructions); ++index) {
      const Instruction& instruction = method_.instructions[index];
      if (const auto* call = std::get_if<KernelCall>(&instruction)) {
        const std::string name = method_.operators[call->op].full();
        if (seen.insert(call->op).second) check_library(index, name);
        check_call(index, name, *call);
      } else if (const auto* delegated = std::get_if<DelegateCall>(&instruction)) {
        const DelegateFormat& backend = format_of(method_.delegates[delegated->delegate].backend);
        if (const std::optional<CallFault> fault = backend.fault_of(method_, *delegated)) {
          result_.problems.push_back(
              finding(std::string(fault->kind), index,
                      format("instruction {}: {}. {}", index, fault->cause, fault->remedy)));
        }
      }
    }
    for (const auto& [subject, alike] : stock_faults_) {
      if (alike.others == 0) continue;
      result_.warnings[alike.warning].problem.message +=
          format(". That holds for {} too", counted(alike.others, "later call"));
    }
  }

  void check_library(int32_t index, const std::string& name) {
    if (const std::optional<KernelLibrary> library = kernel_library_of(name)) {
      result_.kernel_libraries.insert(*library);
      return;
    }
    result_.warnings.push_back(finding(
        "missing_operator", index,
        format("ExecuTorch's stock runtime has no {}: link a kernel for it into your app", name)));
  }

  void check_call(int32_t index, const std::string& name, const KernelCall& call) {
    const Operator* op = OperatorTable::built_in().find(name);
    if (op == nullptr) return;
    std::optional<StockFault> fault;
    try {
      fault = stock_fault_of(method_, *op, bind_call(method_, call, Signature(op->signature)));
    } catch (const Error& error) {
      result_.problems.push_back(finding(
          "arguments", index, format("instruction {}, {}: {}", index, name, error.cause())));
    }
    if (!fault) return;
    const auto [entry, is_new] =
        stock_faults_.try_emplace({call.op, fault->cause}, AlikeFaults{result_.warnings.size()});
    if (!is_new) {
      ++entry->second.others;
      return;
    }
    const bool is_rejected = fault->kind == StockFault::Kind::Rejected;
    result_.warnings.push_back(
        finding(is_rejected ? "stock_rejects" : "stock_miscomputes", index,
                format("ExecuTorch's stock runtime {} instruction {}, {}: {}",
                       is_rejected ? "rejects" : "may miscompute", index, name, fault->cause)));
  }

  // A warning, as the blob may only be newer than our reader.
  void check_blobs() {
    for (size_t i = 0; i < method_.delegates.size(); ++i) {
      try {
        format_of(method_.delegates[i].backend).read(method_.delegates[i]);
      } catch (const Error& error) {
        result_.warnings.push_back(
            finding("blob", {}, format("delegate {} is not checked: {}", i, error.cause())));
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
      const bool is_shared = shared_.find(method_, id) != nullptr;
      if (is_shared && tensor.has_contents()) {
        result_.warnings.push_back(
            finding("shared_state_reset", {},
                    format("{} is shared with other methods but has an initial value, to which "
                           "loading this method resets it. Load every method before the first call",
                           named(id))));
      }
      if (is_shared || tensor.has_contents() || tensor.nbytes() == 0 || is_llm_cache(id)) continue;
      result_.warnings.push_back(finding(
          "uninitialized_state", {},
          format("{} is state with no initial value, so it starts as whatever the arena holds. To "
                 "store one, export with InitializedMutableBufferPass",
                 named(id))));
    }
  }

  // Its rows are written before they count.
  bool is_llm_cache(ValueId id) const {
    return std::ranges::any_of(method_.instructions, [&](const Instruction& instruction) {
      const auto* call = std::get_if<KernelCall>(&instruction);
      return call != nullptr && std::ranges::count(call->args, id) > 0 &&
             kernel_library_of(method_.operators[call->op].full()) == KernelLibrary::Llm;
    });
  }

  // Calls of one operator with one fault share a warning.
  struct AlikeFaults {
    size_t warning = 0;
    size_t others = 0;
  };

  const Method& method_;
  const SharedState& shared_;
  Verification& result_;
  std::map<std::pair<int32_t, std::string>, AlikeFaults> stock_faults_;
};

// `evidence_of` is asked only about methods that are well formed.
Verification verify_methods(const Program& program, std::string_view method,
                            const auto& evidence_of) {
  if (!method.empty()) program.method(method);
  std::vector<std::vector<Problem>> damage;
  damage.reserve(program.methods.size());
  for (const Method& each : program.methods) damage.push_back(structural_problems(each));
  const bool is_whole =
      std::ranges::all_of(damage, [](const auto& problems) { return problems.empty(); });
  const SharedState shared = is_whole ? shared_state_of(program) : SharedState();

  Verification result;
  for (size_t i = 0; i < program.methods.size(); ++i) {
    const Method& each = program.methods[i];
    if (!method.empty() && each.name != method) continue;
    const Phase phase("verifying " + each.name);
    ++result.methods;
    result.instructions += each.instructions.size();
    for (const Problem& problem : damage[i]) result.problems.push_back({problem});
    if (damage[i].empty()) MethodVerifier(each, shared, result).run(evidence_of(each));
  }
  // The optimized library has the portable kernels too, and linking both registers them twice.
  std::set<KernelLibrary>& libraries = result.kernel_libraries;
  if (libraries.contains(KernelLibrary::Optimized)) libraries.erase(KernelLibrary::Portable);
  libraries.erase(KernelLibrary::Core);
  return result;
}

// Without any .ptd, only the program was asked about.
void verify_weights(const Program& program, const std::vector<NamedData>& weights,
                    Verification& result) {
  if (weights.empty()) return;
  const size_t missing = stored_data_of(&program, weights, nullptr).missing_tensors;
  if (missing == 0) return;
  result.problems.push_back(
      {{.kind = "missing_weights",
        .message = format("it needs {} that the given .ptd files lack. Give all those that were "
                          "exported with it",
                          counted(missing, "tensor"))}});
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

void verify_loading(const File& pte, Verification& result) {
  if (has_inline_constants(pte.bytes)) {
    result.problems.push_back(
        {{.kind = "inline_constants",
          .message = "ExecuTorch 1.6 will not load it: its constants are inline, in the deprecated "
                     "constant_buffer, and not in a segment. Export it again"}});
  }
  if (has_too_many_tables(pte.bytes)) {
    result.warnings.push_back(
        {{.kind = "too_many_tables",
          .message =
              format("it has more than {} FlatBuffers tables, so ExecuTorch will not load it where "
                     "it verifies programs, as it does in Python. Export fewer operators, with "
                     "loops that are not unrolled",
                     with_commas(kMostStockTables))}});
  }
}

Verification verify(const InputFiles& files, std::string_view method) {
  const File pte = files.program_file();
  const std::optional<Record> record = files.record();
  const Program program = read_pte(pte);
  const std::vector<NamedData> weights = files.weights(&program);
  Verification result = verify(program, pointer_to(record), method);
  // Only a well-formed program can be searched for its weights.
  if (result.problems.empty() && method.empty()) verify_weights(program, weights, result);
  verify_loading(pte, result);
  return result;
}

}  // namespace etlens
