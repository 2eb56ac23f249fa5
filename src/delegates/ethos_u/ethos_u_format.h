// Arm's Ethos-U, whose blobs are named blocks that Vela wrote.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::ethos_u {

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::ethos_u
