#include "ops/cases.h"

namespace etlens {
namespace {

constexpr int64_t operator""_i(unsigned long long number) { return static_cast<int64_t>(number); }

Value prim(std::string_view name, const std::vector<Operand>& operands) {
  return evaluate(OperatorTable::built_in().at(format("executorch_prim::{}", name)), operands)[0];
}

struct PrimCall {
  std::string_view name;
  std::vector<Operand> operands;
  Value expected;
};

TEST(PrimOps, ComputeWithScalars) {
  const std::vector<PrimCall> calls = {
      {"add.Scalar", {2_i, 3_i}, 5_i},
      {"add.Scalar", {2_i, 0.5}, 2.5},
      {"add.Scalar", {INT64_MAX, 1_i}, INT64_MIN},
      {"sub.Scalar", {2_i, 3_i}, -1_i},
      {"mul.Scalar", {1.5, 4_i}, 6.0},
      {"floordiv.Scalar", {-7_i, 2_i}, -4_i},
      {"floordiv.Scalar", {-7.0, 2_i}, -4.0},
      {"floordiv.int", {7_i, 2_i}, 3_i},
      {"mod.Scalar", {7_i, 4_i}, 3_i},
      {"mod.int", {-7_i, 4_i}, -3_i},
      {"truediv.Scalar", {7_i, 2_i}, 3.5},
      {"eq.Scalar", {2_i, 2.0}, true},
      {"gt.Scalar", {2_i, 2_i}, false},
      {"ge.Scalar", {2_i, 2_i}, true},
      {"lt.Scalar", {INT64_MAX - 1, INT64_MAX}, true},
      {"le.Scalar", {2.5, 2_i}, false},
      {"sym_min.Scalar", {2_i, -3_i}, -3_i},
      {"sym_max.Scalar", {2_i, -3_i}, 2_i},
      {"neg.Scalar", {2_i}, -2_i},
      {"neg.Scalar", {0.5}, -0.5},
      {"ceil.Scalar", {-1.5}, -1_i},
      {"round.Scalar", {2.5}, 2_i},
      {"round.Scalar", {3.5}, 4_i},
      {"trunc.Scalar", {-1.9}, -1_i},
      {"sym_int.Scalar", {1.9}, 1_i},
      {"sym_float.Scalar", {2_i}, 2.0},
      {"sym_not.Scalar", {true}, false},
      {"sym_ite.Scalar", {true, 1_i, 2_i}, 1_i},
      {"sym_ite.Scalar", {false, 1.0, 2.0}, 2.0},
  };
  for (const PrimCall& call : calls) {
    const Value result = prim(call.name, call.operands);
    EXPECT_TRUE(same_bits(result, call.expected))
        << call.name << "(" << describe_operands(call.operands) << ") gives " << describe(result);
  }
}

TEST(PrimOps, RefuseDivisionsThatWouldTrap) {
  for (const char* name : {"floordiv.Scalar", "floordiv.int", "mod.Scalar", "mod.int"}) {
    EXPECT_THAT(error_from([&] { prim(name, {1_i, 0_i}); }), HasSubstr("cannot divide 1 by 0"));
    EXPECT_THAT(error_from([&] { prim(name, {INT64_MIN, -1_i}); }), HasSubstr("cannot divide"));
  }
}

TEST(PrimOps, ViewSharesMemory) {
  const Tensor source = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  const auto view = [&](const std::vector<int64_t>& sizes) {
    return std::get<Tensor>(prim("et_view.default", {source, sizes}));
  };
  EXPECT_EQ(type_string(view({-1, 2})), "f32[3, 2]");
  EXPECT_EQ(view({6}).data, source.data);
  EXPECT_THAT(error_from([&] { view({4}); }), HasSubstr("cannot take the shape [4]"));
}

TEST(PrimOps, CopyIndexStoresOneRow) {
  const auto copy_to = [](int64_t row) {
    return prim("et_copy_index.tensor", {floats({2, 2}, {1, 2, 3, 4}), floats({2}, {8, 9}), row});
  };
  EXPECT_THAT(std::get<Tensor>(copy_to(1)).to_doubles(), ElementsAre(1, 2, 8, 9));
  EXPECT_THAT(error_from([&] { copy_to(2); }), HasSubstr("out of range"));
  EXPECT_THAT(error_from([&] { copy_to(-1); }), HasSubstr("index -1"));
}

}  // namespace
}  // namespace etlens
