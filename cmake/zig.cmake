# A toolchain file for Zig's C compiler, which is Clang with the C libraries of every system that nnferry ships for:
#
#   cmake --toolchain cmake/zig.cmake -DZIG_TARGET=x86_64-windows-gnu -DZIG_PYTHON=python
#
# ZIG_PYTHON is a Python that has the package `ziglang`. In a wheel's build it is the one that builds the wheel.
if(NOT ZIG_FOLDER)
  if(NOT ZIG_PYTHON)
    set(ZIG_PYTHON ${Python_EXECUTABLE})
  endif()
  execute_process(COMMAND ${ZIG_PYTHON} -X utf8 -c "import ziglang; print(ziglang.__path__[0])"
                  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF8 COMMAND_ERROR_IS_FATAL ANY)
  file(TO_CMAKE_PATH "${found}" found)
  set(ZIG_FOLDER ${found} CACHE PATH "The folder of the Python package ziglang")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG_FOLDER ZIG_TARGET)
find_program(ZIG zig PATHS ${ZIG_FOLDER} NO_DEFAULT_PATH REQUIRED)

set(name_of_linux Linux)
set(name_of_windows Windows)
set(name_of_macos Darwin)
set(name_of_wasi WASI)
string(REGEX MATCH "^([^-]+)-([a-z]+)" parts "${ZIG_TARGET}")
set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_MATCH_1})
set(zig_system ${CMAKE_MATCH_2})
set(CMAKE_SYSTEM_NAME ${name_of_${zig_system}})
if(NOT CMAKE_SYSTEM_NAME)
  message(FATAL_ERROR "Set ZIG_TARGET to a target for linux, windows, macos or wasi, such as x86_64-windows-gnu.")
endif()

set(CMAKE_C_COMPILER ${ZIG} cc --target=${ZIG_TARGET})
set(CMAKE_RC_COMPILER ${ZIG}) # CMake asks for one, but there are no resources.
set(CMAKE_AR ${ZIG} CACHE FILEPATH "")
set(CMAKE_C_CREATE_STATIC_LIBRARY "<CMAKE_AR> ar qcs <TARGET> <OBJECTS>")
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
# The linker strips. These are the host's tools, and nothing is left for them to do.
set(CMAKE_STRIP "" CACHE FILEPATH "")
set(CMAKE_INSTALL_NAME_TOOL ${ZIG} CACHE FILEPATH "")
set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)

# Left to itself, Zig drops assertions when it optimizes, and adds debug information.
set(CMAKE_C_FLAGS_INIT "-UNDEBUG -g0")
set(CMAKE_EXE_LINKER_FLAGS_INIT -s)
set(CMAKE_SHARED_LINKER_FLAGS_INIT -s)

set(NNFERRY_DOWNLOAD ON CACHE BOOL "")

# Zig links its own run-time library, whose mathematics come from musl, and the static part of each C library.
set(libc ${ZIG_FOLDER}/lib/libc)
set(notices_of_linux glibc=${libc}/glibc/LICENSES)
set(notices_of_windows mingw-w64=${libc}/mingw/COPYING gdtoa=${CMAKE_BINARY_DIR}/gdtoa.txt)
set(notices_of_wasi wasi-libc=${libc}/wasi/LICENSE-MIT cloudlibc=${libc}/wasi/libc-bottom-half/cloudlibc/LICENSE)
set(notices zig=${ZIG_FOLDER}/LICENSE musl=${libc}/musl/COPYRIGHT ${notices_of_${zig_system}})

# MinGW's printf converts numbers with gdtoa, whose notice is only at the head of its sources.
if(zig_system STREQUAL "windows")
  file(READ ${libc}/mingw/gdtoa/gdtoa.c source)
  string(REGEX MATCH "The author of this software[^*]+" notice "${source}")
  file(WRITE ${CMAKE_BINARY_DIR}/gdtoa.txt "${notice}")
endif()
