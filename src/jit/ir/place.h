// Shared by the two halves of the loop IR's builder.
#pragma once

#include "jit/ir/ir.h"

// Which kinds of block an instruction may move out of; ordered like BlockKind.
typedef enum { LEAVES_LOOPS = BLOCK_GUARD, LEAVES_GUARDS = BLOCK_BRANCH, LEAVES_ALL } Mobility;

// An equal instruction that is still in scope, or else a copy of `model`, as far out as it may go.
Value ir_place(Function *f, struct Instruction model, Mobility mobility);

#define OPERANDS(...)                                                                             \
  .operand_count = (int)(sizeof((Value[]){__VA_ARGS__}) / sizeof(Value)), .operands = (Value[]) { \
    __VA_ARGS__                                                                                   \
  }
