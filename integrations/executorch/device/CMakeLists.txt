# The runner for a phone or a board: one file, built with ExecuTorch's own sources. docs/devices.md
# has the command for Android.
cmake_minimum_required(VERSION 3.24)
project(etlens_device_runner C CXX)
set(CMAKE_CXX_STANDARD 17)

set(EXECUTORCH_DIR "" CACHE PATH "A checkout of ExecuTorch, with its submodules")
# Turn on any other backend that your programs use, such as EXECUTORCH_BUILD_VULKAN.
foreach(feature ENABLE_EVENT_TRACER ENABLE_LOGGING BUILD_DEVTOOLS BUILD_XNNPACK
                BUILD_KERNELS_OPTIMIZED BUILD_KERNELS_QUANTIZED BUILD_KERNELS_LLM
                BUILD_EXTENSION_DATA_LOADER BUILD_EXTENSION_FLAT_TENSOR BUILD_EXTENSION_MODULE
                BUILD_EXTENSION_NAMED_DATA_MAP BUILD_EXTENSION_TENSOR)
  set(EXECUTORCH_${feature} ON CACHE BOOL "")
endforeach()
add_subdirectory(${EXECUTORCH_DIR} executorch EXCLUDE_FROM_ALL)
file(STRINGS ${EXECUTORCH_DIR}/version.txt version)

cmake_path(SET sources NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../../src)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${sources} ${PROJECT_BINARY_DIR}/include/etlens SYMBOLIC)
file(GLOB tracer_sources ${sources}/tracer/*.cpp)

add_executable(etlens-runner main.cpp ../serve.cpp ../executorch_tracer.cpp ${tracer_sources})
target_include_directories(etlens-runner PRIVATE ${PROJECT_BINARY_DIR}/include)
target_compile_definitions(etlens-runner PRIVATE ET_EVENT_TRACER_ENABLED
                                                 ETLENS_EXECUTORCH_VERSION="${version}")
target_link_libraries(etlens-runner PRIVATE executorch executorch_backends executorch_kernels
                                            extension_module_static extension_tensor extension_threadpool)
