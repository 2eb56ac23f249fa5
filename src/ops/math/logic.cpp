// Comparisons, and the logical and bitwise operators of two terms.
#include <functional>

#include <etlens/ops/families.h>
#include <etlens/ops/math/elementwise.h>

namespace etlens {
namespace {

template <class Test>
void add_comparison(OperatorTable::Group group, std::string_view name, Test) {
  add_tensor_and_scalar_forms(group, name, predicate_shape<2>,
                              elementwise_kernel<2, Domain::All, Test>);
}

template <class Test>
void add_logical(OperatorTable& table, std::string_view name, Test) {
  using namespace traits;
  table.group(kPredicate)
      .add({format("aten::{}.out", name), "default", kTwoTensors, predicate_shape<2>,
            elementwise_kernel<2, Domain::All, Test>});
}

template <class Formula>
void add_bitwise(OperatorTable& table, std::string_view name, Formula) {
  using namespace traits;
  add_tensor_and_scalar_forms(table.group(kExactArithmetic), name,
                              elementwise_shape<2, Domain::Bits>,
                              elementwise_kernel<2, Domain::Bits, Formula>);
}

template <class Formula>
void add_shift(OperatorTable& table, std::string_view name, Formula) {
  using namespace traits;
  const ShapeRule shape = elementwise_shape<2, Domain::Bits>;
  const Kernel kernel = elementwise_kernel<2, Domain::Bits, Formula>;
  table.group(kExactArithmetic)
      .add({
          {format("aten::{}.Tensor_out", name), "Tensor", kTwoTensors, shape, kernel},
          {format("aten::{}.Tensor_Scalar_out", name), "Tensor_Scalar", kTensorAndScalar, shape,
           kernel},
      });
}

// A negative count, like one that is too large, shifts every bit out.
bool shifts_all_out(int64_t count) { return count < 0 || count >= 64; }

}  // namespace

void add_logic_operators(OperatorTable& table) {
  using namespace traits;
  add_comparison(table.group(kEquality), "eq", std::equal_to<>());
  add_comparison(table.group(kEquality), "ne", std::not_equal_to<>());
  add_comparison(table.group(kInequality), "lt", std::less<>());
  add_comparison(table.group(kInequality), "le", std::less_equal<>());
  add_comparison(table.group(kInequality), "gt", std::greater<>());
  add_comparison(table.group(kInequality), "ge", std::greater_equal<>());
  add_logical(table, "logical_and", [](auto a, auto b) { return a != 0 && b != 0; });
  add_logical(table, "logical_or", [](auto a, auto b) { return a != 0 || b != 0; });
  add_logical(table, "logical_xor", [](auto a, auto b) { return (a != 0) != (b != 0); });
  add_bitwise(table, "bitwise_and", std::bit_and<>());
  add_bitwise(table, "bitwise_or", std::bit_or<>());
  add_bitwise(table, "bitwise_xor", std::bit_xor<>());
  add_shift(table, "bitwise_left_shift",
            [](int64_t bits, int64_t count) { return shifts_all_out(count) ? 0 : bits << count; });
  add_shift(table, "bitwise_right_shift", [](int64_t bits, int64_t count) {
    return bits >> (shifts_all_out(count) ? 63 : count);
  });
}

}  // namespace etlens
