// The TOSA backend, which is the stage before Ethos-U and VGF.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::tosa {

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::tosa
