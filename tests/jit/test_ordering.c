// Sorts, extremes, scans, scatters and suppression give the evaluator's bits, at the sizes where their
// schedules change course, and for data in awkward orders.
#include <math.h>

#include "base/integer.h"
#include "composite/composite.h"
#include "jit/harness.h"
#include "support/trapped_test.h"

typedef enum {
  ANY_BITS,
  FEW_VALUES,
  SPECIAL,
  RISING,
  FALLING,
  ALL_EQUAL,
  LOW_WHERE_SAMPLED,
  PATTERN_COUNT
} Pattern;

// A graph of `x`, which is [rows, n], and of `k`, which is [k] and holds indices of rows.
typedef struct {
  Arena *arena;
  Node *x, *k;
  NodeList outputs;
  tg_program *program;
  Flavour flavour;
} Trial;

static Trial new_trial(Arena *arena, tg_dtype dtype, Flavour flavour) {
  Graph *graph = graph_new(arena);
  Expr sizes[] = {expr_symbol(graph->pool, "rows"), expr_symbol(graph->pool, "n"),
                  expr_symbol(graph->pool, "k")};
  Shape matrix = shape_of(graph->pool, sizes, 2), line = shape_of(graph->pool, sizes + 2, 1);
  return (Trial){arena, op_input(graph, "x", dtype, &matrix), op_input(graph, "k", TG_I32, &line),
                 .flavour = flavour};
}

static void add(Trial *t, Node *output) { PUSH(t->arena, &t->outputs, output); }

// Where sort.c looks in a row of 8,192.
static bool is_sampled(int64_t i) { return i % 128 == i / 128 * 40503 % 65536 * 128 / 65536; }

static Scalar element(tg_dtype dtype, Pattern pattern, int64_t i, uint64_t bits) {
  static const double special[] = {0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 1, -1};
  int64_t number = 0;
  switch (pattern) {
    case SPECIAL:
      if (dtype_is_float(dtype)) return (Scalar){.f = special[bits % COUNT_OF(special)]};
      return bits % 2 ? scalar_highest(dtype) : scalar_lowest(dtype);
    case FEW_VALUES: number = (int64_t)(bits % 5) - 2; break;
    case RISING: number = i; break;
    case FALLING: number = -i; break;
    case LOW_WHERE_SAMPLED: number = is_sampled(i) ? i / 128 : 100 + (int64_t)(bits % 20); break;
    case ANY_BITS:
    case ALL_EQUAL:
    case PATTERN_COUNT: break;
  }
  return scalar_cast((Scalar){.i = number}, TG_I64, dtype);
}

static Dense matrix_of(Arena *arena, tg_dtype dtype, Pattern pattern, int64_t rows, int64_t n) {
  int bytes = dtype_bytes(dtype);
  char *data = NEW_ARRAY(arena, char, rows *n *bytes);
  for (int64_t i = 0; i < rows * n; i++) {
    uint64_t bits = hash_mix(hash_mix((uint64_t)n, (uint64_t)i), 0);
    scalar_store(dtype, data + i * bytes, element(dtype, pattern, i, bits));
    if (pattern == ANY_BITS && dtype != TG_BOOL) memcpy(data + i * bytes, &bits, (size_t)bytes);
  }
  return (Dense){dtype, 2, {rows, n}, data};
}

static void check(Trial *t, Pattern pattern, int64_t rows, int64_t n, int64_t k) {
  Node *inputs[] = {t->x, t->k};
  if (!t->program) t->program = compile_nodes(t->arena, &(NodeList){inputs, 2, 2}, &t->outputs, t->flavour);
  Arena *arena = arena_child(t->arena);
  int32_t *indices = NEW_ARRAY(arena, int32_t, k);
  for (int64_t i = 0; i < k; i++) indices[i] = (int32_t)(i * i % (2 * rows) - rows);
  Dense values[] = {matrix_of(arena, t->x->dtype, pattern, rows, n), {TG_I32, 1, {k}, indices}};
  Expr symbols[] = {node_size(t->x, 0), node_size(t->x, 1), node_size(t->k, 0)};
  ReferenceCall call = {inputs, values, 2, .symbols = {symbols, (int64_t[]){rows, n, k}, 3, NULL}};
  Dense *expected = NEW_ARRAY(arena, Dense, t->outputs.count),
        *got = NEW_ARRAY(arena, Dense, t->outputs.count);
  reference_evaluate(arena, &call, t->outputs.items, t->outputs.count, expected);
  for (t->program->budget.size = 1; t->program->budget.size <= 3; t->program->budget.size += 2) {
    run_guarded(arena, t->program, values, n % 2 ? ENDS_AT_GUARD : STARTS_AT_GUARD, got);
    for (int i = 0; i < t->outputs.count; i++) {
      size_t bytes = (size_t)dtype_bytes(got[i].dtype);
      for (int axis = 0; axis < got[i].rank; axis++) bytes *= (size_t)got[i].sizes[axis];
      if (bytes && memcmp(got[i].data, expected[i].data, bytes) != 0)
        cr_assert_fail("output %d of %s: pattern %d, %d x %d, k = %d, %d threads, flavour %d", i,
                       dtype_name(t->x->dtype), pattern, (int)rows, (int)n, (int)k, t->program->budget.size,
                       t->flavour);
    }
  }
  arena_free(arena);
}

// The flavours take turns with the dtypes, but for those that the schedules treat differently.
static void for_dtypes(Arena *arena, void (*run)(Trial *t)) {
  for (tg_dtype dtype = 0; dtype <= TG_F64; dtype++) {
    for (Flavour flavour = 0; flavour < FLAVOUR_COUNT; flavour++, arena_free(arena)) {
      if (dtype != TG_F32 && dtype != TG_F64 && flavour != dtype % FLAVOUR_COUNT) continue;
      Trial t = new_trial(arena, dtype, flavour);
      run(&t);
    }
  }
}

static void check_sorts(Trial *t) {
  static const int64_t lengths[] = {0, 1, 2, 7, 16, 17, 33, 64, 65, 127, 128, 129, 300, 2100};
  bool descending = t->flavour % 2;
  add(t, nd_top_k(t->x, node_size(t->k, 0), 1, descending).values);
  add(t, nd_top_k(t->x, node_size(t->k, 0), 1, !descending).indices);
  for (Pattern pattern = 0; pattern < PATTERN_COUNT; pattern++) {
    for (const int64_t *n = lengths; n < lengths + COUNT_OF(lengths); n++) {
      check(t, pattern, 2, *n, *n);
      check(t, pattern, 1, *n, ceil_div(*n, 50));
    }
    if (dtype_bytes(t->x->dtype) < 4) continue;
    check(t, pattern, 1, 8192, 500);
    if (t->flavour == FLAVOUR_NATIVE || pattern == SPECIAL)
      check(t, pattern, 1, 26001, 26001 - 1000 * (pattern % 2));
  }
}

TrappedTest(ordering, sorts) { for_dtypes(arena, check_sorts); }

TrappedTest(ordering, positions_that_would_not_fit_are_refused) {
  Trial t = new_trial(arena, TG_U8, FLAVOUR_NATIVE);
  Shape square = {t.x->graph->pool, 2, {node_size(t.k, 0), node_size(t.k, 0)}};
  Node *huge = nd_flatten(nd_broadcast_to(op_cast(t.k, TG_U8), &square), 0, 1);
  add(&t, op_argsort_first(huge, 0, false, graph_integer(huge->graph, 1)));
  check(&t, RISING, 3, 1, 9);
  Dense inputs[] = {matrix_of(arena, TG_U8, RISING, 1, 1),
                    {TG_I32, 1, {65537}, NEW_ARRAY(arena, int32_t, 65537)}},
        output;
  expect_raises(TG_ERROR_GUARD, "at most 2^32 elements",
                run_guarded(arena, t.program, inputs, ENDS_AT_GUARD, &output));
}

static void check_extremes(Trial *t) {
  for (int i = 0; i < 4; i++)
    add(t, op_arg_extreme(i % 2 ? OP_MIN : OP_MAX, t->x, i / 2, (i + i / 2 + t->flavour) % 2));
  for (int axis = 0; axis < 2; axis++)
    add(t, op_arg_extreme(OP_MAX, t->x, axis, (axis + t->flavour + 1) % 2));
  for (Pattern pattern = 0; pattern < LOW_WHERE_SAMPLED; pattern++) {
    for (int64_t n = 1; n < 5000; n = 3 * n + 1) check(t, pattern, n < 50 ? 37 : 1 + n % 7, n, 0);
  }
}

TrappedTest(ordering, extremes) { for_dtypes(arena, check_extremes); }

static void check_scans_and_scatters(Trial *t) {
  Op combine = t->x->dtype == TG_BOOL ? OP_MAX : OP_ADD;
  Node *updates = nd_take(nd_flip(t->x, 2), nd_flip(t->k, 1), 0);
  add(t, op_rounded(op_scan(combine, t->x, 0), t->x->dtype));
  add(t, op_rounded(nd_put(t->x, t->k, updates, 0, combine), t->x->dtype));
  add(t, nd_put(t->x, t->k, updates, 0, OP_SCATTER));
  for (int64_t n = 1; n < 5000; n = 3 * n + 1) check(t, n % 2 ? FEW_VALUES : RISING, 11, n, 30);
}

TrappedTest(ordering, scans_and_scatters) { for_dtypes(arena, check_scans_and_scatters); }

static Node *shifted(Node *x, int by) {
  return op_pad(x, 1, graph_integer(x->graph, by), graph_integer(x->graph, -by), nd_number(x, 0));
}

static void check_suppression(Trial *t) {
  if (t->x->dtype != TG_F32 && t->x->dtype != TG_F64) return;
  Node *x = t->x, *y = shifted(x, 1);
  Node *boxes[] = {x,
                   y,
                   nd_add(x, nd_plus(shifted(x, 2), 2)),
                   nd_add(y, nd_plus(shifted(x, 3), 3)),
                   nd_full(x->graph, x->dtype, &x->shape, 0.5),
                   op_cast(shifted(x, 4), TG_BOOL)};
  add(t, op_suppress(boxes, node_size(t->k, 0)));
  for (Pattern pattern = 0; pattern < ALL_EQUAL; pattern++) {
    for (int64_t n = 4; n < 200; n = 3 * n + 1) {
      check(t, pattern, 3, n, n);
      check(t, pattern, 1, n, n / 5);
    }
  }
}

TrappedTest(ordering, suppression) { for_dtypes(arena, check_suppression); }

// Each kind of key, with each kind of tiles.
static void on_opencl(Arena *arena, void (*run)(Trial *t)) {
  static const tg_dtype dtypes[] = {TG_F32, TG_F64, TG_BOOL, TG_U32};
  for (int i = 0; i < COUNT_OF(dtypes); i++, arena_free(arena)) {
    Trial t = new_trial(arena, dtypes[i], i % 2 ? FLAVOUR_OPENCL_CPU : FLAVOUR_OPENCL_GPU);
    run(&t);
  }
}

TrappedTest(opencl, sorts) { on_opencl(arena, check_sorts); }
TrappedTest(opencl, extremes) { on_opencl(arena, check_extremes); }
TrappedTest(opencl, scans_and_scatters) { on_opencl(arena, check_scans_and_scatters); }
TrappedTest(opencl, suppression) { on_opencl(arena, check_suppression); }
