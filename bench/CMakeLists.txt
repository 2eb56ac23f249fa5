# What `./dev bench` builds: the tool, and the benchmarks that call C++ directly.
add_custom_target(benchmarks DEPENDS etlens_cli)

if(ETLENS_EXECUTORCH_DIR)
  add_executable(tracer_costs EXCLUDE_FROM_ALL tracer_costs.cpp)
  etlens_warnings(tracer_costs)
  target_link_libraries(tracer_costs PRIVATE etlens::executorch)
  add_dependencies(benchmarks tracer_costs)
endif()
