find_package(GTest REQUIRED)

# One test program for each folder here. The command line is tested from Python, in cli/.
function(etlens_tests folder)
  set(target test_${folder})
  add_executable(${target})
  etlens_folders(${target} ${folder})
  etlens_warnings(${target})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE etlens GTest::gmock GTest::gtest_main ${ARGN})
  # Optimizing test bodies costs more time than it saves.
  target_compile_options(${target} PRIVATE -O0)
  add_test(NAME ${folder} COMMAND ${target} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

foreach(folder IN ITEMS core graph program formats ops planner runtime passes compiler evaluator quantizer
                        analysis tracer tuned views threads fuzz)
  etlens_tests(${folder})
endforeach()
# Under the sanitizers this one takes longer than all the others together, so it runs in halves.
add_test(NAME fuzz_rest COMMAND test_fuzz WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(fuzz PROPERTIES COST 2 ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=0")
set_tests_properties(fuzz_rest PROPERTIES COST 2 ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=1")
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_executable(etlens-fuzzer EXCLUDE_FROM_ALL fuzz/seeds.cpp fuzz/targets.cpp)
  etlens_folders(etlens-fuzzer libfuzzer)
  etlens_warnings(etlens-fuzzer)
  target_include_directories(etlens-fuzzer PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(etlens-fuzzer PRIVATE etlens -fsanitize=fuzzer)
endif()
if(ETLENS_EXECUTORCH_DIR)
  etlens_tests(integrations etlens::executorch)
  target_sources(test_integrations PRIVATE ops/cases.cpp
                 ${PROJECT_SOURCE_DIR}/integrations/executorch/runner_values.cpp)
endif()
