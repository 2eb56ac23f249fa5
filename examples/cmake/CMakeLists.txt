# A project that uses an installed etlens:
#
#     cmake -S examples/cmake -B build-example -DCMAKE_PREFIX_PATH=PREFIX
#     cmake --build build-example
cmake_minimum_required(VERSION 3.24)
project(etlens_example LANGUAGES CXX)

find_package(etlens 0.1 REQUIRED)

add_executable(run_model run_model.cpp)
target_link_libraries(run_model PRIVATE etlens::etlens)

add_executable(trace_spans trace_spans.cpp)
target_link_libraries(trace_spans PRIVATE etlens::tracer)
