# libdeflate is linked statically. Its archive must also fit in a shared library, which not every build of it does.
find_path(LIBDEFLATE_INCLUDE libdeflate.h)
find_library(LIBDEFLATE_ARCHIVE libdeflate.a)

if(LIBDEFLATE_INCLUDE AND LIBDEFLATE_ARCHIVE)
  target_include_directories(nnferry_objects PRIVATE ${LIBDEFLATE_INCLUDE})
  target_link_libraries(nnferry_objects PUBLIC ${LIBDEFLATE_ARCHIVE})
  target_compile_definitions(nnferry_objects PUBLIC HAVE_LIBDEFLATE)
  if(NOT APPLE)
    target_link_options(nnferry_objects PUBLIC LINKER:--exclude-libs,ALL)
  endif()
else()
  message(STATUS "libdeflate.a was not found: checksums will be slower, and deflated archives refused")
endif()
