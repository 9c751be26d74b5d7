// What a binding needs to trace a function at one call, and to know which others the result serves.
#include "tgjit/tracing.h"
#include "context/expr.h"
#include "context/operation.h"
#include "symbolic/pool.h"

static bool copy_examples(Arena *arena, Examples **copy, const tg_binding *examples, int count,
                          tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  check_list(examples, count, "examples");
  *copy = count ? COPY_ARRAY(arena, Examples, &(Examples){.arena = arena}, 1) : NULL;
  for (int i = 0; i < count; i++) {
    if (!examples[i].name || examples[i].value < 0)
      raise_error(TG_ERROR_ARGUMENT, "example %d must have a name, and be at least 0", i);
    name_map_put(arena, &(*copy)->values, arena_format(arena, "%s", examples[i].name),
                 COPY_ARRAY(arena, int64_t, &examples[i].value, 1));
  }
  trap_leave(&trap);
  return true;
}

tg_status tg_context_set_examples(tg_context *context, const tg_binding *examples, int count,
                                  tg_error *error) {
  if (!context) return set_error(error, TG_ERROR_ARGUMENT, "the context is NULL");
  context->graph->pool->examples = NULL;
  arena_free(&context->examples);
  Examples *copy = NULL;
  tg_error own;
  if (!copy_examples(&context->examples, &copy, examples, count, &own)) return copy_error(error, &own);
  context->graph->pool->examples = copy;
  return TG_OK;
}

const char *tg_context_example_guard(const tg_context *context, int index) {
  const Examples *examples = context ? context->graph->pool->examples : NULL;
  return examples && index >= 0 && index < examples->guards.count ? examples->guards.items[index] : NULL;
}

OPERATION(as_scalar, "A number of rank 0 as a scalar, which takes the dtype of the tensor that it meets.",
          {"x"}, .scalars = SCALARS_MAKE, .yields_name = true) {
  Node *x = use->operands[0];
  if (x->shape.rank || x->dtype == TG_BOOL)
    raise_error(TG_ERROR_ARGUMENT, "expected a number of rank 0, got %s", node_type_text(x));
  return op_cast(x, dtype_is_float(x->dtype) ? TG_F64 : TG_I64);
}

tg_tensor *tg_as_scalar(tg_tensor *x) { return apply_op(&as_scalar_row, TG_LIST(x), NO_ATTRIBUTES); }

bool tg_is_scalar(const tg_tensor *tensor) { return tensor && !tensor->error && tensor->is_weak; }

tg_expr *tg_tensor_as_expr(const tg_tensor *tensor) {
  if (!tensor || tensor->error)
    return poisoned_expr(tg_tensor_context(tensor), tensor_or_poison(tensor)->error);
  Trap trap;
  if (TRAPPED(&trap, NULL)) return poisoned_expr(tensor->context, caught_error());
  Expr formula = tensor->node->shape.rank ? NULL : node_formula(tensor->node);
  if (!formula || formula->has_sources)
    raise_error(TG_ERROR_ARGUMENT, "%s is no expression of symbols", node_type_text(tensor->node));
  tg_expr *expr = wrap_expr(tensor->context, formula);
  trap_leave(&trap);
  return expr;
}
