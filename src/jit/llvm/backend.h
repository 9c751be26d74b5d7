// From the loop IR to machine code that can be called.
#pragma once

#include "jit/loop/ir.h"
#include "jit/target.h"

typedef struct {
  const Function *function;
  const char *name;  // unique among those that are loaded together
  // Filled by backend_compile:
  const void *object;
  size_t object_bytes;
  // Filled by backend_load:
  uintptr_t address;
} Code;

typedef enum { EMIT_OBJECT, EMIT_ASSEMBLY, EMIT_IR } CodeFormat;

// The versions of tgjit's back end and of LLVM, which decide what object a function becomes.
const char *backend_identity(Arena *arena);
// Verifies and compiles each function into an object file that `arena` owns, on up to `threads` threads.
void backend_compile(Arena *arena, const Target *target, Code *codes, int count, CodeFormat format,
                     int threads);
// Links the objects into memory that stays executable until `owner` is freed.
void backend_load(Arena *owner, Code *codes, int count);
