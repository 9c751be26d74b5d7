// An exported model as one relocatable object: its functions, its plans, and the descriptor that leads to
// them.
#pragma once

#include "jit/cpu/llvm/llvm.h"
#include "runtime/exported.h"

typedef struct {
  const char *symbol;  // of the descriptor; no other is visible
  LIST(Code) functions;
  Bytes plans;
  size_t weight_bytes;
} Bundle;

// The object file, in `arena`, up to its weights: exactly bundle->weight_bytes of them must follow.
Bytes bundle_compile(Arena *arena, const Target *target, const Bundle *bundle);
// For a file that travels: a processor whose features nearly all machines of this architecture have.
const char *bundle_default_cpu(void);
