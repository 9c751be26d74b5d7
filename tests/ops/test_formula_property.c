// Random integer programs, built once from formulas and once from the same values hidden from folding.
#include "ops/graph_fixture.h"
#include "support/random_graph_steps.h"

typedef struct {
  Node *folded, *plain;
} Twins;

static Twins twins_of(Node *x) {
  const char *text = elements_text(x);
  return (Twins){x, op_input(x->graph, strchr(text, ']') + 1, x->dtype, &x->shape)};
}

static Twins draw_source(Generator *g, tg_dtype dtype, const Shape *shape) {
  if (shape_is_constant(shape) && draw_one_in(g, 3)) {
    const void *elements = draw_elements(g->arena, &g->state, dtype, shape_count(shape)->value);
    return twins_of(op_constant(g->graph, dtype, shape, elements));
  }
  Expr formula = size_from(g->graph, DRAW(g, const char *, "0", "1", "-1", "2", "-3", "100", "n", "m - n",
                                          "n*m - 7", "4611686018427387904", "9223372036854775806"));
  for (int axis = 0; axis < shape->rank && formula->value < 1000 && draw_one_in(g, 2); axis++)
    formula = expr_add(formula, expr_mul(shape_index(shape, axis), draw_integer(g, -2, 2)));
  return twins_of(op_formula(g->graph, dtype, shape, formula));
}

#define BOTH(x, make, ...) ((Twins){make((x).folded, __VA_ARGS__), make((x).plain, __VA_ARGS__)})

static Twins draw_elementwise(Generator *g, Twins x) {
  Op op = (Op)(OP_NEG + draw_below(g, OP_WHERE - OP_NEG + 1));
  tg_dtype dtype = x.plain->dtype;
  if (!(op_traits[op].dtype_kinds & (int)dtype_traits[dtype].kind)) return x;
  if (op < OP_ADD) return (Twins){op_unary(op, x.folded), op_unary(op, x.plain)};
  Twins y = draw_source(g, dtype, &x.plain->shape);
  bool swaps = draw_one_in(g, 2);
  Twins a = swaps ? y : x, b = swaps ? x : y;
  if (op < OP_WHERE) return (Twins){op_binary(op, a.folded, b.folded), op_binary(op, a.plain, b.plain)};
  Twins condition = draw_source(g, TG_BOOL, &x.plain->shape);
  return (Twins){op_where(condition.folded, a.folded, b.folded), op_where(condition.plain, a.plain, b.plain)};
}

static Twins draw_rearrangement(Generator *g, Twins x) {
  int axis = draw_below(g, 2);
  const Shape *shape = &x.plain->shape;
  Expr size = shape->sizes[axis], one = graph_integer(g->graph, 1);
  Twins y = draw_source(g, x.plain->dtype, shape),
        fill = draw_source(g, x.plain->dtype, shape_from(g->graph, ""));
  Shape turned = shape_of(shape->pool, (Expr[]){shape->sizes[1], shape->sizes[0]}, 2);
  Op combine = DRAW(g, Op, OP_ADD, OP_MUL, OP_MIN, OP_MAX);
  switch (draw_below(g, 6)) {
    case 0: return BOTH(x, op_reshape, &turned);
    case 1: return BOTH(x, op_permute, (int[]){1, 0});
    case 2:
      return BOTH(x, op_slice, axis,
                  (Range){expr_plus(size, -1), expr_ceil_div(size, 2), graph_integer(g->graph, -2)});
    case 3:
      return (Twins){op_pad(x.folded, axis, one, one, fill.folded),
                     op_pad(x.plain, axis, one, one, fill.plain)};
    case 4:
      return (Twins){op_concat((Node *[]){x.folded, y.folded}, 2, axis),
                     op_concat((Node *[]){x.plain, y.plain}, 2, axis)};
    default:
      return (Twins){op_reduce(combine, x.folded, 1U << axis), op_reduce(combine, x.plain, 1U << axis)};
  }
}

static Twins draw_step(Generator *g, Twins x) {
  if (draw_one_in(g, 5)) return draw_rearrangement(g, x);
  if (!draw_one_in(g, 6)) return draw_elementwise(g, x);
  tg_dtype dtype = draw_one_in(g, 2) ? TG_I64 : (tg_dtype)draw_below(g, TG_U64 + 1);
  return BOTH(x, op_cast, dtype);
}

TrappedTest(formula, folding_keeps_every_value) {
  int formulas = 0;
  for (int seed = 0; seed < 500; seed++, arena_free(arena)) {
    Generator g = {.arena = arena, .graph = graph_new(arena), .state = (uint64_t)seed};
    Twins x =
        draw_source(&g, TG_I64, shape_from(g.graph, DRAW(&g, const char *, "n, m", "n, 3", "2, 3", "4, 1")));
    for (int step = 0; step < 12; step++) {
      x = draw_step(&g, x);
      formulas += x.folded->op == OP_FORMULA;
      const char *folded = elements_text(x.folded), *plain = elements_text(x.plain);
      if (strcmp(folded, plain) != 0 || !guards_hold(g.graph, 3, 2))
        cr_assert_fail("seed %d, step %d, %s: %s in place of %s", seed, step, op_traits[x.plain->op].name,
                       folded, plain);
    }
  }
  cr_expect_gt(formulas, 1000);
}
