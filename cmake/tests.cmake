# Each tests/c/NAME.c becomes tests/NAME, with the library's insides. Those named test_* are cmocka suites.
if(NNFERRY_DOWNLOAD)
  FetchContent_MakeAvailable(cmocka)
  set(CMOCKA cmocka)
  add_library(cmocka STATIC ${cmocka_SOURCE_DIR}/src/cmocka.c)
  target_include_directories(cmocka SYSTEM PUBLIC ${cmocka_SOURCE_DIR}/include)
  target_compile_definitions(cmocka PUBLIC CMOCKA_STATIC PRIVATE HAVE_SIGNAL_H HAVE_INTTYPES_H HAVE_STRINGS_H)
  # It does not see that musl has uintptr_t.
  target_compile_definitions(cmocka PUBLIC $<$<PLATFORM_ID:Linux>:_UINTPTR_T_DEFINED>)
  target_compile_options(cmocka PRIVATE -w)
else()
  find_library(CMOCKA cmocka REQUIRED)
endif()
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

# CTest runs the suites, each in an empty folder, and the golden cases. The target `checks` builds what it needs.
enable_testing()
add_custom_target(checks)
file(GLOB suites CONFIGURE_DEPENDS tests/c/test_*.c)
foreach(source ${suites})
  get_filename_component(name ${source} NAME_WE)
  add_dependencies(checks ${name})
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DSUITE=$<TARGET_FILE:${name}> -DFOLDER=${PROJECT_BINARY_DIR}/scratch/${name}
                                -DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR} -P ${CMAKE_CURRENT_LIST_DIR}/run_suite.cmake)
endforeach()
add_dependencies(checks golden)
add_test(NAME golden COMMAND ${CMAKE_COMMAND} -DGOLDEN=$<TARGET_FILE:golden> -DCASES=${PROJECT_SOURCE_DIR}/tests/golden
                             -DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR} -P ${CMAKE_CURRENT_LIST_DIR}/run_golden.cmake)

# The same tool as a build without libdeflate has it.
find_package(ZLIB)
if(ZLIB_FOUND AND NOT CMAKE_CROSSCOMPILING)
  add_executable(show_pt2_zlib tests/c/show_pt2.c src/codec/deflate.c)
  target_link_libraries(show_pt2_zlib PRIVATE nnferry_internals ZLIB::ZLIB)
  set_target_properties(show_pt2_zlib PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
endif()

# The two files that allocate and that write, compiled again to call what test_faults defines.
add_library(failing_calls OBJECT src/base/context.c src/base/output_file.c)
target_include_directories(failing_calls PRIVATE include src)
target_compile_definitions(failing_calls PRIVATE malloc=failing_malloc calloc=failing_calloc free=counted_free
                                                 os_write=failing_write)
target_link_libraries(test_faults PRIVATE failing_calls)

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
set(example_globs examples/*.c)
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER AND NOT ZIG_TARGET)
  enable_language(CXX)
  set(CMAKE_CXX_STANDARD 17)
  list(APPEND example_globs examples/*.cpp)
endif()
file(GLOB example_sources CONFIGURE_DEPENDS ${example_globs})
foreach(source ${example_sources})
  get_filename_component(name ${source} NAME)
  string(REPLACE . _ name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE nnferry_library)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY examples)
endforeach()
