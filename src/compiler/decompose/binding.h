// Matches a call's arguments with parameters, as Python does.
#pragma once

#include <string_view>
#include <vector>

#include <etlens/compiler/decompose/rules.h>
#include <etlens/ops/operator.h>

namespace etlens::compiler {

/// One argument for each parameter, with defaults filled in. Those without a name go by position.
Term::List bound_arguments(const Rule& rule, const Term::List& arguments,
                           const std::vector<std::string_view>& names);
Term::List bound_arguments(const Signature& signature, const Term::List& arguments,
                           const std::vector<std::string_view>& names);

}  // namespace etlens::compiler
