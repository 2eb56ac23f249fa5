#!/usr/bin/env bash
# Builds the command for another system in build-PORT, and tests it as far as an x86-64 Debian can.
# `./dev release PORT` installs what this needs, and runs it.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly port=$1 build=$PWD/build-$1 prefix=$ETLENS_CACHE/ports/$1
readonly jobs=$CMAKE_BUILD_PARALLEL_LEVEL
toolchain=()  # CMake's options.
emulator=()
program=$build/etlens
selection=()  # Of the command's tests, as pytest's options.
zlib_platform=""  # As conda-forge names it, where Debian has no zlib for the port.
mkdir -p "$prefix"/{bin,include,lib}

# Usage: write_wrapper PATH COMMAND...
write_wrapper() {
  printf '#!/bin/sh\nexec %s"$@"\n' "$(printf '%q ' "${@:2}")" >"$1"
  chmod +x "$1"
}

# Usage: cross_compile_for SYSTEM PROCESSOR COMPILER
cross_compile_for() {
  toolchain=(-DCMAKE_SYSTEM_NAME="$1" -DCMAKE_SYSTEM_PROCESSOR="$2" -DCMAKE_CXX_COMPILER="$3")
}

case $port in
  libcxx)
    toolchain=(-DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_FLAGS=-stdlib=libc++)
    ;;
  aarch64)
    cross_compile_for Linux aarch64 aarch64-linux-gnu-g++
    toolchain+=(-DCMAKE_EXE_LINKER_FLAGS=-static-pie)  # QEMU then has no loader to translate.
    emulator=("$(command -v qemu-aarch64)" -cpu neoverse-n1)
    zlib_platform=linux-aarch64
    selection=(-k "not test_a_missing_adb")  # Under QEMU, posix_spawn cannot tell that it is missing.
    ;;
  windows)
    [[ -d $prefix/mingw ]] || micromamba create -q -y -p "$prefix/mingw" -c conda-forge gxx_impl_win-64=15
    cross_compile_for Windows AMD64 "$prefix/mingw/bin/x86_64-w64-mingw32-g++"
    export PATH=$PATH:$prefix/mingw/bin
    toolchain+=(-DCMAKE_RC_COMPILER=x86_64-w64-mingw32-windres)
    ln -sf /usr/x86_64-w64-mingw32/include/{zconf,zlib}.h "$prefix/include"
    ln -sf /usr/x86_64-w64-mingw32/lib/libz.a "$prefix/lib"
    # With another TMPDIR, Debian's Wine would start another server.
    emulator=(env -u TMPDIR WINEPREFIX="$prefix/wine" WINEDEBUG=-all LC_ALL=C.UTF-8 wine)
    program+=.exe
    selection=(-m "not posix")
    ;;
  macos)  # Zig's clang comes with the headers of macOS.
    write_wrapper "$prefix/bin/c++" "$ETLENS_CONDA/bin/python-zig" c++ -target aarch64-macos.13.3
    write_wrapper "$prefix/bin/ar" "$ETLENS_CONDA/bin/python-zig" ar
    write_wrapper "$prefix/bin/ranlib" "$ETLENS_CONDA/bin/python-zig" ranlib
    cross_compile_for Darwin arm64 "$prefix/bin/c++"
    toolchain+=(-DCMAKE_AR="$prefix/bin/ar" -DCMAKE_RANLIB="$prefix/bin/ranlib"
      -DCMAKE_INSTALL_NAME_TOOL=true -DCMAKE_CXX_FLAGS_RELEASE="-O0 -g0 -DNDEBUG")
    zlib_platform=osx-arm64
    ;;
  *)
    echo "There is no port called $port; see ./dev --help." >&2
    exit 2
    ;;
esac

install_libraries() {
  # Linked one by one, since the rest of that folder is for this system.
  ln -sf "$ETLENS_CONDA"/include/{CLI,fast_float,flatbuffers,fmt,hwy,rapidjson,xxhash.h} "$prefix/include"
  if [[ -n $zlib_platform && ! -d $prefix/zlib ]]; then
    micromamba create -q -y -p "$prefix/zlib" --platform "$zlib_platform" -c conda-forge --no-deps zlib
  fi
  if [[ ! -d $prefix/lib/cmake/GTest ]]; then
    cmake -S /usr/src/googletest -B "$prefix/googletest" -G Ninja --log-level=ERROR "${toolchain[@]}" \
      -DCMAKE_C_COMPILER_FORCED=ON -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib
    cmake --build "$prefix/googletest" --target install
  fi >/dev/null
}

build_all() {
  cmake --preset release -B "$build" --log-level=WARNING "${toolchain[@]}" \
    -DCMAKE_PREFIX_PATH="$prefix;$prefix/zlib" -DETLENS_FLATC="$ETLENS_CONDA/bin/flatc" \
    -DETLENS_JEMALLOC=OFF \
    -DCMAKE_CROSSCOMPILING_EMULATOR="$(IFS=';' && echo "${emulator[*]}")" >/dev/null
  cmake --build "$build" -- -k 0
}

# Else Wine would start anew for each test, and its services would hold that test's pipes open.
start_wine() {
  WINEPREFIX=$prefix/wine wineserver --kill || true
  mkdir -p "$prefix/wine"
  WINEPREFIX=$prefix/wine wineserver --persistent=60
  "${emulator[@]}" wineboot
} </dev/null >/dev/null 2>&1

# The tests start ETLENS_BUILD/etlens, and this system's own runner beside it.
test_all() {
  [[ $port != windows ]] || start_wine
  ctest --test-dir "$build" -j "$jobs" --timeout 1200 --output-on-failure
  mkdir -p "$build/wrapped"
  write_wrapper "$build/wrapped/etlens" "${emulator[@]}" "$program"
  ln -sf "$PWD/build/etlens-executorch-runner" "$build/wrapped"
  ETLENS_PORT=$port ETLENS_BUILD=$build/wrapped "$ETLENS_PYTEST" -q -n "$jobs" tests/cli \
    "${selection[@]}" "$@"
}

install_libraries
build_all
[[ $port == macos ]] || test_all "${@:2}"  # Nothing here can run a program for macOS.
