# One Criterion executable a folder: tests/ops becomes <build>/tests/test_ops.

add_subdirectory(fuzz)

pkg_check_modules(CRITERION QUIET IMPORTED_TARGET criterion)
if(NOT CRITERION_FOUND)
  message(STATUS "Criterion (libcriterion-dev) was not found: the tests will not be built")
  return()
endif()

add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE .)
target_compile_definitions(test_settings INTERFACE TGJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_settings INTERFACE tgjit_internal PkgConfig::CRITERION)

# An archive, so that a test takes only the helpers that it calls, and needs only what they need.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
if(support)
  add_library(test_support STATIC ${support})
  target_link_libraries(test_support PUBLIC test_settings)
endif()

# support/guard_pages.c comes between these functions and their callers.
add_library(guard_pages INTERFACE)
foreach(name pages_reserve pages_clear pages_free place_stage call_execute)
  target_link_options(guard_pages INTERFACE LINKER:--wrap=${name})
endforeach()

# A folder's tests link it and those before it; only the two that run machine code link LLVM.
list(TRANSFORM TGJIT_FOLDERS PREPEND tgjit_ OUTPUT_VARIABLE everything)
set(so_far "")
foreach(folder IN LISTS TGJIT_FOLDERS)
  if(folder MATCHES "^(jit|engine)$")
    set(parts ${everything} guard_pages)
  else()
    list(APPEND so_far tgjit_${folder})
    set(parts ${so_far})
    if(folder STREQUAL ops)  # Its tests are those of the compositions too.
      list(APPEND parts tgjit_context tgjit_composite)
    endif()
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  if(sources)
    add_executable(test_${folder} ${sources})
    target_link_libraries(test_${folder} PRIVATE ${parts} test_settings $<TARGET_NAME_IF_EXISTS:test_support>)
    add_test(NAME ${folder} COMMAND test_${folder} --filter "!(opencl)/*")
    # Criterion already runs a test on every core, so waiting threads must not spin.
    set_tests_properties(${folder} PROPERTIES ENVIRONMENT
      "ASAN_OPTIONS=abort_on_error=1;OMP_WAIT_POLICY=passive;TGJIT_VERIFY=1;TGJIT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernels")
  endif()
endforeach()

# Drivers keep what they allocate. PoCL would compile each kernel again at its first launch.
add_test(NAME opencl COMMAND test_jit --filter "opencl/*")
set_tests_properties(opencl PROPERTIES ENVIRONMENT
  "ASAN_OPTIONS=abort_on_error=1:detect_leaks=0;POCL_WORK_GROUP_SPECIALIZATION=0;TGJIT_VERIFY=1;TGJIT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernels")

# The short forms of what tools/stress runs.
file(GLOB trials CONFIGURE_DEPENDS reliability/*.c)
add_executable(reliability ${trials})
target_include_directories(reliability PRIVATE .)
target_link_libraries(reliability PRIVATE ${everything} tgjit_internal)
target_link_options(reliability PRIVATE LINKER:--wrap=arena_allocate,--wrap=list_make_room)
add_test(NAME reliability COMMAND reliability)
foreach(side start end)
  add_test(NAME guard_${side}_jit COMMAND test_jit --filter "random_*/*")
  add_test(NAME guard_${side}_training COMMAND test_engine --filter "training/*")
  set_tests_properties(guard_${side}_jit guard_${side}_training PROPERTIES ENVIRONMENT
    "TGJIT_TEST_GUARDS=${side};TGJIT_TEST_SEEDS=8;ASAN_OPTIONS=abort_on_error=1;OMP_WAIT_POLICY=passive;TGJIT_VERIFY=1;TGJIT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernels")
endforeach()
