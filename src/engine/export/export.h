// What the files behind tgjit/export.h share. All of it raises.
#pragma once

#include "io/file.h"
#include "jit/compile.h"
#include "jit/cpu/cpu.h"
#include "jit/cpu/llvm/bundle.h"

// A model, compiled as far as the loop IR.
typedef struct {
  Bundle bundle;
  LIST(FilePart) weights;  // where they lie now, with the padding between them
  Plan first_plan;         // for its ports and symbols
} Contents;

// Runs the passes of `usual`, whose arenas must outlive the result.
Contents export_contents(Arena *arena, Compilation *usual);

// The C identifier for a file's name, which has no folder or ending.
const char *export_symbol(Arena *arena, const char *name);
const char *export_header(Arena *arena, const Contents *contents, const Target *target);
