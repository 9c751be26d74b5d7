#include "ops/graph_fixture.h"

#include <inttypes.h>
#include <stdlib.h>

Expr size_from(Graph *graph, const char *text) { return expr_parse(graph->pool, text); }

const Shape *shape_from(Graph *graph, const char *text) {
  ExprList sizes = expr_parse_list(&graph->arena, graph->pool, text);
  Shape shape = shape_of(graph->pool, sizes.items, sizes.count);
  return COPY_ARRAY(&graph->arena, Shape, &shape, 1);
}

Node *input_from(Graph *graph, tg_dtype dtype, const char *shape) {
  return op_input(graph, "x", dtype, shape_from(graph, shape));
}

static const void *parse_elements(Arena *arena, tg_dtype dtype, const char *text) {
  char *elements = arena_allocate(arena, strlen(text), sizeof(Scalar)), *end = NULL;
  for (char *element = elements; *text; element += dtype_bytes(dtype), text = end) {
    Scalar value =
        dtype_is_float(dtype) ? (Scalar){.f = strtod(text, &end)} : (Scalar){.u = strtoull(text, &end, 10)};
    cr_assert_neq(end, text, "not a number: %s", text);
    scalar_store(dtype, element, value);
  }
  return elements;
}

Node *constant_from(Graph *graph, tg_dtype dtype, const char *shape, const char *elements) {
  return op_constant(graph, dtype, shape_from(graph, shape), parse_elements(&graph->arena, dtype, elements));
}

// The elements travel as the input's name, and so survive copying.
Node *data_from(Graph *graph, tg_dtype dtype, const char *shape, const char *elements) {
  return op_input(graph, elements, dtype, shape_from(graph, shape));
}

Node *sizes_from(Graph *graph, const char *list) {
  const Shape *sizes = shape_from(graph, list);
  return op_sizes(graph, sizes->sizes, sizes->rank);
}

Node *iota_from(Graph *graph, const char *shape, int axis) {
  const Shape *parsed = shape_from(graph, shape);
  return op_formula(graph, TG_I64, parsed, shape_index(parsed, axis));
}

Node *filled_like(const Node *x, double value) {
  return op_full(x->graph, x->dtype, &x->shape, scalar_cast((Scalar){.f = value}, TG_F64, x->dtype));
}

Node *sliced(Node *x, int axis, const char *start, const char *count, int step) {
  Graph *graph = x->graph;
  return op_slice(x, axis,
                  (Range){size_from(graph, start), size_from(graph, count), graph_integer(graph, step)});
}

static Bindings bind_n_and_m(Graph *graph, int64_t n, int64_t m) {
  Expr symbols[] = {size_from(graph, "n"), size_from(graph, "m")};
  int64_t values[] = {n, m};
  return (Bindings){COPY_ARRAY(&graph->arena, Expr, symbols, 2),
                    COPY_ARRAY(&graph->arena, int64_t, values, 2), 2, NULL};
}

static Dense evaluate(Node *node) {
  Arena *arena = &node->graph->arena;
  Bindings symbols = bind_n_and_m(node->graph, 3, 2);
  NodeList live = graph_live_nodes(arena, &node, 1), inputs = {0};
  LIST(Dense) values = {0};
  FOR_EACH (item, &live) {
    const Node *input = *item;
    if (input->op != OP_INPUT) continue;
    Dense value = {
        input->dtype, input->shape.rank, {0}, parse_elements(arena, input->dtype, input->attributes.name)};
    for (int axis = 0; axis < value.rank; axis++)
      value.sizes[axis] = expr_evaluate(node_size(input, axis), &symbols);
    PUSH(arena, &inputs, *item);
    PUSH(arena, &values, value);
  }
  Dense result;
  reference_evaluate(arena, &(ReferenceCall){inputs.items, values.items, inputs.count, .symbols = symbols},
                     &node, 1, &result);
  return result;
}

const char *elements_text(Node *node) {
  Dense result = evaluate(node);
  Text text = {.arena = &node->graph->arena};
  int64_t count = 1;
  text_append(&text, "[");
  for (int axis = 0; axis < result.rank; count *= result.sizes[axis++])
    text_append(&text, "%s%" PRId64, axis ? ", " : "", result.sizes[axis]);
  text_append(&text, "]");
  for (int64_t i = 0; i < count; i++) {
    Scalar value = scalar_load(result.dtype, (const char *)result.data + i * dtype_bytes(result.dtype));
    if (dtype_is_float(result.dtype)) {
      text_append(&text, value.f == value.f ? " %g" : " nan", value.f);
    } else {
      text_append(&text, dtype_is_signed(result.dtype) ? " %" PRId64 : " %" PRIu64, value.i);
    }
  }
  return text_string(&text);
}

const char *values_text(const Node *node) {
  Expr values[32];
  int count = 0;
  if (!node_values(node, values, 32, &count)) return "unknown";
  Text text = {.arena = &node->graph->arena};
  for (int i = 0; i < count; i++) text_append(&text, "%s%s", i ? ", " : "", expr_text(text.arena, values[i]));
  return text_string(&text);
}

bool guards_hold(Graph *graph, int64_t n, int64_t m) {
  Bindings symbols = bind_n_and_m(graph, n, m);
  FOR_EACH (guard, &graph_conditions(graph)->guards)
    if (!expr_evaluate(guard->condition, &symbols)) return false;
  return true;
}

Node *copy_all(Copier *copier, Node *root) {
  NodeList live = graph_live_nodes(copier->arena, &root, 1);
  FOR_EACH (node, &live) copier_copy(copier, *node);
  return copier_get(copier, root);
}
