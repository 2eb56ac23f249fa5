// What passes and analyses know of an operator, so that none of them keeps a list of names.
#pragma once

#include <span>

#include <etlens/core/dims.h>

namespace etlens {

enum class Family : uint8_t {
  Unknown,  ///< Nothing may be assumed.

  // These rearrange the elements of their first operand.
  Copy,       ///< Unchanged, though perhaps in another dim order.
  Reshape,    ///< In the same order, with other sizes.
  Transpose,  ///< With dimensions swapped, which the same call undoes.
  Permute,
  Expand,    ///< Repeated along dimensions.
  Slice,     ///< A regular part.
  Split,     ///< A list of slices.
  Restride,  ///< With any strides, so that elements may overlap.

  // These move elements of several operands, or of none in particular.
  Gather,   ///< Picks them by index or mask.
  Scatter,  ///< Overwrites some or all.
  Choice,   ///< Takes each from one operand or another, as a condition says.
  Move,     ///< Any other way: joining, padding, flipping.

  Cast,
  Factory,  ///< Reads no operand's elements.
  Elementwise,
  Predicate,  ///< Elementwise, and gives bool.
  Dropout,
  Reduction,
  Product,  ///< Of matrices or vectors.
  Convolution,
  Attention,
  BatchNorm,
  Quantize,
  Dequantize,
  ChooseScale,  ///< Finds the parameters for a Quantize.
  Scalar,       ///< Gives a size or another number.
  Annotation,   ///< Asserts or allocates, and computes nothing.
  Other,
};

/// How far two correct kernels may disagree.
enum class Rounding : uint8_t {
  Accumulating,  ///< The error grows with the number of terms, and does not shrink as they cancel.
  Exact,         ///< It moves, picks or compares elements, so they agree to the bit.
  Relative,      ///< The error is relative to each result.
  Approximated,  ///< The error is relative to the operand, where the result is near zero.
  Quantizing,    ///< It may round to the next step.
};

/// Whether the result shares the first operand's memory. For what is mutated, see `Signature`.
enum class Aliasing : uint8_t { Never, Always, WherePossible };

/// Why a NaN or an infinity may rightly go in and not come out.
enum class NonFinite : uint8_t {
  Propagated,
  Screened,  ///< Models use the operator to find or replace them.
  Ordered,   ///< It compares, for which an infinity is as good as any number.
  Masked,    ///< Minus infinity means "leave this out".
};

/// What an integer result counts through, in the first operand.
enum class Indexing : uint8_t {
  None,
  DimOrLast,  ///< The dimension that the argument `dim` names, or else the last.
  DimOrAll,
  LastTwoDims,
  LastThreeDims,
};

/// The dim order in which the tuned kernel writes a result of rank 4 fastest.
enum class Layout : uint8_t { RowMajor, LikeOperands, ChannelsLast, TokensBeforeHeads };

/// From the sizes of a call's tensors, of which there are at least two, and of its first result.
using FlopCount = double (*)(std::span<const Dims> operands, const Dims& result);

/// Each default is the cautious one.
struct Traits {
  Family family = Family::Unknown;
  Rounding rounding = Rounding::Accumulating;
  Aliasing aliasing = Aliasing::Never;
  NonFinite non_finite = NonFinite::Propagated;
  Indexing indexing = Indexing::None;
  Layout layout = Layout::RowMajor;
  bool takes_any_strides = false;   // As fast as on dense operands, or about to copy them anyway.
  bool reads_part = false;          // So its operands' sizes do not tell how much work it does.
  bool reads_memory_order = false;  // So its result changes with its operand's strides.
  bool is_uninitialized = false;    // Its result may hold anything.
  bool has_data_dependent_sizes = false;
  /// Upstream's partitioners have it kept whole in the edge graph. If none then takes it, the
  /// program has its decomposition.
  bool is_kept_for_delegates = false;
  uint8_t table_bits = 0;     // For a lookup in a quantized table, the bits of each element.
  FlopCount flops = nullptr;  // Null for one operation per element of the result.

  /// A copy with one trait changed, or one flag set.
  template <class T>
  constexpr Traits with(T Traits::*trait, std::type_identity_t<T> value = true) const {
    Traits changed = *this;
    changed.*trait = value;
    return changed;
  }
  constexpr Traits with(Rounding value) const { return with(&Traits::rounding, value); }
  constexpr Traits with(Aliasing value) const { return with(&Traits::aliasing, value); }
  constexpr Traits with(NonFinite value) const { return with(&Traits::non_finite, value); }
  constexpr Traits with(Indexing value) const { return with(&Traits::indexing, value); }
  constexpr Traits with(Layout value) const { return with(&Traits::layout, value); }
  constexpr Traits with(FlopCount value) const { return with(&Traits::flops, value); }

  template <class... Families>
  constexpr bool is(Families... families) const {
    return ((family == families) || ...);
  }

  /// It only picks or rearranges elements, and so may leave some out.
  constexpr bool only_moves_data() const {
    return family >= Family::Copy && family <= Family::Move && rounding == Rounding::Exact;
  }

  /// Each element of the result depends only on the operands' elements at that position.
  constexpr bool is_elementwise() const {
    return is(Family::Elementwise, Family::Predicate, Family::Choice);
  }

  constexpr bool is_product() const { return is(Family::Product, Family::Convolution); }

  double count_flops(std::span<const Dims> operands, const Dims& result) const;
};

}  // namespace etlens
