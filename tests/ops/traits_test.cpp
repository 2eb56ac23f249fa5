#include <gtest/gtest.h>

#include <etlens/compiler/decompose/rules.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

TEST(Traits, AreSetForEveryEntry) {
  for (const auto& [name, op] : OperatorTable::built_in().entries()) {
    const Traits& traits = op.traits;
    EXPECT_NE(traits.family, Family::Unknown) << name;
    EXPECT_EQ(traits.flops != nullptr, traits.is_product() || traits.is(Family::Attention)) << name;
    EXPECT_EQ(traits.is(Family::Scalar), op.signature.ends_with("Scalar")) << name;
    EXPECT_EQ(traits.is(Family::Split), op.gives_list()) << name;
    EXPECT_EQ(traits.aliasing != Aliasing::Never, op.signature.ends_with("alias")) << name;
    EXPECT_TRUE(op.view == nullptr || (traits.only_moves_data() && traits.takes_any_strides))
        << name;
  }
}

TEST(Traits, AreSetForEveryOperatorThatHasARule) {
  std::vector<std::string> unset;
  for (const bool are_complex : {false, true}) {
    for (const auto& entry : compiler::Rules::built_in().entries(are_complex)) {
      if (traits_of(entry.first).is(Family::Unknown)) unset.push_back(entry.first);
    }
  }
  EXPECT_EQ(join(unset), "");
}

TEST(Traits, CountTheFlopsOfProductsAndAttention) {
  const auto flops = [](std::string_view op, const std::vector<Dims>& operands,
                        const Dims& result) { return traits_of(op).count_flops(operands, result); };
  EXPECT_EQ(flops("aten::add.out", {{2, 3}, {3}}, {2, 3}), 6);
  EXPECT_EQ(flops("aten::mm.out", {{2, 5}, {5, 3}}, {2, 3}), 60);
  EXPECT_EQ(flops("aten::addmm.out", {{3}, {2, 5}, {5, 3}}, {2, 3}), 60);
  EXPECT_EQ(flops("aten.conv2d.default", {{1, 2, 4, 4}, {3, 2, 3, 3}}, {1, 3, 2, 2}), 2 * 12 * 18);

  // Two products, each of 4 heads, 3 queries, 10 keys and 8 features.
  constexpr double kAttention = 2 * (2 * 4 * 3 * 10 * 8);
  const Dims queries = {1, 3, 4, 8};
  const Dims cache = {1, 10, 2, 8};
  const Dims added = {1, 3, 2, 8};
  EXPECT_EQ(flops("llama::custom_sdpa.out", {queries, cache, cache}, queries), kAttention);
  EXPECT_EQ(flops("llama::sdpa_with_kv_cache.out", {queries, added, added, cache, cache}, queries),
            kAttention);
  EXPECT_EQ(flops("aten.scaled_dot_product_attention.default",
                  {{1, 4, 3, 8}, {1, 4, 10, 8}, {1, 4, 10, 8}}, {1, 4, 3, 8}),
            kAttention);
}

TEST(OperatorTable, ResolvesEverySpellingOfEveryEntry) {
  const OperatorTable& table = OperatorTable::built_in();
  for (const auto& [name, op] : table.entries()) {
    EXPECT_EQ(table.resolve(name), &op) << name;
    EXPECT_EQ(table.resolve(op.graph_name()), &op) << name;
    // A trace names no prim op, and leaves out the namespace that tells namesakes apart.
    const bool has_namesake = name == "quantized_decomposed::add.out" ||
                              (name.starts_with("cortex_m::") &&
                               (name.ends_with("imum.out") || name.ends_with("per_tensor.out")));
    if (op.shape == nullptr || name.starts_with("etlens::") || has_namesake) {
      continue;
    }
    EXPECT_EQ(table.resolve(OpName(name).in_trace), &op) << name;
  }
  EXPECT_EQ(table.resolve("aten.add.Nonsense"), nullptr);
  EXPECT_EQ(table.resolve("aten.silu.default"), nullptr);
  EXPECT_EQ(table.find("add.out"), nullptr);
}

TEST(OperatorTable, DescribesWhatItHasNoKernelFor) {
  EXPECT_EQ(traits_of("aten.silu.default").rounding, Rounding::Approximated);
  EXPECT_EQ(traits_of("aten.silu_.default").rounding, Rounding::Approximated);
  EXPECT_EQ(traits_of("aten.sum.default").family, Family::Reduction);
  EXPECT_EQ(traits_of("cortex_m::quantize_per_tensor.out").family, Family::Quantize);
  EXPECT_EQ(traits_of("_operator.add").family, Family::Scalar);
  EXPECT_TRUE(OperatorTable::built_in().describe("aten.bernoulli_.float").is_random);
  for (const char* name :
       {"mine::relu.out", "mine.silu.default", "fastmath.sym_f.default", "", "_"}) {
    EXPECT_EQ(traits_of(name).family, Family::Unknown) << name;
  }
}

TEST(OperatorTable, AssumesNothingOfAnOperatorWithoutTraits) {
  OperatorTable table = OperatorTable::built_in();
  table.add(Operator{"mine::quantize_all.out", "default", "Tensor self -> Tensor"});
  const Traits& traits = table.describe("mine.quantize_all.default").traits;
  EXPECT_EQ(traits.family, Family::Unknown);
  EXPECT_EQ(traits.rounding, Rounding::Accumulating);
  EXPECT_FALSE(traits.takes_any_strides);
}

}  // namespace
}  // namespace etlens
