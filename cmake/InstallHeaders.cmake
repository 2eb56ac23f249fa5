# Installs the headers in the table of docs/cpp-api.md, and all that those include, into
# `etlens_header_dir`. Every other header is internal.

cmake_policy(VERSION 3.24)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
cmake_path(ABSOLUTE_PATH etlens_header_dir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")

file(READ "${root}/docs/cpp-api.md" page)
string(REGEX MATCHALL "\n\\| `[^`]+\\.h`" waiting "${page}")
list(TRANSFORM waiting REPLACE ".*`(.+)`" "\\1")

set(installed "")
while(waiting)
  list(POP_FRONT waiting header)
  if(header IN_LIST installed)
    continue()
  endif()
  list(APPEND installed ${header})
  cmake_path(GET header PARENT_PATH folder)
  file(INSTALL "${root}/src/${header}" DESTINATION "${etlens_header_dir}/${folder}")

  # The tracer's headers name each other in quotes, so that their folder can be copied alone.
  file(STRINGS "${root}/src/${header}" includes REGEX "^#include (<etlens/|\")")
  list(TRANSFORM includes REPLACE "^#include <etlens/([^>]+)>.*" "\\1")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "${folder}/\\1")
  list(APPEND waiting ${includes})
endwhile()
