// Counts a call's arithmetic: two operations a multiply-add, and one an element for any other function or
// reduction. Movements, casts and what follows from constants alone are free. The body of a
// WHILE counts once.
#include "display/subject.h"
#include "display/text.h"

static bool is_product(const Node *node) { return node->op == OP_MATMUL || node->op == OP_CONV; }

static Expr count_of(Rewriter *sizes, const Shape *shape, int first_axis) {
  Expr count = expr_constant(sizes->pool, 1);
  for (int axis = first_axis; axis < shape->rank; axis++)
    count = expr_mul(count, expr_rewrite(sizes, shape->sizes[axis]));
  return count;
}

// NULL for none.
static Expr operations_of(Rewriter *sizes, const Node *node) {
  if (is_product(node)) {
    const Shape *summed = &node->operands[node->op == OP_CONV]->shape;
    Expr depth = count_of(sizes, summed, node->op == OP_CONV ? 1 : summed->rank - 1);
    return expr_times(expr_mul(count_of(sizes, &node->shape, 0), depth), 2);
  }
  if (node_class(node) == CLASS_COMBINING) return count_of(sizes, &node->operands[0]->shape, 0);
  bool computes = node_class(node) == CLASS_ELEMENTWISE && op_traits[node->op].cost && node->op != OP_CAST &&
                  node->op != OP_BITCAST;
  return computes ? count_of(sizes, &node->shape, 0) : NULL;
}

static const char *amount_text(Arena *arena, Expr amount) {
  return expr_is_constant(amount) ? count_text(arena, amount->value) : expr_text(arena, amount);
}

static const char *add_up(Subject *s) {
  Expr all = graph_integer(s->graph, 0), in_products = all;
  FOR_EACH (node, &s->nodes) {
    Expr operations = map_get(&s->fixed, *node) ? NULL : operations_of(&s->usual, *node);
    if (!operations) continue;
    for (const Node *loop = (*node)->loop; loop && loop->op == OP_LOOP; loop = loop->loop)
      operations = expr_mul(operations, expr_rewrite(&s->usual, loop->attributes.symbol->symbol->extent));
    all = expr_add(all, operations);
    if (is_product(*node)) in_products = expr_add(in_products, operations);
  }
  const char *text =
      arena_format(s->arena, "%s operation%s", amount_text(s->arena, all), expr_is(all, 1) ? "" : "s");
  if (expr_is(in_products, 0)) return text;
  return arena_format(s->arena, "%s, %s of them in products", text,
                      in_products == all ? "all" : amount_text(s->arena, in_products));
}

const char *arithmetic_text(Subject *s) {
  if (!s->graph) return NULL;
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    if (error.code != TG_ERROR_LIMIT) raise_again(&error);
    return NULL;
  }
  const char *text = add_up(s);
  trap_leave(&trap);
  return text;
}
