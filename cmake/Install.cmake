# What `cmake --install` gives: the command, and a package that can be moved to another prefix.
# A wheel takes only the component `python`, from python/CMakeLists.txt.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS etlens_cli)

set_target_properties(etlens_tracer PROPERTIES EXPORT_NAME tracer)
install(TARGETS etlens etlens_tracer EXPORT etlens INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# The headers that need CLI11, FlatBuffers or Highway are internal, so users need none of those.
set(header_dir ${CMAKE_INSTALL_INCLUDEDIR}/etlens)
install(DIRECTORY src/ DESTINATION ${header_dir} FILES_MATCHING PATTERN *.h
        REGEX "/src/(cli|formats/flatbuffer\\.h|ops/tuned/simd|views/report/page)$" EXCLUDE)
install(FILES src/ops/tuned/simd/kernels.h DESTINATION ${header_dir}/ops/tuned/simd)

# The library holds fmt's body, so users must see the headers of that same release.
install(DIRECTORY ${etlens_fmt_INCLUDE_DIR}/fmt DESTINATION ${header_dir}/third_party)
target_include_directories(etlens INTERFACE $<INSTALL_INTERFACE:${header_dir}/third_party>)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/etlens)
install(EXPORT etlens NAMESPACE etlens:: FILE etlens-targets.cmake DESTINATION ${config_dir})
# Before 1.0, a minor release may break its users.
write_basic_package_version_file(etlens-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/etlens-config.cmake ${PROJECT_BINARY_DIR}/etlens-config-version.cmake
        DESTINATION ${config_dir})
