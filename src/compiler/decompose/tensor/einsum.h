#pragma once

#include <etlens/compiler/decompose/tensor/tensor_rules.h>

namespace etlens::compiler::tensor_rules {

struct Labelled {
  Term tensor;
  Axes labels;  // One for each dimension.
};

/// Multiplies the factors from left to right, and sums over every label that `result` lacks.
Term contract(std::vector<Labelled> factors, const Axes& result);

Term einsum(std::string equation, const List& operands);

}  // namespace etlens::compiler::tensor_rules
