#pragma once

#include <etlens/compiler/method_writer.h>
#include <etlens/graph/model.h>

namespace etlens::compiler {

/// Turns a lowered model into instructions. No two tensors share any bytes yet.
MethodWriter emit(const Model& model);

}  // namespace etlens::compiler
