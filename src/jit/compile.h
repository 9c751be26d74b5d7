// The compiler: recipe -> nests -> groups -> loop IR -> object code -> plan.
#pragma once

#include "jit/recipe.h"
#include "runtime/plan.h"

// The plan and its machine code live in `owner`. `sibling` is another variant's plan, whose symbols keep
// their numbers, or NULL.
Plan *compile_plan(Arena *owner, Arena *scratch, const Recipe *variant, const Target *target,
                   const Plan *sibling, int threads);
