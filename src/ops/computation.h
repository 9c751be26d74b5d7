// A computation is what a compiler takes: a graph, its inputs and outputs, and what its calls must meet.
#pragma once

#include "ops/copy.h"
#include "runtime/state.h"

typedef struct {
  const char *name;
  Node *node;
  Shape declared;  // of an input, before any symbol was assumed equal to another
} Port;

typedef struct {
  Expr condition;
  const char *text;    // "<layer>: <what the condition is for>"
  bool is_assumption;  // the graph has been specialised for it
  bool is_ceiling;
} Requirement;

typedef struct {
  StatePorts ports;
  // Where the output is a scatter: the range of its indices along an axis, once that is measured; else NULL.
  int axis;
  Expr first, end;
} CarriedState;

// output[start:stop] along an axis, as in Python.
typedef struct {
  int output, axis;
  int64_t start, stop;
} OutputPart;

typedef LIST(OutputPart) OutputParts;

typedef struct {
  Graph *graph;
  LIST(Port) inputs, outputs;
  AssignmentList assignments;  // at most one a variable
  LIST(Requirement) checks;    // in order: each may rely on those before it
  ExprList assumptions;        // not exploited yet
  LIST(CarriedState) states;
  OutputParts parts;  // to which the outputs are still to be cut
} Computation;

// Adds a layer's guards and assumptions.
void computation_add_conditions(Arena *arena, Computation *computation, const Layer *layer);
// Adds those of the layers that `roots` descend from, less bodies.
void computation_add_conditions_behind(Arena *arena, Computation *computation, const LayerList *roots);
// Adds those of layers, and raises if two give one variable different values.
void computation_add_assignments(Arena *arena, Computation *computation, const LayerList *layers);
// What must run for a size or a guard to be known: its MEASUREs, and its loops to their ends. So a guard is
// checked even if nothing needs its loop, on which the copies that a gradient makes of that loop rely.
void add_nodes_for_size(Arena *arena, Expr size, NodeList *nodes);
NodeList computation_live_nodes(Arena *arena, const Computation *computation);
// How many nodes and results read each node, by id.
int *computation_readers(Arena *arena, const Computation *computation);

// Makes the copy of a node, whose dependencies have been copied; NULL has it copied as it is.
typedef Node *RewriteRule(Copier *copier, const Node *node, void *data);

// Copies a computation into the copier's graph, whose arena then holds all of it. Declared shapes and the
// checks made on entry escape the copier's assumptions, since they are what establishes them. `rule` may be
// NULL.
Computation computation_copy(const Computation *computation, Copier *copier, RewriteRule *rule, void *data);
