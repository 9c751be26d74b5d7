// Registering operations.
#include <string.h>

#include "base/float_mode.h"
#include "base/memory.h"
#include "context/operation.h"
#include "engine/custom/custom.h"

const CustomOp *custom_op_find(const tg_context *context, const char *name) {
  const CustomOp *op = context && name ? context->custom_ops : NULL;
  while (op && strcmp(op->definition.name, name) != 0) op = op->older;
  return op;
}

static const char *fault_in(const tg_op_definition *definition) {
  const tg_op *namesake = tg_op_find(definition->name);
  if (namesake && !namesake->yields_name) return "the library has an operation of that name";
  if (definition->operand_count < 0 || definition->result_count < 0) return "a count is negative";
  if (!definition->compose == !definition->run) return "it needs either `compose` or `run`";
  if (definition->run && !definition->shape) return "`run` needs `shape`";
  if ((int64_t)definition->operand_count + definition->result_count > MAX_CALLBACK_ARRAYS)
    return "it has more than 32 operands and results";
  return NULL;
}

static void destroy(void *resource) {
  CustomOp *op = resource;
  if (op->definition.release) IN_CALLERS_MODE(op->definition.release(op->definition.data));
  memory_free(op);
}

// The blob frees the operation, and releases its data, if this fails.
static tg_status adopt(tg_context *context, CustomOp *op, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return set_error(error, TG_ERROR_MEMORY, "out of memory");
  op->callback = (Callback){blob_adopt(&context->lasting, NULL, 0, destroy, op), op->definition.run,
                            .data = op->definition.data};
  trap_leave(&trap);
  op->older = context->custom_ops;
  context->custom_ops = op;
  return TG_OK;
}

static tg_status refuse(const tg_op_definition *definition, tg_status code, const char *fault,
                        tg_error *error) {
  set_error(error, code, "cannot register '%.200s': %s", definition->name ? definition->name : "", fault);
  if (definition->release) definition->release(definition->data);
  return code;
}

tg_status tg_op_register(tg_context *context, const tg_op_definition *definition, tg_error *error) {
  tg_op_definition own;
  if (!copy_options(&own, sizeof own, definition))
    return set_error(error, TG_ERROR_ARGUMENT, "the definition's size is not that of a tg_op_definition");
  if (!context || !own.name || !*own.name)
    return refuse(&own, TG_ERROR_ARGUMENT, "the context or the name is missing", error);
  if (!own.result_count) own.result_count = 1;
  const char *fault = fault_in(&own);
  if (fault) return refuse(&own, TG_ERROR_ARGUMENT, fault, error);
  size_t name_bytes = strlen(own.name) + 1;
  CustomOp *op = memory_allocate(sizeof *op + name_bytes);
  if (!op) return refuse(&own, TG_ERROR_MEMORY, "out of memory", error);
  op->definition = own;
  op->definition.name = memcpy(op + 1, own.name, name_bytes);
  return adopt(context, op, error);
}
