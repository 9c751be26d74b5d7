#include "onnx/dimensions.h"

#include <string.h>

// NULL for a name that is no expression.
static Expr try_parsing(ExprPool *pool, const char *name) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    if (error.code == TG_ERROR_MEMORY) raise_again(&error);
    return NULL;
  }
  Expr parsed = expr_parse(pool, name);
  trap_leave(&trap);
  return parsed;
}

// What a dimension's name says, if that is in terms of other dimensions; else NULL.
static Expr meaning_of(Arena *arena, Expr dimension, ExprList dimensions) {
  const char *name = dimension->symbol->name;
  Expr meaning = strpbrk(name, "+-*/") && !strchr(name, '"') ? try_parsing(dimension->pool, name) : NULL;
  if (!meaning) return NULL;
  ExprList used = {COPY_ARRAY(arena, Expr, dimensions.items, dimensions.count), dimensions.count,
                   dimensions.count};
  expr_collect_symbols(arena, meaning, &used);
  return used.count == dimensions.count ? meaning : NULL;
}

static Rewriter assuming_guards(Arena *arena, ExprPool *pool, const OnnxImport *import) {
  Rewriter rewriter = {.arena = arena, .pool = pool};
  LayerList roots = {0};
  FOR_EACH (output, &import->outputs) PUSH(arena, &roots, output->layer);
  LayerList layers = graph_live_layers(arena, roots.items, roots.count);
  FOR_EACH (layer, &layers) {
    FOR_EACH (guard, &(*layer)->conditions.guards) {
      if (!guard->condition->has_sources) rewriter_assume(&rewriter, guard->condition);
    }
  }
  return rewriter;
}

bool onnx_prove_dimension_names(Arena *arena, const OnnxImport *import, Fixings *fixings) {
  ExprList dimensions = {0};
  FOR_EACH (input, &import->inputs) {
    for (int axis = 0; axis < input->node->shape.rank; axis++)
      expr_collect_symbols(arena, node_size(input->node, axis), &dimensions);
  }
  Rewriter guarded = {0};
  FOR_EACH (dimension, &dimensions) {
    Expr meaning = meaning_of(arena, *dimension, dimensions);
    if (!meaning) continue;
    if (!guarded.pool) guarded = assuming_guards(arena, meaning->pool, import);
    if (expr_is(expr_rewrite(&guarded, expr_equal(*dimension, meaning)), 1))
      PUSH(arena, &fixings->expressions, (*dimension)->symbol->name);
  }
  return fixings->expressions.count;
}
