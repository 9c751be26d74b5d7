// Keys: signed integers in the order in which values are to be sorted. Both zeros have one key, and so have
// all NaNs. Values are of the dtypes that registers hold, and keys are i32 or i64.
#pragma once

#include "jit/ir/ir.h"

static inline tg_dtype key_dtype(tg_dtype dtype) { return dtype_bytes(dtype) == 8 ? TG_I64 : TG_I32; }
Value key_of(Function *f, Value x, bool descending);
Value value_of_key(Function *f, Value key, tg_dtype dtype, bool descending);
// Whether a float is one that its key does not give back: -0 or NaN.
Value is_lost_in_key(Function *f, Value x);
