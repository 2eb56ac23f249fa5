// What elementwise operators share. Their first few arguments are the terms of a formula: tensors
// or scalars, which are broadcast to one shape and converted to one dtype, the working one.
#pragma once

#include <utility>

#include <etlens/ops/math/numbers.h>
#include <etlens/ops/operator_table.h>

namespace etlens {

/// The dtypes for which a formula is defined.
enum class Domain {
  All,
  Numbers,  ///< All but bool.
  Bits,     ///< Integers and bool.
  Floats,
  ToFloat,  ///< All, by converting integers and bool to f32.
};

void add_term(Promotion& promotion, const Call& call, size_t index);

/// The dtype in which the first `terms` arguments meet. Throws if it lies outside `domain`.
DType working_dtype(const Call& call, size_t terms, Domain domain);

/// Gives the result the shape to which the first `terms` arguments broadcast.
void shape_broadcast_result(const Call& call, size_t terms, DType dtype);

template <size_t kTerms, Domain kDomain>
void elementwise_shape(const Call& call) {
  shape_broadcast_result(call, kTerms, working_dtype(call, kTerms, kDomain));
}

template <size_t kTerms>
void predicate_shape(const Call& call) {
  working_dtype(call, kTerms, Domain::All);
  shape_broadcast_result(call, kTerms, DType::Bool);
}

/// Steps through the result's elements, and the terms' with them. A term that is None reads as 0.
/// The stepping is not a template, so that a formula adds only a few instructions to the program.
class TermCursor {
 public:
  TermCursor(const Call& call, size_t terms, DType dtype);
  TermCursor(const TermCursor&) = delete;
  TermCursor& operator=(const TermCursor&) = delete;

  bool is_done() const { return remaining_ == 0; }
  double term(size_t index, double) const;
  int64_t term(size_t index, int64_t) const;

  /// Each stores the result's element, and moves on to the next.
  void put(double value);
  void put(int64_t value);
  void put(bool value) { put_exactly(value ? 1 : 0); }
  void put_exactly(int64_t value);  // Not rounded to the working dtype.

 private:
  struct Stream {
    Tensor view;
    int64_t offset = 0;
    alignas(8) std::array<std::byte, 8> scalar_storage{};
  };

  template <class T>
  void put_number(T value);
  void advance();
  Stream& result() { return streams_[terms_]; }

  size_t terms_;
  DType dtype_;
  int64_t remaining_;
  Dims index_;
  std::array<Stream, 4> streams_;  // Up to three terms, and then the result.
};

/// Computes in T, which must suit `dtype`.
template <class T, size_t kTerms, class Formula>
void map_terms_as(const Call& call, DType dtype, Formula formula) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    for (TermCursor cursor(call, kTerms, dtype); !cursor.is_done();) {
      cursor.put(formula(cursor.term(kIndex, T())...));
    }
  }
  (std::make_index_sequence<kTerms>());
}

template <size_t kTerms, class Formula>
void map_terms(const Call& call, DType dtype, Formula formula) {
  with_number_type(dtype, [&]<class T>(T) { map_terms_as<T, kTerms>(call, dtype, formula); });
}

/// The kernel for a formula that needs nothing but its terms.
template <size_t kTerms, Domain kDomain, class Formula>
void elementwise_kernel(const Call& call) {
  const DType dtype = working_dtype(call, kTerms, kDomain);
  if constexpr (kDomain == Domain::Bits) {
    map_terms_as<int64_t, kTerms>(call, dtype, Formula());
  } else if constexpr (kDomain == Domain::Floats || kDomain == Domain::ToFloat) {
    map_terms_as<double, kTerms>(call, dtype, Formula());
  } else {
    map_terms<kTerms>(call, dtype, Formula());
  }
}

inline constexpr std::string_view kOneTensor = "Tensor self -> Tensor";
inline constexpr std::string_view kTwoTensors = "Tensor self, Tensor other -> Tensor";
inline constexpr std::string_view kTensorAndScalar = "Tensor self, Scalar other -> Tensor";

/// Adds "aten::NAME.Tensor_out" and "aten::NAME.Scalar_out", or another overload for the scalar.
void add_tensor_and_scalar_forms(OperatorTable::Group group, std::string_view name, ShapeRule shape,
                                 Kernel kernel, std::string_view scalar_overload = "Scalar");

}  // namespace etlens
