# fuzz_<reader>, for tools/fuzz. A build that is not instrumented for libFuzzer only replays files.

add_custom_target(fuzz_targets)

function(add_fuzz_target reader)
  add_executable(fuzz_${reader} EXCLUDE_FROM_ALL fuzz_${reader}.c)
  if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
    target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${reader} PRIVATE replay.c)
  endif()
  if(ARGN)
    list(TRANSFORM ARGN PREPEND tgjit_ OUTPUT_VARIABLE parts)
    target_sources(fuzz_${reader} PRIVATE library.c)
    target_link_libraries(fuzz_${reader} PRIVATE ${parts})
  endif()
  add_dependencies(fuzz_targets fuzz_${reader})
endfunction()

add_fuzz_target(onnx base symbolic shape runtime ops context composite control io onnx)
add_fuzz_target(npy base io)
add_fuzz_target(safetensors base io)
add_fuzz_target(expression base symbolic)
add_fuzz_target(json ${TGJIT_FOLDERS})

add_fuzz_target(repl)
set(command ${PROJECT_SOURCE_DIR}/tools/cli)
file(GLOB parser CONFIGURE_DEPENDS ${command}/repl/parse_*.c)
target_sources(fuzz_repl PRIVATE ${parser} ${command}/repl/lexer.c ${command}/repl/source.c
               ${command}/progress.c ${command}/terminal.c)
target_include_directories(fuzz_repl PRIVATE ${command} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(fuzz_repl PRIVATE PkgConfig::JANSSON m)
