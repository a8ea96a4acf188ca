cmake_minimum_required(VERSION 3.18)
project(nnferry VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Converts neural networks from PyTorch and ONNX to the runtimes they ship on")

option(NNFERRY_WERROR "Treat warnings as errors" OFF)
option(NNFERRY_TESTS "Build the C tests and the examples" OFF)
option(NNFERRY_LIBDEFLATE "Use libdeflate where it is installed, and not zlib" ON)
option(NNFERRY_DOWNLOAD "Download and build libdeflate and cmocka, and look for no installed ones" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction stays off so that folded constants have the same bits under every compiler and CPU.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
                    $<$<BOOL:${NNFERRY_WERROR}>:-Werror>)
add_compile_definitions(_DEFAULT_SOURCE)

include(cmake/system.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli/|web/|os/(posix|windows|web))[^/]*$")
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c src/os/${system}_command.c)
file(GLOB system_sources CONFIGURE_DEPENDS src/os/${system}*.c)
list(REMOVE_ITEM system_sources ${command_sources})

add_library(nnferry_objects OBJECT ${library_sources} ${system_sources})
target_include_directories(nnferry_objects PUBLIC include src)
target_compile_definitions(nnferry_objects PRIVATE NNFERRY_BUILDING ${library_definitions})
target_link_libraries(nnferry_objects PUBLIC ${system_libraries})
set_property(SOURCE src/base/version.c PROPERTY COMPILE_DEFINITIONS NNFERRY_VERSION="${PROJECT_VERSION}")

include(cmake/embed.cmake)
file(GLOB_RECURSE embedded_files CONFIGURE_DEPENDS src/*.html src/*.py)
embed_files(nnferry_objects ${embedded_files})

include(cmake/downloads.cmake)
include(cmake/deflate.cmake)

if(system STREQUAL "web")
  include(cmake/web.cmake)
  return()
endif()

add_library(nnferry_library SHARED)
set_target_properties(nnferry_library PROPERTIES OUTPUT_NAME nnferry EXPORT_NAME nnferry)
target_link_libraries(nnferry_library PRIVATE nnferry_objects)
target_include_directories(nnferry_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
if(NOT APPLE AND NOT WIN32) # Otherwise it would export libdeflate's names too.
  target_link_options(nnferry_library PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()

# The command holds its own copy of the library, so it is one file that runs anywhere.
add_executable(nnferry_command ${command_sources})
target_link_libraries(nnferry_command PRIVATE nnferry_objects)
set_target_properties(nnferry_command PROPERTIES OUTPUT_NAME nnferry)

include(cmake/static.cmake)
include(cmake/install.cmake)
if(NNFERRY_TESTS)
  include(cmake/tests.cmake)
endif()
