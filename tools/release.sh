#!/usr/bin/env bash
# Makes the wheel and the archive of the command in dist/. `./dev release` runs this in an environment
# from environment.yml, whose compiler links against glibc 2.28.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly platform=manylinux_2_28_$(uname -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# conda's own flags would tune for an old processor, and tie the files to the environment.
CXXFLAGS="" CPPFLAGS="" LDFLAGS="-static-libstdc++ -static-libgcc" \
  pip wheel -q --no-deps -w "$work" -Ccmake.define.ETLENS_JEMALLOC=OFF -Cbuild-dir=build-release .

# Its compiler adds a search path whatever the flags say.
wheel unpack -d "$work/unpacked" "$work"/*.whl >/dev/null
tree=$(echo "$work"/unpacked/*)
command=$(echo "$tree"/*.data/scripts/etlens)
patchelf --remove-rpath "$command" "$tree"/etlens/*.so
wheel pack -d "$work" "$tree" >/dev/null

rm -rf dist
auditwheel repair --plat "$platform" --only-plat -w dist "$work"/*.whl
tar -czf "dist/$(basename "$tree")-$platform.tar.gz" --owner=0 --group=0 \
  -C "$PWD" LICENSE -C "$(dirname "$command")" etlens
