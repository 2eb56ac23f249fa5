#include <etlens/compiler/decompose/complex/parts.h>
#include <etlens/compiler/decompose/lowering.h>
#include <etlens/core/op_name.h>
#include <etlens/core/text.h>
#include <etlens/graph/argument_text.h>

namespace etlens::compiler::decompositions {
namespace {

bool is_word_of(std::string_view words, std::string_view word) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

std::optional<std::complex<double>> complex_literal(const Term& term) {
  const auto* text = term.argument().get_if<std::string>();
  return text != nullptr ? read_complex(*text) : std::nullopt;
}

Term real_part(const Term& term) {
  if (const auto* dtype = term.argument().get_if<DType>()) return real_dtype(*dtype);
  if (!term.is_list()) return parts_of(term).real;
  List items = term.items();
  for (Term& item : items) item = real_part(item);
  return items;
}

Term imaginary_part(const Term& term) {
  if (term.is_list()) {
    List items = term.items();
    for (Term& item : items) item = imaginary_part(item);
    return items;
  }
  if (term.is_none() || has_complex(List(1, term))) return parts_of(term).imag;
  return term.is_tensor() ? term.op("zeros_like") : Term(0);
}

// The operators whose result is linear in all of the arguments that hold elements.
bool is_linear(std::string_view op) {
  using enum Family;
  return traits_of(op).is(Copy, Reshape, Transpose, Permute, Expand, Slice, Split, Gather,
                          Choice) ||
         is_word_of(
             "_pad_circular add as_strided as_strided_copy cat concat concatenate "
             "constant_pad_nd copy cumsum diag diag_embed diff empty empty_like "
             "fft_fftshift fft_ifftshift fill flip full full_like hstack index_add "
             "index_copy index_put masked_fill mean neg negative new_empty new_full "
             "new_zeros pad reflection_pad1d reflection_pad2d repeat repeat_interleave roll "
             "rsub scalar_tensor scatter scatter_add select_scatter slice_scatter stack sub "
             "subtract sum trace tril triu unfold unfold_copy vstack zeros zeros_like",
             OpName(op).base);
}

// Those that read no elements, and make only real ones.
bool ignores_imaginary_parts(std::string_view op) {
  return is_word_of("arange eye new_ones ones ones_like sym_numel sym_size", OpName(op).base);
}

}  // namespace

Parts parts_of(const Term& term) {
  if (const auto literal = complex_literal(term)) return {literal->real(), literal->imag()};
  if (!term.is_tensor() || !is_complex(term.dtype())) return {term, {}};
  Lowering& lowering = *term.lowering();
  if (const auto known = lowering.complex_parts.find(id_of(term));
      known != lowering.complex_parts.end()) {
    return {known->second.first, known->second.second};
  }
  const Term pairs = lowering.emit("aten.view_as_real_copy.default", List(1, term));
  return {pairs.op("select.int", {term.rank(), 0}), pairs.op("select.int", {term.rank(), 1})};
}

// The stock runtime has no view_as_complex. But the second frequency of the signal [a, 0, 0, b] is
// a + bi, and its transform only moves those numbers.
Term complex_tensor(const Site& at, const Parts& parts) {
  const DType dtype =
      promote(floating_dtype(common_dtype({parts.real, parts.imag})), DType::Float32);
  const List given = {as_tensor(at, parts.real, dtype),
                      as_tensor(at, or_else(parts.imag, 0), dtype)};
  const List both = at.call("broadcast_tensors", {Term(given)}).items();
  const int64_t rank = both[0].rank();
  const Term zeros = both[0].op("zeros_like");
  const Term signal = at.call("stack", {List{both[0], zeros, zeros, both[1]}, rank});
  const Term spectrum = at.emit("_fft_r2c", {signal, List{rank}, 0, true});
  Term result = at.emit("select_copy.int", {spectrum, rank, 1});
  result.lowering()->complex_parts[id_of(result)] = {both[0], both[1]};
  return result;
}

Parts complex_product(const Parts& a, const Parts& b,
                      const std::function<Term(const Term&, const Term&)>& multiply) {
  if (a.imag.is_none()) return b.each([&](const Term& part) { return multiply(a.real, part); });
  if (b.imag.is_none()) return a.each([&](const Term& part) { return multiply(part, b.real); });
  const Parts by_real = complex_product(a, {b.real, {}}, multiply);
  const Parts by_imag = complex_product(a, {b.imag, {}}, multiply);
  return {by_real.real - by_imag.imag, by_real.imag + by_imag.real};
}

bool has_complex(const List& arguments) {
  return std::ranges::any_of(arguments, [](const Term& term) {
    if (term.is_list()) return has_complex(term.items());
    if (const auto* dtype = term.argument().get_if<DType>()) return is_complex(*dtype);
    return term.is_tensor() ? is_complex(term.dtype()) : complex_literal(term).has_value();
  });
}

Term call_by_parts(const Site& at, std::string_view op,
                   std::span<const Signature::Parameter> parameters) {
  require(is_linear(op) || ignores_imaginary_parts(op),
          "it cannot take complex numbers; compute on their real and imag");
  List reals;
  List imags;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool holds_elements =
        is_word_of("self input other src source tensors value values fill_value s prepend append",
                   parameters[i].name);
    require(holds_elements || parameters[i].name == "dtype" || !has_complex(List(1, at[i])),
            "its {} cannot be complex; multiply by it first", parameters[i].name);
    reals.push_back(real_part(at[i]));
    imags.push_back(holds_elements ? imaginary_part(at[i]) : reals.back());
  }
  Term real = at.call(op, reals);
  if (ignores_imaginary_parts(op)) return real;
  const Term imag = at.call(op, imags);
  if (!real.is_list()) return complex_tensor(at, {real, imag});
  List results = real.items();
  const List others = imag.items();
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = complex_tensor(at, {results[i], others[i]});
  return results;
}

}  // namespace etlens::compiler::decompositions
