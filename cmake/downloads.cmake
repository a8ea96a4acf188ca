# Libraries from source, for a system that has no packages of them here.
include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

set(debian https://deb.debian.org/debian/pool/main)

# Only their files are used, so SOURCE_SUBDIR names a folder that has no build of its own.
FetchContent_Declare(libdeflate SOURCE_SUBDIR lib
  URL ${debian}/libd/libdeflate/libdeflate_1.23.orig.tar.gz
      https://github.com/ebiggers/libdeflate/archive/refs/tags/v1.23.tar.gz
  URL_HASH SHA256=1ab18349b9fb0ce8a0ca4116bded725be7dcbfa709e19f6f983d99df1fb8b25f)

FetchContent_Declare(cmocka SOURCE_SUBDIR cmake
  URL ${debian}/c/cmocka/cmocka_1.1.7.orig.tar.xz
  URL_HASH SHA256=810570eb0b8d64804331f82b29ff47c790ce9cd6b163e98d47a4807047ecad82)

# `notices` lists NAME=FILE for the licence of each other project whose code is linked in.
function(install_notices folder)
  foreach(notice ${notices})
    string(REGEX MATCH "^([^=]+)=(.+)$" parts ${notice})
    install(FILES ${CMAKE_MATCH_2} DESTINATION ${folder} RENAME LICENSE.${CMAKE_MATCH_1}.txt)
  endforeach()
endfunction()
