# What `cmake --install` gives: the command, and a package that can be moved to another prefix.
# A wheel takes only the component `python`, from python/CMakeLists.txt.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS etlens_cli)

set_target_properties(etlens_tracer PROPERTIES EXPORT_NAME tracer)
install(TARGETS etlens etlens_tracer EXPORT etlens INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# A script, so that the includes are followed as they are at the time of installing.
set(header_dir ${CMAKE_INSTALL_INCLUDEDIR}/etlens)
install(CODE "set(etlens_header_dir \"${header_dir}\")")
install(SCRIPT cmake/InstallHeaders.cmake)

# The library holds fmt's body, so users must see the headers of that same release.
install(DIRECTORY ${etlens_fmt_INCLUDE_DIR}/fmt DESTINATION ${header_dir}/third_party)
target_include_directories(etlens INTERFACE $<INSTALL_INTERFACE:${header_dir}/third_party>)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/etlens)
install(EXPORT etlens NAMESPACE etlens:: FILE etlens-targets.cmake DESTINATION ${config_dir})
# Before 1.0, a minor release may break its users.
write_basic_package_version_file(etlens-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/etlens-config.cmake ${PROJECT_BINARY_DIR}/etlens-config-version.cmake
        DESTINATION ${config_dir})
