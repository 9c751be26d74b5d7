// Random networks of products, norms and views, at sizes that take several blocks. They reach the groupings
// that random primitives rarely form.
#include <stdlib.h>

#include "base/integer.h"
#include "context/context.h"
#include "support/model.h"
#include "support/random_graph_steps.h"

// Every tensor has three axes, the first of them the batch.
static LIST(tg_tensor *) pool;

static int below(int count) { return (int)(draw_bits(&model.random) % (uint64_t)count); }
static tg_tensor *turned(tg_tensor *x) { return tg_swap_axes(x, 1, 2); }
static tg_tensor *damped(tg_tensor *x) { return tg_mul(x, tg_scalar(model.context, 0.125)); }

static bool same_size(tg_tensor *a, int a_axis, tg_tensor *b, int b_axis) {
  return node_size(a->node, a_axis) == node_size(b->node, b_axis);
}

// A tensor, perhaps turned, whose rows number as the axis of `x`, and so do its columns if `whole`.
static tg_tensor *partner(tg_tensor *x, int axis, bool whole) {
  for (int tries = 0; tries < 20; tries++) {
    tg_tensor *other = pool.items[below(pool.count)];
    if (below(2)) other = turned(other);
    if (same_size(x, axis, other, 1) && (!whole || same_size(x, 2, other, 2))) return other;
  }
  return whole ? x : turned(x);
}

static tg_tensor *product(tg_tensor *x) { return damped(tg_matmul(x, partner(x, 2, false))); }

static tg_tensor *projection(tg_tensor *x) {
  static const int64_t widths[] = {1, 2, 6, 24, 70, 136};
  Expr depth = node_size(x->node, 2);
  if (!expr_is_constant(depth)) return product(x);
  return tg_matmul(x, model_weights(TG_SIZES(depth->value, widths[below(COUNT_OF(widths))]), depth->value));
}

static tg_tensor *shifted(tg_tensor *x) {
  tg_tensor *padded = tg_pad(x, "0, 1, 2", "0, 0, 1", TG_PAD_CONSTANT, below(2));
  return tg_index(padded, below(2) ? ":, :-1, 2:-1" : ":, 1:, 3:");
}

static tg_tensor *rotated(tg_tensor *x) {
  Expr width = node_size(x->node, 2);
  if (!expr_is_constant(width) || width->value % 2) return tg_flip(x, TG_AXES(2));
  tg_tensor *halves = tg_split_evenly(x, 2, 2);
  return tg_concat(TG_LIST(tg_neg(tg_result(halves, 1)), halves), 2);
}

static tg_tensor *step(tg_tensor *x) {
  int axis = below(4) ? 2 : below(2);
  switch (below(16)) {
    case 0: return tg_softmax(x, axis);
    case 1: return product(tg_softmax(product(x), 2));
    case 2: return tg_layer_norm(x, NULL, NULL, axis, 0.1);
    case 3: return tg_sub(x, tg_max(partner(x, 1, true), TG_AXES(axis), true));
    case 4: return tg_tanh(x);
    case 5: return turned(x);
    case 6: return tg_add(x, partner(x, 1, true));
    case 7: return tg_mul(tg_sigmoid(x), partner(x, 1, true));
    case 8: return shifted(x);
    case 9: return rotated(x);
    case 10: return tg_flip(x, TG_AXES(below(3)));
    case 11: return damped(tg_sum(x, TG_AXES(1 + below(2)), true));
    case 12:
    case 13: return projection(x);
    default: return product(x);
  }
}

static void check_network(uint64_t seed) {
  model.random = seed;
  model.options.threads = 1 + below(3);
  model.options.facts = (const char *[]){NULL, NULL, "b == 2", "m == 9"}[below(4)];
  pool.count = pool.capacity = 0;
  PUSH(&model.arena, &pool, model_input("x", TG_F32, "b, n, 24"));
  PUSH(&model.arena, &pool, model_input("y", TG_F32, "b, m, 24"));
  for (int steps = 2 + below(7); steps > 0; steps--) {
    tg_tensor *result = step(pool.items[below(4) ? pool.count - 1 : below(pool.count)]);
    PUSH(&model.arena, &pool, result);
  }
  tg_tensor *outputs[] = {pool.items[pool.count - 1], pool.items[below(pool.count)]};
  model_compile(outputs, 1 + below(2));
  bool has_batch = model.options.facts && model.options.facts[0] == 'b';
  model_check(
      has_batch ? "b=2 n=1 m=9, b=2 n=7 m=0, b=2 n=33 m=101" : "b=1 n=1 m=9, b=3 n=0 m=9, b=3 n=107 m=9",
      1e-3);
}

// TGJIT_TEST_SEEDS asks for a longer run, and --verbose names each seed.
Test(random_networks, equal_the_evaluator) {
  const char *text = getenv("TGJIT_TEST_SEEDS");
  for (uint64_t seed = 0; seed < (text ? strtoull(text, NULL, 10) : 40); seed++) {
    model_open();
    cr_log_info("seed %d", (int)seed);
    check_network(seed);
    model_close();
  }
}
