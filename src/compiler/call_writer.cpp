#include <etlens/compiler/call_writer.h>
#include <etlens/program/accesses.h>

namespace etlens::compiler {

ValueId CallWriter::id_of(const ir::Argument& argument, std::string_view type) {
  if (const ir::Id* id = argument.get_if<ir::Id>()) {
    ValueId& known = ids_[static_cast<size_t>(*id)];
    return known >= 0 ? known : known = add_value_(*id);
  }
  const auto* items = argument.get_if<ir::Argument::List>();
  if (items == nullptr) return out_.literal(ir::to_value(argument, nullptr));
  if (ir::lists_reals(type)) {
    return out_.add(std::get<std::vector<double>>(ir::to_operand(argument, type, nullptr)));
  }
  if (!type.starts_with("Tensor")) return out_.add(IntList{ids_of(*items)});
  return out_.add(TensorList{ids_of(*items), /*is_optional=*/type.starts_with("Tensor?")});
}

void CallWriter::write(const ir::Op& call) {
  const Signature signature(call.op->signature);
  std::vector<ValueId> args;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    args.push_back(id_of(call.arguments[i], signature.parameters[i].type));
  }
  const std::vector<ValueId> results = ids_of(call.results);
  const bool is_list = call.op->gives_list();
  const ValueId returned =
      is_list || results.size() > 1 ? out_.add(TensorList{results}) : results.at(0);
  if (is_list) {
    args.push_back(returned);
  } else {
    args.insert(args.end(), results.begin(), results.end());
  }
  if (signature.has_out_tensors()) args.push_back(returned);
  out_.call(call.is_view ? OperatorName{call.op->name, std::string(kViewOverload)}
                         : OperatorName::parse(call.op->name),
            std::move(args));
}

}  // namespace etlens::compiler
