// Saves a graph of primitives as an ONNX model.
#pragma once

#include "ops/graph.h"

typedef struct {
  const char *name;
  Node *node;
} SavedPort;

typedef LIST(SavedPort) SavedPorts;

typedef struct {
  const char *path;
  SavedPorts inputs, outputs;
  GuardList guards;
  NodeList
      nodes;  // by id: all that the outputs and guards need. None is a marker, or an input that is not listed
  bool external_data;  // even for a model that would fit in one file
} SaveRequest;

// Raises.
void onnx_save(Arena *arena, const SaveRequest *request);
