// The stock runtime has hardly any kernels for complex tensors, so rules compute on their parts.
// Each rule still gives a complex tensor, which is dead code unless the model returns it.
#pragma once

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {

/// Each part is a tensor or a number. The imaginary part of what is real is None.
struct Parts {
  Term real;
  Term imag;

  Parts conjugate() const { return {real, imag.is_none() ? imag : -imag}; }

  /// With a linear function applied to both.
  template <class Linear>
  Parts each(Linear linear) const {
    return {linear(real), imag.is_none() ? imag : linear(imag)};
  }
};

/// Of a tensor or a number, complex or not.
Parts parts_of(const Term& term);

/// Broadcasts the parts, and brings them to one dtype.
Term complex_tensor(const Site& at, const Parts& parts);

/// For any function that is linear in each of two arguments.
Parts complex_product(
    const Parts& a, const Parts& b,
    const std::function<Term(const Term&, const Term&)>& multiply = std::multiplies<>());

/// Whether a tensor, a number or a dtype among the arguments is complex.
bool has_complex(const List& arguments);

/// Calls an operator that has no rule for complex numbers on the real parts, and on the imaginary
/// parts. The site has an argument for each parameter. Throws unless that gives the right result.
Term call_by_parts(const Site& at, std::string_view op,
                   std::span<const Signature::Parameter> parameters);

}  // namespace etlens::compiler::decompositions
