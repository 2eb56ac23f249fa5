# The extension module and its stub. In a wheel they are installed, with the command. For
# development they are built into python/etlens, beside links to the package's sources, so that
# PYTHONPATH and mypy can point there.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(SKBUILD)
  # pip unpacks nanobind into a new folder for each build, where ccache would never recognize it.
  cmake_path(GET nanobind_ROOT PARENT_PATH unpacked)
  file(COPY ${unpacked}/ DESTINATION ${PROJECT_BINARY_DIR}/nanobind)
  set(nanobind_DIR ${PROJECT_BINARY_DIR}/nanobind/cmake)
endif()
find_package(nanobind CONFIG REQUIRED)

# In a domain of its own, its translator of exceptions does not see those of other extensions.
nanobind_add_module(etlens_python NB_DOMAIN etlens NB_STATIC STABLE_ABI NB_SUPPRESS_WARNINGS)
# nanobind's own sources are not ours to lint.
get_directory_property(nanobind_library BUILDSYSTEM_TARGETS)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
set_target_properties(${nanobind_library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
etlens_folders(etlens_python native)
etlens_warnings(etlens_python)
target_compile_definitions(etlens_python PRIVATE ETLENS_VERSION="${PROJECT_VERSION}")
target_link_libraries(etlens_python PRIVATE etlens)
if(LINUX)
  # Our copies of fmt and zlib must not meet those of another extension.
  target_link_options(etlens_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

set(package_dir ${PROJECT_BINARY_DIR}/python/etlens)
set_target_properties(etlens_python PROPERTIES OUTPUT_NAME _native
                                               LIBRARY_OUTPUT_DIRECTORY ${package_dir})
nanobind_add_stub(etlens_python_stub MODULE _native PYTHON_PATH ${package_dir}
                  OUTPUT ${package_dir}/_native.pyi DEPENDS etlens_python)
if(SKBUILD)
  install(TARGETS etlens_python LIBRARY DESTINATION etlens COMPONENT python)
  install(FILES ${package_dir}/_native.pyi DESTINATION etlens COMPONENT python)
  install(TARGETS etlens_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
else()
  file(MAKE_DIRECTORY ${package_dir})
  file(GLOB earlier_entries ${package_dir}/*)
  foreach(entry IN LISTS earlier_entries)
    if(IS_SYMLINK ${entry})  # Its source may be gone.
      file(REMOVE ${entry})
    endif()
  endforeach()
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/etlens etlens/*)
  list(REMOVE_ITEM entries __pycache__)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/etlens/${entry} ${package_dir}/${entry} SYMBOLIC)
  endforeach()
endif()
