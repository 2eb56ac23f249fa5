# This folder stands alone: copy it into a project and add_subdirectory() it. For firmware without
# files, turn ETLENS_TRACER_FILES off.
option(ETLENS_TRACER_FILES "Build the tracer's file sink" ON)

add_library(etlens_tracer STATIC clock.cpp data_sink.cpp dump_writer.cpp filter.cpp record_log.cpp
                                 summary_writer.cpp tracer.cpp)
add_library(etlens::tracer ALIAS etlens_tracer)
if(ETLENS_TRACER_FILES)
  target_sources(etlens_tracer PRIVATE file_sink.cpp)
endif()
set_target_properties(etlens_tracer PROPERTIES CXX_STANDARD 17)
target_compile_features(etlens_tracer PUBLIC cxx_std_17)
