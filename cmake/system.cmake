# Sets `system`, which is how the names of its files in src/os start, and what the library needs there.
if(MSVC)
  message(FATAL_ERROR "nnferry needs GCC or Clang. `pip install .` brings its own compiler; see docs/installing.md.")
elseif(WIN32)
  set(system windows)
  set(CMAKE_C_EXTENSIONS ON) # Otherwise <math.h> hides M_PI and the Bessel functions.
  # Microsoft's printf rounds a tie otherwise than the rest do, and its releases differ among themselves.
  set(library_definitions __USE_MINGW_ANSI_STDIO=1)
elseif(CMAKE_SYSTEM_NAME STREQUAL "WASI")
  set(system web)
  set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
else()
  set(system posix)
  set(system_libraries -pthread m ${CMAKE_DL_LIBS})
endif()
