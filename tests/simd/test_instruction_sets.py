"""The SIMD kernels for instruction sets that this machine may lack, against scalar arithmetic."""

import re
import subprocess

import pytest
from harness import BUILD, ROOT

# As in src/ops/tuned/Tuned.cmake.
FLAGS = [
    *["-std=c++20", "-O2", "-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"],
    *["-DHWY_COMPILE_ONLY_STATIC", "-DHWY_DISABLE_PCLMUL_AES", "-DHWY_IS_DEBUG_BUILD=0"],
    f"-I{BUILD / 'include'}",
]
NEON = "-march=armv8-a+crypto"
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mf16c"]
AVX512 = [*AVX2, *["-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw"]]

KERNELS = ROOT / "src/ops/tuned/simd"
TESTS = ROOT / "tests/simd"
INTEGER_CHECK = [KERNELS / "integer_target.cpp", TESTS / "check_integer_kernels.cpp"]


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[:2000] + result.stderr
    return result.stdout


def run_on_aarch64(folder, *arguments):
    run("aarch64-linux-gnu-g++", *FLAGS, "-static", *arguments, "-o", folder / "check")
    return run("qemu-aarch64", "-cpu", "max", folder / "check")


def test_neon(tmp_path):
    sources = KERNELS / "target.cpp", KERNELS / "integer_target.cpp", TESTS / "check_kernels.cpp"
    assert run_on_aarch64(tmp_path, NEON, "-DETLENS_SIMD_TARGET=baseline", *sources) == "neon\n"


@pytest.mark.parametrize(
    ("target", "architecture", "words"),
    [("baseline", NEON, 4), ("neondot", "-march=armv8.2-a+crypto+dotprod", 1)],
)
def test_integers_on_neon(target, architecture, words, tmp_path):
    flags = architecture, "-ffp-contract=off", f"-DETLENS_SIMD_TARGET={target}"
    assert run_on_aarch64(tmp_path, *flags, *INTEGER_CHECK) == f"5 rows, {words} words\n"


def without_avx512(code):
    """LLVM splits wide vectors by itself. What only AVX-512 has becomes a call of a function."""
    code = re.sub(r'"target-features"="[^"]*"', '"target-features"="+avx2,+fma,+bmi2"', code)
    code = re.sub(r"@llvm\.x86\.avx512\.([\w.]+)", lambda m: "@" + m[1].replace(".", "_"), code)
    code = re.sub(
        r'(?:tail )?call (<\d+ x \w+>) asm "", "=v[^"]*"\(\1 (\S+)\).*', r"freeze \1 \2", code
    )
    return code.replace(" immarg", "")


@pytest.mark.parametrize(
    ("target", "extensions", "words"), [("avx512", [], 2), ("avx512vnni", ["-mavx512vnni"], 1)]
)
def test_integers_on_emulated_avx512(target, extensions, words, tmp_path):
    flags = *FLAGS, "-ffp-contract=off", f"-DETLENS_SIMD_TARGET={target}"
    parts = []
    for source in INTEGER_CHECK[0], TESTS / "emulated_avx512.cpp":
        code = run("clang++", *flags, *AVX512, *extensions, "-S", "-emit-llvm", source, "-o", "-")
        parts.append(tmp_path / f"{source.stem}.ll")
        parts[-1].write_text(without_avx512(code))
    run("clang++", *flags, *parts, INTEGER_CHECK[1], "-o", tmp_path / "check")
    assert run(tmp_path / "check") == f"8 rows, {words} words\n"
