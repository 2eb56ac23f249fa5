#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>
#include <etlens/passes/exactness.h>
#include <etlens/passes/spelled_activations.h>

namespace etlens::xnnpack {
namespace {

bool has_tanh_gelu(Release oldest) { return facts_of(Kind::ApproximateGelu).since <= oldest; }

const Spellings& all_spellings() {
  static const Spellings kSpellings = [] {
    Spellings spellings;
    add_arithmetic_spellings(spellings);
    add_masking_spellings(spellings);
    add_movement_spellings(spellings);
    return spellings;
  }();
  return kSpellings;
}

}  // namespace

std::optional<InputDimension> input_dimension(const ir::Function& function,
                                              const SizeExpression& size) {
  for (const ir::Argument& input : function.inputs) {
    const ir::Type* type = function.tensor_type(input);
    for (size_t dim = 0; type != nullptr && dim < type->rank(); ++dim) {
      if (type->sizes[dim] == size) return InputDimension{*input.get_if<ir::Id>(), dim};
    }
  }
  return std::nullopt;
}

Term size_from_inputs(const CallSite& at, const SizeExpression& size) {
  const auto read = [&](const SizeExpression& wanted) {
    const std::optional<InputDimension> found = input_dimension(at.function, wanted);
    return found ? at.term(found->input).size(static_cast<int64_t>(found->dim)) : Term();
  };
  if (Term whole = read(size); !whole.is_none()) return whole;
  const auto atom_from_inputs = [&](const SizeExpression::Atom& atom) -> Term {
    if (atom.function == SizeExpression::Function::FloorDivide) {
      const Term dividend = size_from_inputs(at, atom.arguments[0]);
      const Term divisor = size_from_inputs(at, atom.arguments[1]);
      return dividend.is_none() || divisor.is_none() ? Term() : floor_divide(dividend, divisor);
    }
    const bool is_symbol = atom.function == SizeExpression::Function::Symbol;
    return is_symbol ? read(SizeExpression::symbol(atom.text, atom.range)) : Term();
  };
  Term sum = size.constant_term();
  for (const SizeExpression::Monomial& monomial : size.monomials()) {
    Term product = monomial.coefficient;
    for (const auto& factor : monomial.factors) {
      const Term value = atom_from_inputs(*factor);
      if (value.is_none()) return {};
      product = product * value;
    }
    sum = sum + product;
  }
  return sum;
}

Term in_float32(const CallSite& at) {
  Term::List arguments = at.arguments();
  for (Term& argument : arguments) {
    if (argument.is_tensor() && argument.dtype() == DType::Float16)
      argument = argument.to(DType::Float32);
  }
  return at.call(at.op.op->graph_name(), arguments);
}

void fuse_activations(ir::Function& function, Release oldest) {
  std::unordered_map<const ir::Op*, std::pair<ir::Id, Activation>> found;  // By the last step.
  for (const ir::Id id : function.ids()) {
    if (const auto spelled = ir::find_spelled_activation(function, id)) {
      found[spelled->last] = {id, spelled->activation};
    }
  }
  // An activation may read another, whose result is replaced by then.
  std::unordered_map<ir::Id, ir::Id> replaced;
  compiler::rewrite_calls(function, kept_operators(), [&](const CallSite& at) -> Term {
    const auto entry = found.find(&at.op);
    if (entry == found.end() || entry->second.second == Activation::Silu) return {};
    const auto [source, activation] = entry->second;
    const Term x = at.term(replaced.contains(source) ? replaced[source] : source);
    Term result = activation == Activation::Hardswish ? x.op("hardswish")
                  : activation == Activation::Gelu    ? x.op("gelu")
                  : has_tanh_gelu(oldest)             ? x.op("gelu", {"tanh"})
                                                      : spelled_tanh_gelu(x);
    replaced[at.op.result()] = id_of(result);
    return result;
  });
}

void legalize(ir::Function& function, Release oldest) {
  const std::unordered_set<const ir::Op*> exact = calls_that_must_be_exact(function);
  compiler::rewrite_calls(function, kept_operators(), [&](const CallSite& at) -> Term {
    // Reading the size of a value inside a call would end the call.
    if (at.op.is("aten::sym_size.int") && !ir::is_source_of_its_sizes(function, id_of(at[0]))) {
      return size_from_inputs(at, at.result_type().number.value());
    }
    const ir::Type& type = at.result_type();
    if (!type.is_tensor() || !is_node_float(type.dtype) || exact.contains(&at.op)) {
      return {};
    }
    if (at.op.is("aten::gelu.out") && at[1].text() == "tanh" && !has_tanh_gelu(oldest)) {
      return spelled_tanh_gelu(at[0]);
    }
    for (auto [entry, end] = all_spellings().equal_range(at.op.op->name); entry != end; ++entry) {
      if (Term result = entry->second(at); !result.is_none()) return result;
    }
    return {};
  });
}

}  // namespace etlens::xnnpack
