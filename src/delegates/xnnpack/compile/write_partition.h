#pragma once

#include <etlens/targets/target.h>

namespace etlens::xnnpack {

/// Each of its calls must have a node, or be a part of one.
WrittenPartition write_partition(const ir::Function& function, const Partition& partition,
                                 NamedData& named_data);

}  // namespace etlens::xnnpack
