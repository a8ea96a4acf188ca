# libdeflate has the faster checksum, and is linked statically. zlib serves where it is missing.
find_path(LIBDEFLATE_INCLUDE libdeflate.h)
find_library(LIBDEFLATE_ARCHIVE libdeflate.a)

if(NNFERRY_DOWNLOAD)
  FetchContent_MakeAvailable(libdeflate)
  set(deflate_sources crc32.c deflate_decompress.c utils.c arm/cpu_features.c x86/cpu_features.c)
  list(TRANSFORM deflate_sources PREPEND ${libdeflate_SOURCE_DIR}/lib/)
  # Clang 22 no longer knows the name that this release gives to AVX-512, so the narrower checksum serves.
  set_source_files_properties(${deflate_sources} PROPERTIES COMPILE_OPTIONS -w
                              COMPILE_DEFINITIONS LIBDEFLATE_ASSEMBLER_DOES_NOT_SUPPORT_VPCLMULQDQ)
  target_sources(nnferry_objects PRIVATE ${deflate_sources})
  target_include_directories(nnferry_objects PRIVATE ${libdeflate_SOURCE_DIR})
  target_compile_definitions(nnferry_objects PRIVATE HAVE_LIBDEFLATE)
  list(APPEND notices libdeflate=${libdeflate_SOURCE_DIR}/COPYING)
elseif(NNFERRY_LIBDEFLATE AND LIBDEFLATE_INCLUDE AND LIBDEFLATE_ARCHIVE)
  target_include_directories(nnferry_objects PRIVATE ${LIBDEFLATE_INCLUDE})
  target_link_libraries(nnferry_objects PUBLIC ${LIBDEFLATE_ARCHIVE})
  target_compile_definitions(nnferry_objects PRIVATE HAVE_LIBDEFLATE)
  set(deflate_archive ${LIBDEFLATE_ARCHIVE})
else()
  find_package(ZLIB)
  if(NOT ZLIB_FOUND)
    message(FATAL_ERROR "nnferry needs libdeflate or zlib. Install one, as with `apt install libdeflate-dev`, "
                        "or have libdeflate downloaded with -DNNFERRY_DOWNLOAD=ON.")
  endif()
  target_link_libraries(nnferry_objects PUBLIC ZLIB::ZLIB)
  list(APPEND system_libraries z)
endif()
