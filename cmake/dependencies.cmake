# Finds what this build needs, and sets builds_compiler if that is all of tgjit.

function(tgjit_require condition what package)
  if(NOT ${condition})
    message(FATAL_ERROR "tgjit needs ${what}. On Debian and Ubuntu: apt-get install ${package}")
  endif()
endfunction()

set(builds_compiler OFF)
if(TGJIT_USE_INSTALLED)
  find_package(tgjit ${PROJECT_VERSION} EXACT CONFIG REQUIRED COMPONENTS compiler command)
  return()
endif()

find_package(Threads REQUIRED)
find_package(OpenMP COMPONENTS C)
tgjit_require(OpenMP_C_FOUND "OpenMP, which comes with GCC but not with Clang" libomp-19-dev)
if(TGJIT_RUNTIME_ONLY)
  return()
endif()

set(builds_compiler ON)
find_package(PkgConfig)
tgjit_require(PKG_CONFIG_FOUND pkg-config pkg-config)
pkg_check_modules(JANSSON IMPORTED_TARGET jansson)
tgjit_require(JANSSON_FOUND "Jansson, the JSON library" libjansson-dev)
pkg_check_modules(XXHASH libxxhash)
tgjit_require(XXHASH_FOUND "xxHash's header" libxxhash-dev)
include(cmake/llvm.cmake)
