/* Symbolic integer expressions, such as the size "past + seq".
 *
 * An expression is immutable and belongs to its context: it lives as long as its scope (lazy.h), and one
 * thread at a time may use them. Every builder simplifies. None returns NULL: after an error it returns
 * a poisoned expression, which carries that first error through all later calls. */
#ifndef TGJIT_EXPR_H
#define TGJIT_EXPR_H

#include "tgjit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tg_expr tg_expr;

/* Expands to a pointer and a count, like TG_LIST. */
#define TG_EXPRS(...) TG_ITEMS(tg_expr *, __VA_ARGS__)

/* ---- Building ---- */

TG_API tg_expr *tg_expr_constant(tg_context *context, int64_t value);
/* A size, so at least 0. Within a context one name is one symbol. The name is copied. */
TG_API tg_expr *tg_expr_symbol(tg_context *context, const char *name);
/* A size not known yet, written "?": a new symbol, named "?1", "?2" and so on. See tg_view_unify. */
TG_API tg_expr *tg_expr_unknown(tg_context *context);
/* Text such as "2*n + 1", "min(seq, 512)" or "n % 3 == 0 && n > 0". */
TG_API tg_expr *tg_expr_parse(tg_context *context, const char *text);

TG_API tg_expr *tg_expr_add(tg_expr *a, tg_expr *b);
TG_API tg_expr *tg_expr_sub(tg_expr *a, tg_expr *b);
TG_API tg_expr *tg_expr_mul(tg_expr *a, tg_expr *b);
/* Python's // and %, except that a divisor of 0 gives 0. */
TG_API tg_expr *tg_expr_div(tg_expr *a, tg_expr *b);
TG_API tg_expr *tg_expr_mod(tg_expr *a, tg_expr *b);
TG_API tg_expr *tg_expr_min(tg_expr *a, tg_expr *b);
TG_API tg_expr *tg_expr_max(tg_expr *a, tg_expr *b);

/* These give 0 or 1. As a condition, any value but 0 is true. */
TG_API tg_expr *tg_expr_less(tg_expr *a, tg_expr *b);
TG_API tg_expr *tg_expr_less_equal(tg_expr *a, tg_expr *b);
TG_API tg_expr *tg_expr_equal(tg_expr *a, tg_expr *b);
TG_API tg_expr *tg_expr_not(tg_expr *condition);
TG_API tg_expr *tg_expr_and(tg_expr *a, tg_expr *b);
TG_API tg_expr *tg_expr_or(tg_expr *a, tg_expr *b);

TG_API tg_expr *tg_expr_select(tg_expr *condition, tg_expr *then, tg_expr *otherwise);

/* Replaces each of `variables`, a symbol or a view's index, by the entry of `replacements` at its position,
 * all at once. The result holds where each replacement is a value that its variable can take. */
TG_API tg_expr *tg_expr_substitute(tg_expr *expr, tg_expr *const *variables, int variable_count,
                                   tg_expr *const *replacements, int replacement_count);
/* What `expr` simplifies to where `condition` holds: min(seq, 512) is seq given seq <= 512. */
TG_API tg_expr *tg_expr_simplify(tg_expr *expr, tg_expr *condition);

/* ---- Asking ---- */

/* TG_OK, or the error that a poisoned expression carries. */
TG_API tg_status tg_expr_status(const tg_expr *expr, tg_error *error);
/* Whether both simplified to one form. False means "not proved equal", or that one is poisoned. */
TG_API bool tg_expr_same(const tg_expr *a, const tg_expr *b);
/* `value` may be NULL. */
TG_API bool tg_expr_is_constant(const tg_expr *expr, int64_t *value);
/* Inclusive bounds on every value that it can take; INT64_MIN and INT64_MAX stand for none. `low` and
 * `high` may be NULL. */
TG_API tg_status tg_expr_bounds(const tg_expr *expr, int64_t *low, int64_t *high, tg_error *error);
/* The names of its symbols, which the innermost scope owns; NULL past the last. */
TG_API const char *tg_expr_symbol_name(const tg_expr *expr, int index);
/* Text that tg_expr_parse reads back, unless the expression has indices or is cut short at 4 KiB.
 * The innermost scope owns it. For a poisoned expression it is the error's message. */
TG_API const char *tg_expr_text(const tg_expr *expr);

/* Fails on a symbol that has no binding, a negative one or two that differ, and on overflow. Bindings
 * that the expression does not use are ignored. A view's indices are bound as "i0", "i1" and so on, to
 * values inside their axes. */
TG_API tg_status tg_expr_evaluate(const tg_expr *expr, const tg_binding *bindings, int binding_count,
                                  int64_t *value, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif
