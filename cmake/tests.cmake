# Each tests/c/NAME.c becomes tests/NAME, with the library's insides. Those named test_* are cmocka suites.
find_library(CMOCKA cmocka REQUIRED)
add_library(nnferry_internals STATIC)
target_link_libraries(nnferry_internals PUBLIC nnferry_objects)

file(GLOB test_sources CONFIGURE_DEPENDS tests/c/*.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE nnferry_internals ${CMOCKA})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
endforeach()

# Each examples/NAME.c or NAME.cpp becomes examples/NAME_c or NAME_cpp, on the public library alone.
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c examples/*.cpp)
foreach(source ${example_sources})
  get_filename_component(name ${source} NAME)
  string(REPLACE . _ name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE nnferry_library)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY examples)
endforeach()
