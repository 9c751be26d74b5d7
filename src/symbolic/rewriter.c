// The rewriter: it copies an expression with its replacements, then simplifies the copy by what is assumed.
#include "symbolic/knowledge.h"
#include "symbolic/pool.h"
#include "symbolic/substitute.h"

static Expr copy_symbol(const Rewriter *rewriter, Expr symbol) {
  const char *name = symbol->symbol->name;
  if (symbol->pool == rewriter->pool) return symbol;
  if (name_map_get(&symbol->pool->symbols, name) == symbol) return expr_symbol(rewriter->pool, name);
  raise_error(TG_ERROR_INTERNAL, "the symbol '%s' is used before what computes it", name);
}

static Expr copy(void *state, Expr e) {
  Rewriter *rewriter = state;
  Expr result = map_get(&rewriter->replacements, e);
  if (!result) result = map_get(&rewriter->memo, e);
  if (result) return result;
  result =
      e->kind == EXPR_SYMBOL ? copy_symbol(rewriter, e) : expr_rebuild(rewriter->pool, e, copy, rewriter);
  // A symbol that comes out of an operation has been through the replacements already.
  Expr replacement = map_get(&rewriter->replacements, result);
  if (replacement && (result->kind != EXPR_SYMBOL || e->kind == EXPR_SYMBOL)) result = replacement;
  map_put(rewriter->arena, &rewriter->memo, e, result);
  return result;
}

void rewriter_replace(Rewriter *rewriter, Expr part, Expr replacement) {
  map_put(rewriter->arena, &rewriter->replacements, part, replacement);
  rewriter->memo = (Map){0};
}

Expr expr_rewrite(Rewriter *rewriter, Expr e) {
  Expr copied = copy(rewriter, e);
  return rewriter->knowledge ? knowledge_simplify(rewriter->knowledge, copied) : copied;
}

bool rewriter_assume(Rewriter *rewriter, Expr condition) {
  Expr open = expr_rewrite(rewriter, condition);
  if (expr_is_constant(open)) return open->value != 0;
  Knowledge *knowledge = knowledge_with(rewriter->arena, rewriter->knowledge, open);
  if (knowledge) rewriter->knowledge = knowledge;
  return knowledge != NULL;
}
