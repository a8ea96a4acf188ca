if(SKBUILD) # A wheel: the command goes on the PATH, and the library beside the module that loads it.
  install(TARGETS nnferry_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(PROGRAMS $<TARGET_FILE:nnferry_library> DESTINATION nnferry)
  install_notices(${SKBUILD_METADATA_DIR}/licenses)
  install(FILES share/nnferry.1 DESTINATION ${SKBUILD_DATA_DIR}/share/man/man1)
  install(FILES share/nnferry.bash DESTINATION ${SKBUILD_DATA_DIR}/share/bash-completion/completions RENAME nnferry)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/nnferry)

set_target_properties(nnferry_library PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
install(TARGETS nnferry_command)
install(TARGETS nnferry_library ${static_library} EXPORT nnferry INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES share/nnferry.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES share/nnferry.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME nnferry)

# `verify` and `testcase` look for the Python package in this folder, beside the library. Windows lets few users make a
# link; without it, a command in the build folder uses the installed package.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/nnferry-python SYMBOLIC RESULT linked)
install(DIRECTORY python/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/nnferry-python PATTERN __pycache__ EXCLUDE)

install(EXPORT nnferry NAMESPACE nnferry:: FILE nnferry-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(nnferry-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/nnferry-config-version.cmake DESTINATION ${package_dir})

# Paths are relative to the file itself, so `cmake --install --prefix` and a moved tree both work.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM system_libraries REPLACE "^([^-].*)$" "-l\\1" OUTPUT_VARIABLE pc_private)
list(JOIN pc_private " " pc_private)
configure_file(cmake/nnferry.pc.in nnferry.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/nnferry.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
