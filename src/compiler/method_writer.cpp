#include <etlens/compiler/method_writer.h>

namespace etlens::compiler {

ValueId MethodWriter::add(ValueSpec value) {
  method.values.push_back(std::move(value));
  return static_cast<ValueId>(method.values.size()) - 1;
}

ValueId MethodWriter::literal(const Value& value) {
  const auto [entry, is_new] = literals_.try_emplace({value.index(), describe(value)});
  if (!is_new) return entry->second;
  return entry->second = std::visit(
             [&]<class T>(const T& content) -> ValueId {
               if constexpr (std::is_constructible_v<ValueSpec, T>) return add(content);
               fail("a tensor is no literal");
             },
             value);
}

ValueId MethodWriter::add_variable(const ir::Type& type, bool is_planned) {
  if (!type.is_tensor()) {
    if (type.dtype == DType::Int64) return add(type.largest_integer().value_or(0));
    return type.dtype == DType::Bool ? add(false) : add(0.0);
  }
  constexpr uint64_t kAlignment = 16;
  constexpr uint32_t kArena = 1;  // The format reserves arena 0.
  TensorSpec tensor{type.dtype, type.bounds, identity_order(type.rank()),
                    type.is_static() ? Dynamism::Static : Dynamism::Bounded};
  for (const int64_t size : tensor.sizes) {
    require(size <= INT32_MAX, "a program cannot hold a tensor of {}",
            type_string(type.dtype, type.bounds));
  }
  if (is_planned) {
    tensor.placement = Placement{kArena, method.arena_sizes[kArena]};
    method.arena_sizes[kArena] =
        checked_add(method.arena_sizes[kArena], align_up(tensor.nbytes() + 1, kAlignment));
  }
  return add(std::move(tensor));
}

void MethodWriter::call(std::string_view op, std::vector<ValueId> args,
                        std::optional<ValueId> returned) {
  if (returned) args.push_back(*returned);
  call(OperatorName::parse(op), std::move(args));
}

void MethodWriter::call(OperatorName op, std::vector<ValueId> args) {
  const auto [entry, is_new] =
      operators_.try_emplace(op.full(), static_cast<int32_t>(method.operators.size()));
  if (is_new) method.operators.push_back(std::move(op));
  if (handle_ != 0) debug_map.instructions[here()] = {{handle_}};
  method.instructions.emplace_back(KernelCall{entry->second, std::move(args)});
}

void MethodWriter::call(Delegate delegate, std::vector<ValueId> inputs,
                        const std::vector<ValueId>& outputs, DebugHandles handles) {
  debug_map.instructions[here()] = {std::move(handles), /*is_list=*/true};
  debug_map.delegates[here()] = {delegate.backend};
  debug_map.delegate_output_counts[here()] = std::ssize(outputs);
  inputs.insert(inputs.end(), outputs.begin(), outputs.end());
  method.instructions.emplace_back(
      DelegateCall{static_cast<int32_t>(method.delegates.size()), std::move(inputs)});
  method.delegates.push_back(std::move(delegate));
}

// A move of a tensor would make an alias, and a later turn of a loop would then overwrite it.
void MethodWriter::assign(ValueId to, ValueId from) {
  if (to == from) return;
  if (method.tensor(to) != nullptr) return call("aten::alias_copy.out", {from, to}, to);
  method.instructions.emplace_back(MoveCall{from, to});
}

int32_t MethodWriter::jump_unless(std::optional<ValueId> condition, int32_t destination) {
  method.instructions.emplace_back(
      JumpFalseCall{condition ? *condition : literal(false), destination});
  return here() - 1;
}

void MethodWriter::land(int32_t jump) {
  std::get<JumpFalseCall>(method.instructions[jump]).destination = here();
}

}  // namespace etlens::compiler
