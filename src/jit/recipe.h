// A recipe is all that it takes to compile a variant of a program: a graph, its ends, and its conditions.
#pragma once

#include "jit/rewrite/placed.h"
#include "jit/target.h"
#include "ops/copy.h"

typedef struct {
  const char *name;
  Node *node;
  Shape declared;  // of an input, before any symbol was assumed equal to another
} RecipePort;

typedef struct {
  Expr condition;
  const char *text;    // "<layer>: <what the condition is for>"
  bool is_assumption;  // the graph has been specialised for it
  bool is_ceiling;
} RecipeCheck;

typedef struct {
  Graph *graph;
  LIST(RecipePort) inputs, outputs;
  AssignmentList assignments;  // at most one a variable
  LIST(RecipeCheck) checks;    // in order: each may rely on those before it
  ExprList assumptions;        // not exploited yet
  size_t weight_bytes;
  const WeightKeeper *keeper;  // for recipe_prepare; may be NULL
} Recipe;

// Adds a layer's guards and assumptions.
void recipe_add_conditions(Arena *arena, Recipe *recipe, const Layer *layer);
// Adds those of layers, and raises if two give one variable different values.
void recipe_add_assignments(Arena *arena, Recipe *recipe, const LayerList *layers);
// The MEASURE nodes whose symbols the checks use.
NodeList recipe_measures(Arena *arena, const Recipe *recipe);
NodeList recipe_live_nodes(Arena *arena, const Recipe *recipe);

// Makes the copy of a node, whose dependencies have been copied; NULL has it copied as it is.
typedef Node *RewriteRule(Copier *copier, const Node *node, void *data);

// Into a new graph in `owner`, without taps, in which views of constants stay as they are.
Copier copier_for_compiling(Arena *owner, Arena *scratch);
// Copies a recipe into the copier's graph, whose arena then holds all of it. Declared shapes and the checks
// made on entry escape the copier's assumptions, since they are what establishes them. `rule` may be NULL.
Recipe recipe_copy(const Recipe *recipe, Copier *copier, RewriteRule *rule, void *data);

// The recipe that a program keeps, in `owner`. It relies on `facts`, has only the primitives that fusion
// takes, and owns its weights, each in the one form that its kernels read.
Recipe recipe_prepare(Arena *owner, Arena *scratch, const Recipe *source, const ExprList *facts,
                      const Target *target);
// A copy, in `scratch`, that exploits the assumptions, or one that holds without them.
Recipe recipe_variant(Arena *scratch, const Recipe *recipe, bool is_general);
