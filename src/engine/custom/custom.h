// Operations that the user has registered with a context.
#pragma once

#include "context/context.h"
#include "tgjit/custom.h"

// It lasts as long as its context, even once it has been replaced.
typedef struct CustomOp {
  tg_op_definition definition;
  Callback callback;
  const struct CustomOp *older;
} CustomOp;

// NULL when the context has none of that name.
const CustomOp *custom_op_find(const tg_context *context, const char *name);
// Like tg_apply. The context need not be the one that the operation was registered with.
tg_tensor *custom_op_apply(tg_context *context, const CustomOp *op, tg_tensor *const *operands,
                           int operand_count, tg_attribute *const *attributes, int attribute_count);
