# Headers are included as <etlens/core/error.h>, here as by users.
set(include_dir ${PROJECT_BINARY_DIR}/include)
set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${include_dir} ${generated_dir})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_dir}/etlens SYMBOLIC)

file(GLOB_RECURSE schemas CONFIGURE_DEPENDS *.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(
    OUTPUT ${generated_dir}/${name}_generated.h
    COMMAND ${ETLENS_FLATC} --cpp --scoped-enums -o ${generated_dir} ${schema}
    DEPENDS ${schema})
  list(APPEND generated_headers ${generated_dir}/${name}_generated.h)
endforeach()

# Defines `function`, which `header` declares, to give the files in `folder`.
function(etlens_embed folder header function)
  string(MAKE_C_IDENTIFIER ${function} name)
  set(script ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake)
  file(GLOB files LIST_DIRECTORIES false CONFIGURE_DEPENDS ${folder}/*)
  add_custom_command(
    OUTPUT ${generated_dir}/${name}.cpp
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder} -DHEADER=${header}
            -DFUNCTION=${function} -DOUTPUT=${generated_dir}/${name}.cpp -P ${script}
    DEPENDS ${files} ${script})
  set(embedded_sources ${embedded_sources} ${generated_dir}/${name}.cpp PARENT_SCOPE)
endfunction()

etlens_embed(views/report/page views/report/page_files.h report_page_files)
etlens_embed(devices/scripts devices/scripts.h devices::scripts)
add_custom_target(etlens_generated DEPENDS ${generated_headers} ${embedded_sources})

add_subdirectory(tracer)
etlens_warnings(etlens_tracer)
target_include_directories(etlens_tracer PUBLIC $<BUILD_INTERFACE:${include_dir}>)

add_library(etlens STATIC ${embedded_sources})
add_library(etlens::etlens ALIAS etlens)
add_dependencies(etlens etlens_generated)
etlens_folders(etlens graph program trace formats planner ir passes targets runtime evaluator
               compiler/functionalize compiler/decompose compiler/llm delegates api devices quantizer
               analysis views viewer commands delegates/xnnpack/compile ops/math ops/data
               ops/layers)
file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
etlens_source_group(etlens core ${core_sources})
# It specializes templates, which must come before any use of them.
set_source_files_properties(core/fmt_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
include(core/os/System.cmake)
# These have the loops over every weight, which -O2 alone leaves scalar. The results are the same.
set_source_files_properties(quantizer/histogram.cpp quantizer/rounding.cpp PROPERTIES
                            COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")
file(GLOB graph_format_sources CONFIGURE_DEPENDS delegates/cpu_backend/*.cpp delegates/tosa/*.cpp
     delegates/vulkan/*.cpp)
etlens_source_group(etlens graph_formats ${graph_format_sources})
file(GLOB compiler_sources CONFIGURE_DEPENDS compiler/*.cpp)
etlens_source_group(etlens compiler ${compiler_sources})
include(ops/tuned/Tuned.cmake)
file(GLOB ops_sources CONFIGURE_DEPENDS ops/*.cpp)
etlens_source_group(etlens ops ${ops_sources})
etlens_warnings(etlens)
target_compile_features(etlens PUBLIC cxx_std_20)
target_include_directories(etlens PUBLIC $<BUILD_INTERFACE:${include_dir}>)
target_include_directories(etlens SYSTEM PUBLIC $<BUILD_INTERFACE:${generated_dir}>)
target_link_libraries(etlens
  PUBLIC etlens_tracer $<BUILD_INTERFACE:etlens_fmt> $<BUILD_INTERFACE:etlens_flatbuffers>
         Threads::Threads
  PRIVATE $<BUILD_INTERFACE:etlens_rapidjson> $<BUILD_INTERFACE:etlens_xxhash> ZLIB::ZLIB
          $<BUILD_INTERFACE:etlens_fast_float>)

add_executable(etlens_cli)
etlens_folders(etlens_cli cli)
etlens_warnings(etlens_cli)
# Parsing options takes no time to speak of, but optimizing CLI11 does.
target_compile_options(etlens_cli PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(etlens_cli PRIVATE ETLENS_VERSION="${PROJECT_VERSION}")
target_link_libraries(etlens_cli PRIVATE etlens etlens_cli11)
if(ETLENS_JEMALLOC AND ETLENS_JEMALLOC_LIBRARY)
  target_link_libraries(etlens_cli PRIVATE ${ETLENS_JEMALLOC_LIBRARY} ${CMAKE_DL_LIBS})
endif()
if(WIN32)
  enable_language(RC)
  target_sources(etlens_cli PRIVATE cli/windows.rc)
endif()
set_target_properties(etlens_cli PROPERTIES OUTPUT_NAME etlens
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
