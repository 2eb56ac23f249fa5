# Builds against the headers and libraries in an executorch wheel. Its own CMake package needs a
# newer CMake than Debian 12's and pulls in CUDA, so the libraries are named here.
set(wheel ${ETLENS_EXECUTORCH_DIR})
set(libraries _threadpool _kernels_optimized _kernels_quantized _backend_xnnpack _etdump)
list(TRANSFORM libraries REPLACE "(.+)" "${wheel}/lib/libexecutorch\\1.so")

add_library(executorch_wheel INTERFACE IMPORTED GLOBAL)
target_include_directories(executorch_wheel INTERFACE
  ${wheel}/include ${wheel}/include/executorch/runtime/core/portable_type/c10)
target_compile_definitions(executorch_wheel INTERFACE
  C10_USING_CUSTOM_GENERATED_MACROS ET_EVENT_TRACER_ENABLED ET_USE_THREADPOOL)
# Kernels and backends register themselves as their libraries load, and nothing else refers to them.
target_link_libraries(executorch_wheel INTERFACE
  -Wl,--no-as-needed ${wheel}/lib/libexecutorch.so ${libraries} -Wl,--as-needed)
# The wheel has another release of FlatBuffers, whose inline functions ours must not replace.
target_link_options(executorch_wheel INTERFACE -Wl,--exclude-libs,ALL)

add_library(etlens_executorch STATIC executorch_tracer.cpp)
add_library(etlens::executorch ALIAS etlens_executorch)
etlens_warnings(etlens_executorch)
target_include_directories(etlens_executorch PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(etlens_executorch PUBLIC etlens::tracer executorch_wheel)

add_executable(etlens_runner runner.cpp runner_values.cpp serve.cpp)
etlens_warnings(etlens_runner)
file(STRINGS ${wheel}/version.py version REGEX "^__version__")
string(REGEX MATCH "[0-9][0-9.]+" version "${version}")
target_compile_definitions(etlens_runner PRIVATE ETLENS_EXECUTORCH_VERSION="${version}")
target_link_libraries(etlens_runner PRIVATE etlens etlens::executorch etlens_cli11)
set_target_properties(etlens_runner PROPERTIES OUTPUT_NAME etlens-executorch-runner
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
