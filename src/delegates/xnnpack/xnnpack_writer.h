#pragma once

#include <etlens/delegates/xnnpack/blob.h>

namespace etlens::xnnpack {

/// A blob that upstream's runtime loads. Constants with keys stay in the program's named data.
Bytes write_xnnpack(const Blob& blob);

}  // namespace etlens::xnnpack
