#pragma once

#include <etlens/delegates/xnnpack/blob.h>

namespace etlens {

/// A blob that upstream's runtime loads. Constants with keys stay in the program's named data.
Bytes write_xnnpack(const xnnpack::Blob& blob);

}  // namespace etlens
