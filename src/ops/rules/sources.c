// Inputs, variables, constants and formulas.
#include "ops/fold/formula.h"
#include "ops/rules/check.h"

Node *op_input(Graph *graph, const char *name, tg_dtype dtype, const Shape *shape) {
  check_dtype(dtype);
  check_shape(graph, shape);
  Node draft = node_draft(graph, OP_INPUT, dtype, shape, NULL, 0);
  draft.attributes.name = name ? arena_format(&graph->arena, "%s", name) : NULL;
  return node_intern(&draft);
}

Node *op_variable(Graph *graph, tg_dtype dtype, const Shape *shape, Variable *storage) {
  Node draft = node_draft(graph, OP_VARIABLE, dtype, shape, NULL, 0);
  draft.attributes.variable = storage;
  return node_intern(&draft);
}

Node *op_new_variable(Graph *graph, tg_dtype dtype, const Shape *shape) {
  check_dtype(dtype);
  check_shape(graph, shape);
  const char *sizes = shape_text(&graph->arena, shape);
  if (!shape_is_constant(shape))
    raise_error(TG_ERROR_SHAPE, "a variable needs constant sizes, not %s", sizes);
  int64_t count = constant_count(shape);
  if (count < 0) raise_error(TG_ERROR_LIMIT, "a variable of shape %s is too large", sizes);
  return op_variable(graph, dtype, shape, variable_new(&graph->arena, (size_t)(count * dtype_bytes(dtype))));
}

void op_assign(Node *variable, Node *value) {
  Graph *graph = variable->graph;
  check_alike(variable, value);
  Shape agreed = variable->shape;
  agree_on_shape(&agreed, ALL_AXES, variable, value);
  if (value->loop) raise_error(TG_ERROR_UNSUPPORTED, "a variable cannot be assigned inside a loop");
  PUSH(&graph->arena, &graph->layer->assignments,
       (Assignment){variable, .value = with_shape(value, &variable->shape)});
}

Node *op_constant_in(Graph *graph, tg_dtype dtype, const Shape *shape, Blob *blob, const void *data) {
  check_dtype(dtype);
  check_shape(graph, shape);
  Node draft = node_draft(graph, OP_CONSTANT, dtype, shape, NULL, 0);
  if (!shape_is_constant(shape))
    raise_error(TG_ERROR_SHAPE, "a constant needs constant sizes, not %s", node_type_text(&draft));
  int64_t count = constant_count(shape);
  if (count < 0) raise_error(TG_ERROR_LIMIT, "the constant %s is too large", node_type_text(&draft));
  if (blob && !data && count <= FEW_ELEMENTS) data = blob_data(blob);
  if (count && !data && !blob)
    raise_error(TG_ERROR_ARGUMENT, "the constant %s has no data", node_type_text(&draft));
  draft.attributes.constant.blob = blob;
  draft.attributes.constant.data = data;
  return node_intern(&draft);
}

Node *op_constant(Graph *graph, tg_dtype dtype, const Shape *shape, const void *data) {
  return op_constant_in(graph, dtype, shape, NULL, data);
}

Node *node_repeated(Graph *graph, tg_dtype dtype, const Shape *shape, const void *element) {
  if (constant_count(shape) == 0) return op_constant(graph, dtype, shape, NULL);
  Shape ones = *shape;
  for (int axis = 0; axis < shape->rank; axis++) ones.sizes[axis] = graph_integer(graph, 1);
  Node *scalar = op_constant(graph, dtype, &ones, element);
  if (shape_equal(&ones, shape)) return scalar;
  Node draft = node_draft(graph, OP_EXPAND, dtype, shape, &scalar, 1);
  return node_intern(&draft);
}

Node *op_full(Graph *graph, tg_dtype dtype, const Shape *shape, Scalar value) {
  check_dtype(dtype);
  check_shape(graph, shape);
  uint64_t element = 0;
  scalar_store(dtype, &element, value);
  return node_repeated(graph, dtype, shape, &element);
}

Node *op_scalar(Graph *graph, tg_dtype dtype, Scalar value) {
  return op_full(graph, dtype, &(Shape){.pool = graph->pool}, value);
}

Node *op_formula(Graph *graph, tg_dtype dtype, const Shape *shape, Expr formula) {
  check_dtype(dtype);
  check_shape(graph, shape);
  if (dtype_is_float(dtype))
    raise_error(TG_ERROR_DTYPE, "a formula gives integers or bools, not %s", dtype_name(dtype));
  if (formula->pool != graph->pool) raise_error(TG_ERROR_ARGUMENT, "a size belongs to a different graph");
  if (formula->indices >> shape->rank)
    raise_error(TG_ERROR_ARGUMENT, "the formula %s uses an index that the shape %s lacks",
                expr_brief(&graph->arena, formula), shape_text(&graph->arena, shape));
  return op_cast(node_from_formula(graph, TG_I64, shape, formula), dtype);
}

Node *op_sizes(Graph *graph, const Expr *values, int count) {
  Shape shape = shape_of_constants(graph->pool, TG_SIZES(count));
  check_shape(graph, &shape);
  return node_from_values(graph, TG_I64, &shape, values);
}
