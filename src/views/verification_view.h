// What `verify` reports.
#pragma once

#include <etlens/analysis/memory/verify.h>
#include <etlens/views/table.h>

namespace etlens {

std::string verification_text(const Verification& verification, const Terminal& terminal);
std::string verification_json(const Verification& verification);
Table verification_table(const Verification& verification);

}  // namespace etlens
