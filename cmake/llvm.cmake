# Finds LLVM 19 to 22, and sets llvm_library. -DLLVM_DIR=<prefix>/lib/cmake/llvm chooses among several.

# LLVM's package accepts neither a bare major version nor a range, so ask for each release in turn.
# A miss forgets LLVM_DIR, which the next try needs again.
set(chosen_llvm "${LLVM_DIR}")
foreach(major RANGE 19 22)
  if(chosen_llvm)
    find_package(LLVM ${major}.1 QUIET CONFIG PATHS "${chosen_llvm}" NO_DEFAULT_PATH)
  else()
    find_package(LLVM ${major}.1 QUIET CONFIG PATHS /usr/lib/llvm-${major})
  endif()
  if(LLVM_FOUND)
    break()
  endif()
endforeach()

if(chosen_llvm AND NOT LLVM_FOUND)
  message(FATAL_ERROR "tgjit needs LLVM 19 to 22, and LLVM_DIR names none of them: ${chosen_llvm}")
endif()
tgjit_require(LLVM_FOUND "LLVM 19 to 22 (LLVM_DIR names one in an unusual place)" llvm-19-dev)
message(STATUS "Using LLVM ${LLVM_PACKAGE_VERSION} from ${LLVM_DIR}")

if(TGJIT_STATIC_LLVM)
  if(TGJIT_INSTALL)
    message(FATAL_ERROR "TGJIT_STATIC_LLVM is for the wheel, and has no install rules: set TGJIT_INSTALL=OFF.")
  endif()
  llvm_map_components_to_libnames(llvm_library OrcJIT Passes X86CodeGen AArch64CodeGen)
  list(APPEND llvm_library stdc++)
  # Most of LLVM is never called, and with it go the libraries that only those parts need.
  add_link_options(LINKER:--gc-sections,--as-needed)
elseif(TARGET LLVM)
  # The file itself, since Debian's link to it would give every binary a needless run path.
  get_target_property(llvm_library LLVM LOCATION)
  file(REAL_PATH ${llvm_library} llvm_library)
  # CMake would leave its folder out of the installed run path if that lies inside the sources.
  tgjit_unusual_folders(llvm_folder ${llvm_library})
  list(APPEND CMAKE_INSTALL_RPATH ${llvm_folder})
else()
  message(FATAL_ERROR "The LLVM in ${LLVM_DIR} has no shared library (LLVM_BUILD_LLVM_DYLIB).")
endif()
