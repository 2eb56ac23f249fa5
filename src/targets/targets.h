// What a program can be compiled for.
#pragma once

namespace etlens {

struct Target;

/// ExecuTorch's stock runtime, with its own kernels.
const Target& portable_target();

/// Our own executor, in the tuned mode. It keeps `linear` and attention whole.
const Target& host_target();

}  // namespace etlens
