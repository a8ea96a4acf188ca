# Each tests/c/NAME.c becomes tests/NAME, with the library's insides. Those named test_* are cmocka suites.
find_library(CMOCKA cmocka REQUIRED)
add_library(nnferry_internals STATIC)
target_link_libraries(nnferry_internals PUBLIC nnferry_objects)

file(GLOB test_sources CONFIGURE_DEPENDS tests/c/*.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE nnferry_internals ${CMOCKA})
  target_compile_definitions(${name} PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
endforeach()

# The same tool as a build without libdeflate has it.
find_package(ZLIB REQUIRED)
add_executable(show_pt2_zlib tests/c/show_pt2.c src/codec/deflate.c)
target_link_libraries(show_pt2_zlib PRIVATE nnferry_internals ZLIB::ZLIB)
set_target_properties(show_pt2_zlib PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)

target_link_options(test_faults PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=free,--wrap=write)

# Each tests/fuzz/NAME.c becomes fuzz/NAME, where the flags instrument the code for libFuzzer.
if(CMAKE_C_FLAGS MATCHES fuzzer-no-link)
  file(GLOB fuzzer_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
  foreach(source ${fuzzer_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} PRIVATE nnferry_internals -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY fuzz)
  endforeach()
endif()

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
