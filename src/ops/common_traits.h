// The traits that table entries start from.
#pragma once

#include <etlens/ops/traits.h>

namespace etlens::traits {

// Each counts two operations per term of its sums.
double product_flops(std::span<const Dims> operands, const Dims& result);
double convolution_flops(std::span<const Dims> operands, const Dims& result);

/// For a product whose first operand is added to it, as in addmm.
double biased_product_flops(std::span<const Dims> operands, const Dims& result);

/// With every key attended to. Keys are [..., tokens, features].
double attention_flops(std::span<const Dims> operands, const Dims& result);

constexpr Traits exact(Family family) { return {family, Rounding::Exact}; }

constexpr Traits kCopy = exact(Family::Copy);
constexpr Traits kReshape = exact(Family::Reshape);
constexpr Traits kTranspose = exact(Family::Transpose);
constexpr Traits kPermute = exact(Family::Permute);
constexpr Traits kExpand = exact(Family::Expand);
constexpr Traits kSlice = exact(Family::Slice).with(&Traits::reads_part);
constexpr Traits kSplit = exact(Family::Split);
constexpr Traits kRestride = exact(Family::Restride);
constexpr Traits kGather = exact(Family::Gather).with(&Traits::reads_part);
constexpr Traits kScatter = exact(Family::Scatter).with(&Traits::reads_part);
constexpr Traits kChoice = exact(Family::Choice);
constexpr Traits kMove = exact(Family::Move);
constexpr Traits kCast{Family::Cast, Rounding::Relative};
constexpr Traits kFactory{Family::Factory, Rounding::Relative};
constexpr Traits kFactoryLike = kFactory.with(&Traits::reads_part).with(NonFinite::Screened);
constexpr Traits kEmpty = kFactory.with(&Traits::is_uninitialized);

constexpr Traits kArithmetic{
    .family = Family::Elementwise, .rounding = Rounding::Relative, .layout = Layout::LikeOperands};
constexpr Traits kExactArithmetic = kArithmetic.with(Rounding::Exact);
constexpr Traits kApproximated = kArithmetic.with(Rounding::Approximated);
constexpr Traits kClamp = kExactArithmetic.with(NonFinite::Screened);
constexpr Traits kPredicate = exact(Family::Predicate);
constexpr Traits kEquality = kPredicate.with(NonFinite::Screened);
constexpr Traits kInequality = kPredicate.with(NonFinite::Ordered);

constexpr Traits kOther{Family::Other};
constexpr Traits kReduction{Family::Reduction};
constexpr Traits kSort = exact(Family::Other).with(Indexing::DimOrLast);
constexpr Traits kSoftmax = kOther.with(NonFinite::Masked);
constexpr Traits kMaxPool = exact(Family::Other).with(NonFinite::Masked);
constexpr Traits kProduct{
    .family = Family::Product, .takes_any_strides = true, .flops = product_flops};
constexpr Traits kConvolution{.family = Family::Convolution, .flops = convolution_flops};
constexpr Traits kAttention{
    .family = Family::Attention, .non_finite = NonFinite::Masked, .flops = attention_flops};
constexpr Traits kBatchNorm{Family::BatchNorm};
constexpr Traits kQuantize{Family::Quantize, Rounding::Quantizing};
constexpr Traits kDequantize{Family::Dequantize, Rounding::Relative};
constexpr Traits kChooseScale{Family::ChooseScale};
constexpr Traits kScalar = exact(Family::Scalar).with(&Traits::reads_part);
constexpr Traits kSize = kScalar.with(NonFinite::Screened);

}  // namespace etlens::traits
