// What the processor that we run on can do, asked without LLVM.
#pragma once

#include "base/error.h"

// `needs` lists features between spaces, the architecture first: "x86-64 avx2 fma". One that is not known
// here counts as missing. `name` is what the code was made for, for the message.
tg_status processor_check(const char *name, const char *needs, tg_error *error);
