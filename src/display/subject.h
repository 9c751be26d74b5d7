// What a display is about: named results of layers, and the sizes at which to show them.
#pragma once

#include "context/tensor.h"
#include "display/outline.h"
#include "ops/marker.h"
#include "tgjit/expr.h"

typedef struct {
  const char *name;  // NULL where the user gave none
  LayerInput source;
} SubjectOutput;

typedef struct {
  Arena *arena;
  Graph *graph;      // NULL only when there are no tensors
  LayerList inputs;  // to keep even if no output reads them
  LIST(SubjectOutput) outputs;
  const tg_binding *bindings;
  int binding_count;

  // Filled by subject_open:
  LayerList layers;  // all that the outputs descend from, each after its inputs
  NodeList nodes;    // the live ones
  Map fixed;         // those of them that follow from constants alone
  ExprList symbols;  // those that a caller binds
  Rewriter given;    // puts in the bindings
  Rewriter usual;    // also relies on the assumptions, as a program's first variant does
  Map names;         // of layers, and of results that are literals
} Subject;

// Not opened yet; `inputs` need not be all of them. Raises the error of a poisoned tensor, and for tensors of
// different contexts.
Subject subject_of(Arena *arena, tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                   int output_count);
// Raises for a binding that is negative, repeated, or names no symbol of the graph.
void subject_open(Subject *subject);
// Puts the bindings into the expressions of any pool.
Rewriter subject_rewriter(const Subject *subject, ExprPool *pool);

static inline const LayerResult *result_of(LayerInput source) {
  return &source.layer->results.items[source.result];
}
// NULL for a result that is no tensor, or that nobody asked for.
static inline Node *result_node(LayerInput source) {
  return result_of(source)->node ? node_unmarked(result_of(source)->node) : NULL;
}
// A layer's name, with "#" and its number where a later layer has the same.
const char *subject_layer_name(const Subject *subject, const Layer *layer);
// "name (op)", as entry_title.
const char *subject_layer_title(const Subject *subject, const Layer *layer);
const char *subject_value_name(const Subject *subject, LayerInput source);
const char *subject_output_name(const Subject *subject, const SubjectOutput *output);
const char *size_text(Rewriter *sizes, Expr size);
const char *sizes_text(Rewriter *sizes, const Expr *list, int count);
// "f32[batch, 784]"
const char *type_text(Rewriter *sizes, const Node *node);

// A condition as it reads once the assumptions before it hold.
typedef struct {
  Expr condition;
  const char *layer, *meaning;  // an assumption has no meaning
} ShownCondition;

typedef struct {
  LIST(ShownCondition) guards, assumptions;
  int implied;  // guards that follow from the assumptions, and are not listed
} ShownConditions;

ShownConditions subject_conditions(Subject *subject);

// ---- Descriptions ----

// `kernels` gives each layer's box by its id, and may be NULL.
Outline subject_outline(Subject *subject, const int *kernels);
// "15680*batch operations, ...", or NULL when the count overflows.
const char *arithmetic_text(Subject *subject);
void report_guards(Text *out, Subject *subject, int width);
void report_indices(Text *out, Subject *subject);
