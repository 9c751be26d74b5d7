// Which nodes of a graph read which, worked out for any graph, however faulty.
#pragma once

#include "base/table.h"
#include "onnx/order.h"

typedef struct Link Link;

struct Link {
  OnnxNode *node;
  NameList reads;  // with what its subgraphs capture
  int index;       // in the graph
  int cycle;       // 0, or a number that it shares with those which it reads and which read it
  bool is_live;    // an output needs it
};

typedef struct {
  LIST(Link *) order;  // each after those that it reads; the members of a cycle stand together
  NameMap producers;   // from a tensor's name to the first link that makes it
} Links;

Links onnx_links(Arena *arena, OnnxGraph *graph);
