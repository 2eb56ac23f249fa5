#pragma once

#include <etlens/core/release.h>
#include <etlens/targets/targets.h>

namespace etlens::xnnpack {

/// Its programs use no node that the release `oldest` lacks.
const Target& target_for(Release oldest);

}  // namespace etlens::xnnpack
