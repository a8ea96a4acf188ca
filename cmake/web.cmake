# The web page: the library as WebAssembly, beside the files of web/. `cmake --install` makes the static folder.
set(features -msimd128 -mexception-handling "SHELL:-mllvm -wasm-enable-sjlj")
target_compile_options(nnferry_objects PUBLIC ${features})

add_executable(nnferry_web src/web/page.c)
target_link_libraries(nnferry_web PRIVATE nnferry_objects)
set_target_properties(nnferry_web PROPERTIES OUTPUT_NAME nnferry SUFFIX .wasm)

set(exports version create set check_options convert inspect targets option_at error text json)
list(TRANSFORM exports PREPEND LINKER:--export=nnferry_)
math(EXPR stack_size "8 << 20")
target_link_options(nnferry_web PRIVATE ${features} -mexec-model=reactor LINKER:-z,stack-size=${stack_size} ${exports})

install(FILES $<TARGET_FILE:nnferry_web> DESTINATION .)
install(DIRECTORY web/ DESTINATION . FILES_MATCHING PATTERN *.html PATTERN *.css PATTERN *.js)

# One page of licences, which the page links to.
set(licences ${PROJECT_BINARY_DIR}/licences.txt)
file(WRITE ${licences} "")
foreach(notice nnferry=${PROJECT_SOURCE_DIR}/LICENSE ${notices})
  string(REGEX MATCH "^([^=]+)=(.+)$" parts ${notice})
  file(READ ${CMAKE_MATCH_2} text)
  file(APPEND ${licences} "======== ${CMAKE_MATCH_1} ========\n\n${text}\n")
endforeach()
install(FILES ${licences} DESTINATION .)
