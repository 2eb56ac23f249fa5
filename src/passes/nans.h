// Where NaNs can be, and how they get through a kernel that would drop them.
#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

// Each is false only where the calls that make the tensor prove it.
bool may_hold_nan(const Function& function, Id tensor);
bool may_be_negative(const Function& function, Id tensor);

/// The stock kernel keeps a NaN only as a window's first element. This pools a mask of the NaNs
/// too, for each max pooling that is not delegated.
void keep_nans_in_max_pools(Function& function);

}  // namespace etlens::ir
