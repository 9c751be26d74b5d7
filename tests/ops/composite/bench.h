// A workbench for composite operations: inputs with symbolic shapes and known values, and their results
// from the reference evaluator. Criterion runs each test in a process of its own, so this state is fresh.
#pragma once

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "composite/composite.h"
#include "ops/reference.h"

typedef struct {
  Arena arena;
  Graph *graph;
  NodeList inputs;
  LIST(Dense) values;
  ExprList symbols;
  LIST(int64_t) symbol_values;
  uint64_t noise;
} Bench;

static Bench bench;

// Elements of any dtype, as doubles in row-major order.
typedef struct {
  int rank, count;
  int64_t sizes[MAX_RANK];
  double *at;
} Values;

#define NUMBERS(...) (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__}))

static inline void bench_open(void) {
  bench.graph = graph_new(&bench.arena);
  graph_begin_layer(bench.graph, "test", NULL, (SourcePosition){0});
}

static inline void bench_close(void) {
  arena_free(&bench.arena);
  bench = (Bench){0};
}

static inline Expr size_of(const char *text) { return expr_parse(bench.graph->pool, text); }

static inline Shape shape_from(const char *text) {
  ExprList sizes = expr_parse_list(&bench.arena, bench.graph->pool, text);
  return shape_of(bench.graph->pool, sizes.items, sizes.count);
}

static inline void bind_symbol(const char *name, int64_t value) {
  PUSH(&bench.arena, &bench.symbols, size_of(name));
  PUSH(&bench.arena, &bench.symbol_values, value);
}

static inline Bindings bench_bindings(void) {
  return (Bindings){bench.symbols.items, bench.symbol_values.items, bench.symbols.count, NULL};
}

static inline int64_t value_of(Expr e) {
  Bindings bindings = bench_bindings();
  return expr_evaluate(e, &bindings);
}

// Gives an input its elements.
static inline Node *feed(Node *x, const double *numbers, int count) {
  cr_assert_eq(value_of(shape_count(&x->shape)), count);
  char *data = arena_allocate(&bench.arena, count + 1, dtype_bytes(x->dtype));
  for (int i = 0; i < count; i++)
    scalar_store(x->dtype, data + i * dtype_bytes(x->dtype),
                 scalar_cast((Scalar){.f = numbers[i]}, TG_F64, x->dtype));
  Dense dense = {x->dtype, x->shape.rank, .data = data};
  for (int axis = 0; axis < dense.rank; axis++) dense.sizes[axis] = value_of(node_size(x, axis));
  PUSH(&bench.arena, &bench.inputs, x);
  PUSH(&bench.arena, &bench.values, dense);
  return x;
}

static inline const char *fresh_name(void) { return arena_format(&bench.arena, "x%d", bench.inputs.count); }

static inline Node *input(tg_dtype dtype, const char *shape_text, const double *numbers, int count) {
  Shape shape = shape_from(shape_text);
  return feed(op_input(bench.graph, fresh_name(), dtype, &shape), numbers, count);
}

// From 0 up to `end`.
static inline int noise_below(int end) {
  bench.noise = hash_mix(hash_mix(bench.noise, 1), 2);
  return (int)((bench.noise >> 16) % end);
}

// f64 values between -1 and 1.
static inline Node *noise(const char *shape_text) {
  Shape shape = shape_from(shape_text);
  int count = (int)value_of(shape_count(&shape));
  double *numbers = NEW_ARRAY(&bench.arena, double, count + 1);
  for (int i = 0; i < count; i++) numbers[i] = noise_below(2001) / 1000.0 - 1;
  return input(TG_F64, shape_text, numbers, count);
}

// The meaning of the first guard that fails, or NULL.
static inline const char *failed_guard(Layer *last) {
  LayerList layers = graph_live_layers(&bench.arena, &last, 1);
  FOR_EACH (layer, &layers)
    FOR_EACH (guard, &(*layer)->conditions.guards)
      if (!value_of(guard->condition)) return guard->meaning;
  return NULL;
}

static inline Values evaluate(Node *x) {
  tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) cr_assert_fail("%s", error.message);
  const char *failure = failed_guard(bench.graph->layer);
  cr_assert_null(failure, "%s", failure);
  ReferenceCall call = {bench.inputs.items, bench.values.items, bench.inputs.count,
                        .symbols = bench_bindings()};
  Dense dense;
  reference_evaluate(&bench.arena, &call, &x, 1, &dense);
  Values values = {dense.rank, .count = (int)value_of(shape_count(&x->shape))};
  memcpy(values.sizes, dense.sizes, sizeof values.sizes);
  values.at = NEW_ARRAY(&bench.arena, double, values.count + 1);
  for (int i = 0; i < values.count; i++) {
    Scalar element = scalar_load(x->dtype, (const char *)dense.data + i * dtype_bytes(x->dtype));
    values.at[i] = scalar_cast(element, x->dtype, TG_F64).f;
  }
  trap_leave(&trap);
  return values;
}

static inline bool is_close(double got, double want, double tolerance) {
  if (!isfinite(want)) return isnan(want) ? isnan(got) : got == want;
  return fabs(got - want) <= tolerance * (1 + fabs(want));
}

static inline void expect_values(int line, Node *x, const char *type, const double *numbers, int count) {
  if (type) cr_expect_str_eq(node_type_text(x), type, "line %d: the type is %s", line, node_type_text(x));
  Values got = evaluate(x);
  cr_assert_eq(got.count, count, "line %d: %d elements and not %d", line, got.count, count);
  for (int i = 0; i < count; i++)
    cr_assert(is_close(got.at[i], numbers[i], x->dtype == TG_F64 ? 1e-12 : 1e-6),
              "line %d: element %d is %.17g and not %.17g", line, i, got.at[i], numbers[i]);
}

// The type, such as "f32[n, 2]", may be NULL.
#define EXPECT(node, type, ...) expect_values(__LINE__, node, type, NUMBERS(__VA_ARGS__))
#define EXPECT_ALL(node, numbers, count) expect_values(__LINE__, node, NULL, numbers, count)

static inline void expect_error(int line, const tg_error *error, tg_status code, const char *text) {
  cr_expect(error->code == code && strstr(error->message, text), "line %d: error %d, '%s'", line, error->code,
            error->message);
}

#define EXPECT_RAISES(expression, code, text)    \
  do {                                           \
    static tg_error raised;                      \
    Trap trap;                                   \
    if (!TRAPPED(&trap, &raised)) {              \
      (void)(expression);                        \
      trap_leave(&trap);                         \
    }                                            \
    expect_error(__LINE__, &raised, code, text); \
  } while (0)
