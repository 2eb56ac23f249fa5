# Builds and tests the wheels on each real system. The rest of the settings are in pyproject.toml.
name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - if: runner.os == 'Windows'
        run: git config --global core.longpaths true

      - uses: actions/checkout@v4

      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: tools/environment.yml
          micromamba-root-path: ${{ runner.temp }}/conda
          init-shell: none

      # The build's container sees the host's files below /host.
      - if: runner.os == 'Linux'
        run: echo "CMAKE_PREFIX_PATH=/host$RUNNER_TEMP/conda/envs/etlens" >>"$GITHUB_ENV"

      - if: runner.os == 'macOS'
        run: echo "CMAKE_PREFIX_PATH=$RUNNER_TEMP/conda/envs/etlens" >>"$GITHUB_ENV"

      # etlens uses GCC's built-in functions, so MinGW compiles it, with a zlib of its own.
      - if: runner.os == 'Windows'
        id: mingw
        uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          pacboy: gcc:p zlib:p

      - if: runner.os == 'Windows'
        env:
          MINGW: ${{ steps.mingw.outputs.msys2-location }}/ucrt64
        run: |
          echo "$MINGW/bin" >>"$GITHUB_PATH"
          echo "CMAKE_PREFIX_PATH=$MINGW;$RUNNER_TEMP/conda/envs/etlens/Library" >>"$GITHUB_ENV"

      - uses: pypa/cibuildwheel@v4.4.0

      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
