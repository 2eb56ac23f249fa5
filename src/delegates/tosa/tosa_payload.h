#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::tosa {

/// Throws for a blob that is damaged, or of a version that etlens does not know.
std::unique_ptr<const Payload> read_payload(const DelegateFormat& tosa, const Bytes& blob);

}  // namespace etlens::tosa
