// The body of a loop, a branch or a map is built like any other part of a graph, from placeholders. It is a
// template: the operation that ends it copies it to where it runs. So nothing is ever open between two
// layers, and each can be built again from its inputs alone.
#pragma once

#include "ops/copy.h"
#include "ops/marker.h"

typedef struct {
  Arena *arena;
  NodeList placeholders, results;
  LayerList layers;  // whose conditions the current layer answers for
  NodeList given;    // for a branch: what its layers took from before it
  // Filled in by body_find:
  NodeList nodes;  // those to copy, by id, without the placeholders
  Node *outer;     // the open loop that the body lies in, or NULL
} Body;

// In a loop or a map, the nodes are those that change with a placeholder, and all draws; the rest runs once,
// outside. In a branch they are all that it does not take from before it.
void body_find(Body *body);

// A copier for which the placeholders stand for `values`, and whose copies join `host`, if that is not NULL.
Copier body_copier(const Body *body, const NodeList *values, Node *host);
// Gives the current layer the conditions of the body, as they read after the copier has been through it.
void body_pass_conditions(const Body *body, Copier *copier);
// Both, with the copying between them; gives the results. `iteration`, unless NULL, varies the draws.
NodeList body_copy(const Body *body, const NodeList *values, Node *host, Expr iteration);
