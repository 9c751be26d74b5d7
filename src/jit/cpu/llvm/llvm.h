// From the loop IR to machine code that can be called.
#pragma once

#include "jit/cpu/target.h"
#include "jit/ir/module.h"

// `cpu` is an LLVM processor name, or NULL for this machine's. Raises when the name is not known.
Target target_detect(Arena *arena, const char *cpu);

// These are the Backend's `identity`, `emit` and `load`.
const char *llvm_identity(Arena *arena, const Target *target);
void llvm_compile(Arena *arena, const Target *target, const CodeList *codes, CodeFormat format, int threads);
void llvm_load(Arena *owner, const CodeList *codes);
