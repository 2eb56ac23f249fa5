cmake_minimum_required(VERSION 3.24)
project(etlens VERSION 0.1.0 LANGUAGES CXX)

option(ETLENS_TESTS "Build the tests" OFF)
option(ETLENS_PYTHON "Build the Python extension; it needs nanobind" OFF)
option(ETLENS_JEMALLOC "Link the command with jemalloc, if it is installed" ON)
option(ETLENS_WERROR "Treat warnings as errors" OFF)
set(ETLENS_EXECUTORCH_DIR "" CACHE PATH
    "The executorch folder of an installed wheel; builds the adapter and its runner against it")
# Most of a small file's compile time goes to the standard headers, which a batch parses once.
option(CMAKE_UNITY_BUILD "Compile the sources in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 25 CACHE STRING "Sources in a batch; 0 for a whole folder")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The library also goes into the Python extension, which should export nothing of it.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)
if(ETLENS_PYTHON)
  add_subdirectory(python)
endif()
if(ETLENS_EXECUTORCH_DIR)
  add_subdirectory(integrations/executorch)
endif()
if(ETLENS_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
