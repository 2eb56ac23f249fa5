# Read by find_package(etlens). Defines etlens::etlens and etlens::tracer.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(ZLIB)

include(${CMAKE_CURRENT_LIST_DIR}/etlens-targets.cmake)
