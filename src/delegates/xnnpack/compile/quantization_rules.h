// Which of XNNPACK's nodes take which quantized operands.
#pragma once

#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/targets/quantization_rules.h>

namespace etlens::xnnpack {

/// Nothing for a node that has no kernel from int8 to int8.
std::optional<IntegerForm::Kind> integer_form_of(Kind kind);

/// Whether the node can round its input to int8 at run time.
inline bool has_dynamic_form(Kind kind) {
  return kind == Kind::FullyConnected || kind == Kind::Convolution;
}

QuantizationRules quantization_rules(size_t passes_before);

}  // namespace etlens::xnnpack
