// All that it takes to import a model again, for calls that its first graph does not serve.
#pragma once

#include "engine/program/program.h"
#include "onnx/import.h"

struct Blueprint {
  OnnxSource source;
  Fixings fixed;
  DeclaredPorts outputs;  // as the file declares them, where import has stopped short of them
  ExprList guesses;       // where it has not: the conditions under which its graph serves a call
  DeclaredPorts optional_inputs;
};

// The copy has a store of its own.
Blueprint *blueprint_copy(Arena *arena, const Blueprint *blueprint);

// It borrows the name.
tg_port declared_port(Arena *arena, const DeclaredPort *declared);

// Whether a call's values or sizes choose among variants.
static inline bool blueprint_has_variants(const Blueprint *blueprint) {
  return blueprint->outputs.count || blueprint->guesses.count;
}
