# Every dependency is used as headers or linked statically, so the binary needs only libc and
# libstdc++. One that is not installed is fetched, at the release that Debian 12 ships.

include(FetchContent)

# Defines `target` for a library that we use through its headers alone.
function(etlens_header_library target header repository tag)
  find_path(${target}_INCLUDE_DIR ${header})
  if(NOT ${target}_INCLUDE_DIR)
    FetchContent_Declare(${target} GIT_REPOSITORY https://github.com/${repository} GIT_TAG ${tag}
                         GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${target})
    find_path(${target}_INCLUDE_DIR ${header} PATHS ${${target}_SOURCE_DIR} PATH_SUFFIXES include
              REQUIRED)
  endif()
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE ${${target}_INCLUDE_DIR})
endfunction()

etlens_header_library(etlens_cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.1.2)
etlens_header_library(etlens_fmt fmt/core.h fmtlib/fmt 9.1.0)
etlens_header_library(etlens_rapidjson rapidjson/document.h Tencent/rapidjson v1.1.0)
etlens_header_library(etlens_flatbuffers flatbuffers/flatbuffers.h google/flatbuffers v2.0.8)
etlens_header_library(etlens_highway hwy/highway.h google/highway 1.0.3)
etlens_header_library(etlens_protozero protozero/pbf_builder.hpp mapbox/protozero v1.7.1)
etlens_header_library(etlens_xxhash xxhash.h Cyan4973/xxHash v0.8.1)

find_program(ETLENS_FLATC flatc)
if(NOT ETLENS_FLATC)
  FetchContent_Declare(flatc GIT_REPOSITORY https://github.com/google/flatbuffers GIT_TAG v2.0.8
                       GIT_SHALLOW ON)
  set(FLATBUFFERS_BUILD_TESTS OFF)
  set(FLATBUFFERS_INSTALL OFF)
  FetchContent_MakeAvailable(flatc)
  set(ETLENS_FLATC flatc)
endif()

# A large graph is millions of small blocks, which glibc's allocator scatters and jemalloc keeps
# together. The command works without it, but compiles such a graph half as fast.
if(ETLENS_JEMALLOC AND LINUX)
  find_library(ETLENS_JEMALLOC_LIBRARY libjemalloc_pic.a)
endif()

set(ZLIB_USE_STATIC_LIBS ${LINUX})
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
