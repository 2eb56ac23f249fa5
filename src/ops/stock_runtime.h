// What ExecuTorch 1.6's own runtime has, and what it gets wrong.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <etlens/core/release.h>
#include <etlens/ops/evaluate.h>

namespace etlens {

/// What an app must link for an operator. The prim ops are part of the runtime's core. The
/// optimized library also has every portable kernel.
enum class KernelLibrary { Core, Portable, Optimized, Quantized, Llm, CortexM };

/// "core", "portable", "optimized", "quantized", "llm" or "cortex_m".
std::string_view name_of(KernelLibrary library);

/// The smallest library that has the operator, by its name in a program. Nothing if none has it.
std::optional<KernelLibrary> kernel_library_of(std::string_view name);

/// Whether the operator is in a library that apps link as a rule: any but the last two.
bool is_in_stock_runtime(std::string_view name);

/// The first release that has the operator, by its name in a program. `kOldestRelease` for one that
/// is older still, or that no release has.
Release first_release_with(std::string_view name);

struct StockFault {
  enum class Kind {
    Rejected,    ///< The call fails.
    Miscomputed  ///< For some values, the call gives another result than PyTorch.
  };

  Kind kind = Kind::Rejected;
  std::string cause;  // Such as "it takes no float16".
};

/// What the stock runtime would get wrong about a call, judged by its dtypes, shapes and literals.
/// `operands` has an entry for each parameter of the signature. No tensor needs data.
std::optional<StockFault> stock_fault(const Operator& op, std::span<const Operand> operands,
                                      std::span<const Tensor> results);

}  // namespace etlens
