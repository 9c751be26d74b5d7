// How the loop IR's types and values are written in OpenCL C.
//
// Integers are held unsigned, so that they wrap, and are taken as signed by the operations that care. A bool
// is an int of 0 or 1, and a vector of them has -1 for true, as OpenCL's own comparisons do. An address is a
// pointer to char, and a vector of addresses is their offsets from one.
#pragma once

#include "jit/ir/ir.h"

// "float4", "uchar".
const char *held_type(Arena *arena, Type type);
// A constant, or the name of any other.
const char *value_name(Arena *arena, Value x);
// A lane of a vector, and a scalar as it is.
const char *lane_text(Arena *arena, Value x, int lane);
// An instruction without effects that is no load, and no address.
const char *expression_text(Arena *arena, Value x);
