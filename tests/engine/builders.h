// The composite operations' workbench, on the graph of a public context.
#pragma once

#include "context/context.h"
#include "ops/composite/bench.h"
#include "tgjit/ops.h"

static tg_context *context;

static inline void open_context(void) {
  context = tg_context_new(NULL);
  bench.graph = context->graph;
}

static inline void close_context(void) {
  bench_close();
  tg_context_free(context);
}

static inline tg_expr *parsed(const char *text) { return tg_expr_parse(context, text); }

// Its node, after which the bench checks its layers' guards.
static inline Node *built(const tg_tensor *tensor) {
  cr_assert_null(tensor->error, "%s", tensor->error->message);
  bench.graph->layer = tensor->layer;
  return tensor->node;
}

static inline tg_tensor *fed(tg_dtype dtype, const char *shape, const double *numbers, int count) {
  tg_tensor *x = tg_input(context, fresh_name(), dtype, shape);
  feed(built(x), numbers, count);
  return x;
}

static inline void expect_poison(int line, const tg_tensor *tensor, tg_status code, const char *text) {
  tg_error error = {0};
  cr_expect_eq(tg_tensor_status(tensor, &error), code, "line %d", line);
  expect_error(line, &error, code, text);
}

#define EXPECT_TENSOR(tensor, ...) EXPECT(built(tensor), __VA_ARGS__)
#define EXPECT_POISON(tensor, code, text) expect_poison(__LINE__, tensor, code, text)
