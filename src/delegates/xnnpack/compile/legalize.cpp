#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>
#include <etlens/passes/exactness.h>
#include <etlens/passes/spelled_activations.h>

namespace etlens::xnnpack {
namespace {

bool has_tanh_gelu(Release oldest) { return facts_of(Kind::ApproximateGelu).since <= oldest; }

// None if it takes more than products, sums and quotients of the inputs' sizes.
Term size_from_inputs(const CallSite& at, const SizeExpression& size) {
  const auto atom_from_inputs = [&](const SizeExpression::Atom& atom) -> Term {
    if (atom.function == SizeExpression::Function::FloorDivide) {
      const Term dividend = size_from_inputs(at, atom.arguments[0]);
      const Term divisor = size_from_inputs(at, atom.arguments[1]);
      return dividend.is_none() || divisor.is_none() ? Term() : floor_divide(dividend, divisor);
    }
    for (const ir::Argument& input : at.function.inputs) {
      const ir::Type* type = at.function.tensor_type(input);
      for (size_t dim = 0; type != nullptr && dim < type->rank(); ++dim) {
        const SizeExpression::Atom* own = type->sizes[dim].atom();
        if (own != nullptr && own->text == atom.text) return at.term(input).size(dim);
      }
    }
    return {};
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
