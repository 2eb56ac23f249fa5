#include <etlens/compiler/compilable.h>
#include <etlens/ops/stock_runtime.h>

namespace etlens::compiler {

bool is_compilable(const Operator& op) {
  const bool is_users = OperatorTable::built_in().find(op.name) == nullptr;
  const bool mutates = op.signature.find('!') != std::string_view::npos;
  if (kernel_library_of(op.name) == KernelLibrary::Llm) return true;  // They may update a cache.
  if (is_users && mutates) return Signature(op.signature).has_out_tensors();
  return (is_users || is_in_stock_runtime(op.name)) && !mutates && !op.signature.ends_with("alias");
}

const Operator* operator_for(std::string_view node_op, const OperatorTable& table) {
  const Operator* op = table.resolve(node_op);
  return op != nullptr && is_compilable(*op) ? op : nullptr;
}

}  // namespace etlens::compiler
