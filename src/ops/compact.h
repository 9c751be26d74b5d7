// Moves what is still in use of a graph into a new one, exactly as it is: nothing folds again, and layers,
// nodes and expressions keep their order. Whatever pointer a Graph, Layer or Node holds must be followed
// here.
#pragma once

#include "ops/graph.h"

typedef struct Compactor Compactor;

// All of these raise, and then have changed nothing.
Compactor *compactor_new(Arena *scratch, const Graph *graph);
// Keeps what a place outside the graph points to, unless that is NULL. A place may be given twice.
void compactor_keep_layer(Compactor *compactor, Layer **place);
void compactor_keep_node(Compactor *compactor, Node **place);
void compactor_keep_expr(Compactor *compactor, Expr *place);
// Returns the new graph, into which all those places now point.
Graph *compactor_move(Compactor *compactor, Arena *owner);
