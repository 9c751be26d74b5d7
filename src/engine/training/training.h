// What the operations of training share with the rest of the table.
#pragma once

#include "engine/ops/ops.h"

extern const tg_op training_ops[], update_ops[];

// Raises unless the operand is a variable, or was left out.
Node *variable_operand(const Application *application, int operand);

// Gives the context's generator, if it has one yet, the context's seed and no calls.
void reset_generator(tg_context *context);
