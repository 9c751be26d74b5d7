// The loop IR as OpenCL C 1.2. Both raise.
#pragma once

#include "jit/ir/module.h"
#include "jit/opencl/driver/driver.h"

Signature signature_of(Arena *arena, const Function *f);
const char *opencl_source(Arena *arena, const Code *code);
// Whether any of its values is an f64.
bool uses_doubles(const Function *f);
