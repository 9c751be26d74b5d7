// The compiler: recipe -> nests -> groups -> loop IR -> object code -> plan.
#pragma once

#include "jit/llvm/backend.h"
#include "jit/recipe.h"
#include "runtime/plan.h"

// The plan and its machine code live in `owner`. `sibling` is another variant's plan, whose symbols keep
// their numbers, or NULL.
Plan *compile_plan(Arena *owner, Arena *scratch, const Recipe *variant, const Target *target,
                   const Plan *sibling, int threads);

// The values of a plan that are addresses.
typedef struct {
  Slot slot;
  size_t bytes;
} ConstantUse;

typedef struct {
  Slot slot;
  int code;
} RoutineUse;

// What linking a plan takes. Steps name their code by number.
typedef struct {
  LIST(Code) codes;
  LIST(RoutineUse) routines;
  LIST(ConstantUse) constants;
} Linkage;

// compile_plan up to the loop IR, for any target. What `linkage` is filled with lives in `scratch`.
Plan *draft_plan(Arena *owner, Arena *scratch, const Recipe *variant, const Target *target,
                 const Plan *sibling, Linkage *linkage);
