// Short ways to build graphs and to read their values, for the tests of the primitives.
#pragma once

#include "ops/copy.h"
#include "ops/reference.h"
#include "support/trapped_test.h"

// A test whose body gets a new `graph`, whose arena serves for everything else too.
#define GraphTest(suite, name)                                        \
  static void suite##_##name##_on(Graph *graph);                      \
  TrappedTest(suite, name) { suite##_##name##_on(graph_new(arena)); } \
  static void suite##_##name##_on(Graph *graph)

Expr size_from(Graph *graph, const char *text);
const Shape *shape_from(Graph *graph, const char *text);
Node *input_from(Graph *graph, tg_dtype dtype, const char *shape);
// Elements are numbers between spaces.
Node *constant_from(Graph *graph, tg_dtype dtype, const char *shape, const char *elements);
// The same as an input, which folding cannot see into. elements_text supplies its elements.
Node *data_from(Graph *graph, tg_dtype dtype, const char *shape, const char *elements);
Node *sizes_from(Graph *graph, const char *list);
Node *iota_from(Graph *graph, const char *shape, int axis);
Node *filled_like(const Node *x, double value);
Node *sliced(Node *x, int axis, const char *start, const char *count, int step);

// What the evaluator gives with the symbols n = 3 and m = 2, such as "[2, 1] 5 6".
const char *elements_text(Node *node);
// What node_values gives, such as "n, 4", or "unknown".
const char *values_text(const Node *node);
// Whether the current layer's guards hold at these values of n and m.
bool guards_hold(Graph *graph, int64_t n, int64_t m);
// Copies all that the root depends on.
Node *copy_all(Copier *copier, Node *root);

#define expect_text(actual, expected)                                                \
  do {                                                                               \
    const char *text_ = (actual);                                                    \
    cr_expect_str_eq(text_, expected, "got '%s' in place of '%s'", text_, expected); \
  } while (0)
#define expect_type(node, text) expect_text(node_type_text(node), text)
#define expect_elements(node, text) expect_text(elements_text(node), text)
#define expect_values(node, text) expect_text(values_text(node), text)
