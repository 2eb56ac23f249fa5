# Warnings, the compiler cache, and how a target collects its sources.

find_program(ETLENS_CCACHE ccache)
if(ETLENS_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, two checkouts share their cached objects. ccache hashes the locale, and
  # where there is none Python sets LC_CTYPE, which would part pip's builds from the others.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env --unset=LC_CTYPE CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_NOHASHDIR=1 ${ETLENS_CCACHE})
endif()

if(MSVC OR (MINGW AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13))
  # Earlier ones misread UTF-8 in paths.
  message(FATAL_ERROR "On Windows, etlens needs MinGW with GCC 13 or later, such as MSYS2's UCRT64.")
elseif(MINGW)
  # GCC does not align the stack for AVX there, and a batch has more sections than a plain object.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-muse-unaligned-vector-move,-mbig-obj>)
  # No DLL of MinGW's is needed then. The stack is as large as on Linux.
  add_link_options(-static LINKER:--stack,8388608)
endif()

function(etlens_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  # GCC 12 reports these two inside std::string and std::variant, on correct code.
  target_compile_options(${target} PRIVATE
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)
  if(ETLENS_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# Adds the .cpp files that follow to a target. A unity build compiles them in batches of
# CMAKE_UNITY_BUILD_BATCH_SIZE, or as one unit if that is 0. No batch spans two groups, since names
# in anonymous namespaces are unique only within one.
function(etlens_source_group target group)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_sources(${target} PRIVATE ${ARGN})
  set(count 0)
  set(batch 0)
  foreach(source IN LISTS ARGN)
    if(CMAKE_UNITY_BUILD_BATCH_SIZE GREATER 0)
      math(EXPR batch "${count} / ${CMAKE_UNITY_BUILD_BATCH_SIZE}")
      math(EXPR count "${count} + 1")
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group}_${batch})
  endforeach()
endfunction()

# Adds every .cpp below the given folders, each as one group. A subfolder that is named after its
# parent is a group of its own.
function(etlens_folders target)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    string(MAKE_C_IDENTIFIER ${folder} group)
    etlens_source_group(${target} ${group} ${sources})
  endforeach()
endfunction()
