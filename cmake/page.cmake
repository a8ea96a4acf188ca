# The page of the HTML report is part of the library, as a list of bytes.
set(page ${PROJECT_SOURCE_DIR}/src/report/report.html)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/report_page.inc CONTENT "${bytes}\n")
set_property(SOURCE src/report/report.c PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR})
