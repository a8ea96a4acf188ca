# libnnferry.a holds one object, linked beforehand, in which every name but the public ones is local. So it cannot clash
# with an app's own names, or with its copy of libdeflate. Windows' linkers cannot make such an object, and Zig's
# builds are for wheels, which have no use for one.
if(WIN32 OR ZIG_TARGET OR SKBUILD)
  return()
endif()

set(whole ${PROJECT_BINARY_DIR}/nnferry.o)
separate_arguments(driver_flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES "Clang")
  list(APPEND driver_flags --target=${CMAKE_C_COMPILER_TARGET})
endif()
if(APPLE)
  foreach(architecture ${CMAKE_OSX_ARCHITECTURES})
    list(APPEND driver_flags -arch ${architecture})
  endforeach()
  if(CMAKE_OSX_SYSROOT)
    list(APPEND driver_flags -isysroot ${CMAKE_OSX_SYSROOT})
  endif()
  list(APPEND driver_flags "-Wl,-exported_symbol,_nnferry_*")
else()
  set(localize COMMAND ${CMAKE_OBJCOPY} --wildcard "--keep-global-symbol=nnferry_*" ${whole})
endif()

add_custom_command(OUTPUT ${whole}
  COMMAND ${CMAKE_C_COMPILER} ${driver_flags} -r -nostdlib -o ${whole} $<TARGET_OBJECTS:nnferry_objects> ${deflate_archive}
  ${localize}
  DEPENDS nnferry_objects $<TARGET_OBJECTS:nnferry_objects> COMMAND_EXPAND_LISTS VERBATIM)

add_library(nnferry_static STATIC ${whole})
set_target_properties(nnferry_static PROPERTIES OUTPUT_NAME nnferry EXPORT_NAME static LINKER_LANGUAGE C)
target_include_directories(nnferry_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(nnferry_static INTERFACE ${system_libraries})
set(static_library nnferry_static)
