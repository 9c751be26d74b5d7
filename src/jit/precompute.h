// Computes, while compiling, what depends on constants alone.
#pragma once

#include "jit/recipe.h"

// The elements of a static node, row-major and aligned, in `arena`. Little work is folded, and much is
// compiled.
const void *static_elements(Arena *arena, const Target *target, Node *node);

// The recipe, or a copy in `arena`, with constants for the static nodes that are too costly to compute in
// each call. It has been rewritten for fusion.
Recipe recipe_precompute(Arena *arena, const Recipe *recipe, const Target *target);
