// One store of weights for recipes that were prepared apart.
#pragma once

#include "jit/recipe.h"

typedef LIST(const Recipe *) RecipeList;

// A copy of a prepared recipe, in `owner`, that uses the weights of `others` where they have the same bytes.
// Weights last as long as some recipe has them.
Recipe recipe_sharing_weights(Arena *owner, Arena *scratch, const Recipe *recipe, RecipeList *others);
size_t distinct_weight_bytes(Arena *scratch, RecipeList *recipes);
