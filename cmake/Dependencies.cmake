# Every dependency is used as headers or linked statically, so the binary needs only libc and
# libstdc++. One message names all that are missing.

set(missing "")

# Defines `target` for a library that we use through its headers alone.
function(etlens_header_library target header package)
  find_path(${target}_INCLUDE_DIR ${header})
  if(NOT ${target}_INCLUDE_DIR)
    set(missing ${missing} ${package} PARENT_SCOPE)
  endif()
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE ${${target}_INCLUDE_DIR})
endfunction()

etlens_header_library(etlens_cli11 CLI/CLI.hpp libcli11-dev)
etlens_header_library(etlens_fast_float fast_float/fast_float.h libfast-float-dev)
etlens_header_library(etlens_fmt fmt/core.h libfmt-dev)
etlens_header_library(etlens_rapidjson rapidjson/document.h rapidjson-dev)
etlens_header_library(etlens_flatbuffers flatbuffers/flatbuffers.h libflatbuffers-dev)
etlens_header_library(etlens_highway hwy/highway.h libhwy-dev)
etlens_header_library(etlens_xxhash xxhash.h libxxhash-dev)

find_program(ETLENS_FLATC flatc)
if(NOT ETLENS_FLATC)
  list(APPEND missing flatbuffers-compiler)
endif()

if(NOT APPLE)  # There it is part of the system.
  set(ZLIB_USE_STATIC_LIBS ON)
endif()
find_package(ZLIB)
if(NOT ZLIB_FOUND)
  list(APPEND missing zlib1g-dev)
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "etlens cannot be built without some packages. On Debian 12, install them:\n"
          "  apt install ${missing}\n"
          "Elsewhere, build in a conda-forge environment made from tools/environment.yml of "
          "etlens's repository, as its docs/install.md shows.")
endif()

# A large graph is millions of small blocks, which glibc's allocator scatters and jemalloc keeps
# together. The command works without it, but compiles such a graph half as fast.
if(ETLENS_JEMALLOC AND LINUX)
  find_library(ETLENS_JEMALLOC_LIBRARY libjemalloc_pic.a)
endif()

find_package(Threads REQUIRED)
