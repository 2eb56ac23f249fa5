// NumPy's file of one array.
#pragma once

#include <etlens/core/file.h>
#include <etlens/core/tensor.h>

namespace etlens {

/// Reads versions 1 to 3, in either byte order. An array in Fortran order keeps its strides. NumPy
/// has no bfloat16: the two opaque bytes that ml_dtypes saves it as are taken for one.
Tensor read_npy(const File& file);

/// Writes the elements in C order. A bfloat16 or 8-bit float becomes float32, which loses nothing.
void write_npy(const Tensor& tensor, OutputFile& file);

}  // namespace etlens
