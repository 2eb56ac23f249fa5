"""The SIMD kernels, cross-compiled for AArch64 and run under QEMU."""

import subprocess

from harness import BUILD, ROOT

# As in src/ops/tuned/Tuned.cmake.
FLAGS = (
    "-std=c++20 -O2 -Wall -Wextra -Werror -Wno-missing-field-initializers -march=armv8-a+crypto"
    " -DETLENS_SIMD_TARGET=baseline -DHWY_COMPILE_ONLY_STATIC -DHWY_IS_DEBUG_BUILD=0"
)
SOURCES = [ROOT / "src/ops/tuned/simd/target.cpp", ROOT / "tests/neon/check_kernels.cpp"]


def test_neon_kernels_agree_with_scalar_arithmetic(tmp_path):
    program = tmp_path / "check_kernels"
    compiler = ["aarch64-linux-gnu-g++", *FLAGS.split(), "-static", "-I", BUILD / "include"]
    subprocess.run([*compiler, *SOURCES, "-o", program], check=True)
    result = subprocess.run(["qemu-aarch64", program], capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("neon\n", 0)
