#!/usr/bin/env bash
# Makes the wheels and the archive of the command in dist/. `./dev release` runs this in an environment
# from environment.yml, whose compiler links against glibc 2.28.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly platform=manylinux_2_28_$(uname -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

rm -rf dist
for version in 3.11 3.12; do  # The second wheel also serves later versions.
  # conda's own flags would tune for an old processor, and tie the files to the environment.
  CXXFLAGS="" CPPFLAGS="" LDFLAGS="-static-libstdc++ -static-libgcc" \
    "$CONDA_PREFIX/pythons/$version/bin/pip" wheel -q --no-deps -w "$work/$version" \
    -Ccmake.define.ETLENS_JEMALLOC=OFF -Cbuild-dir="build-wheel-$version" .

  # Its compiler adds a search path whatever the flags say.
  wheel unpack -d "$work/$version" "$work/$version"/*.whl >/dev/null
  tree=$(echo "$work/$version"/*/)
  command=$(echo "$tree"*.data/scripts/etlens)
  patchelf --remove-rpath "$command" "$tree"etlens/*.so
  wheel pack -d "$work/$version" "$tree" >/dev/null
  auditwheel repair --plat "$platform" --only-plat -w dist "$work/$version"/*.whl
done

tar -czf "dist/$(basename "$tree")-$platform.tar.gz" --owner=0 --group=0 \
  -C "$PWD" LICENSE -C "$(dirname "$command")" etlens
