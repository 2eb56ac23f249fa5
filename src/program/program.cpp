#include <algorithm>

#include <etlens/core/error.h>
#include <etlens/core/suggestion.h>
#include <etlens/program/program.h>

namespace etlens {
namespace {

// An in-place operator may return what it updated under another id.
bool is_mutated_input(const Method& method, ValueId output) {
  const auto returns_it_in_place = [&](const Instruction& instruction) {
    const auto* call = std::get_if<KernelCall>(&instruction);
    return call != nullptr && !call->args.empty() && call->args.back() == output &&
           static_cast<size_t>(call->op) < method.operators.size() &&
           method.operators[call->op].name.ends_with('_');
  };
  return std::ranges::find(method.inputs, output) != method.inputs.end() ||
         std::ranges::any_of(method.instructions, returns_it_in_place);
}

}  // namespace

OperatorName OperatorName::parse(std::string_view full) {
  const size_t dot = std::min(full.find('.'), full.size());
  return {std::string(full.substr(0, dot)),
          std::string(full.substr(std::min(dot + 1, full.size())))};
}

const TensorSpec* Method::tensor(ValueId id) const {
  return id >= 0 && id < std::ssize(values) ? std::get_if<TensorSpec>(&values[id]) : nullptr;
}

bool Method::has_dynamic_input() const {
  return std::ranges::any_of(inputs, [&](ValueId id) {
    return tensor(id) != nullptr && tensor(id)->dynamism != Dynamism::Static;
  });
}

uint64_t Method::arena_bytes() const {
  uint64_t total = 0;
  for (size_t arena = 1; arena < arena_sizes.size(); ++arena) total += arena_sizes[arena];
  return total;
}

std::span<const ValueId> Method::user_outputs() const {
  const size_t count = output_tree ? output_tree->leaf_count() : outputs.size();
  // The tree leaves out mutated inputs, but also a training program's gradients and parameters.
  size_t first = 0;
  while (first + count < outputs.size() && is_mutated_input(*this, outputs[first])) ++first;
  return std::span(outputs).subspan(first);
}

const Method* Program::find_method(std::string_view name) const {
  const auto found = std::ranges::find(methods, name, &Method::name);
  return found != methods.end() ? &*found : nullptr;
}

const Method& Program::method(std::string_view name) const {
  if (const Method* found = find_method(name)) return *found;
  throw no_such_method(name, names_in(methods), file_name);
}

}  // namespace etlens
