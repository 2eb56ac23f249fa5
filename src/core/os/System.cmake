# A group of its own, which keeps the system's headers and their macros out of all other code.
if(WIN32)
  set(system windows)
  # With 64-bit file offsets, and without the macros min and max.
  target_compile_definitions(etlens PRIVATE _FILE_OFFSET_BITS=64 NOMINMAX WIN32_LEAN_AND_MEAN)
  target_link_libraries(etlens PRIVATE ws2_32)
else()
  set(system posix)
endif()
file(GLOB system_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp
     ${CMAKE_CURRENT_LIST_DIR}/${system}/*.cpp)
etlens_source_group(etlens core_os ${system_sources})
