// The public operations that make tensors from nothing.
#include "base/array.h"
#include "engine/training/training.h"

static tg_dtype dtype_at(const Application *a, int attribute) {
  return (tg_dtype)a->values[attribute].integer;
}

static Node *build_input(Application *a) {
  if (!*a->values[0].text) raise_error(TG_ERROR_ARGUMENT, "the name is empty");
  const char *name = arena_format(&a->graph->arena, "%s", a->values[0].text);
  Shape shape = value_shape(a, 2);
  require_sizes(a->graph, &shape);
  a->graph->layer->name = name;
  return op_input(a->graph, name, dtype_at(a, 1), &shape);
}

static Node *build_constant(Application *a) {
  const tg_array *array = a->values[0].array;
  Shape shape = shape_of_constants(a->graph->pool, array->sizes, array->rank);
  if (array_is_row_major(array)) return op_constant(a->graph, array->dtype, &shape, array->data);
  Blob *blob = blob_allocate(&a->graph->arena, array_bytes(array));
  array_copy_row_major(blob_data(blob), array);
  return op_constant_in(a->graph, array->dtype, &shape, blob, blob_data(blob));
}

static Node *build_scalar(Application *a) { return nd_scalar(a->graph, TG_F64, a->values[0].number); }

static Node *build_integer(Application *a) {
  return op_scalar(a->graph, TG_I64, (Scalar){.i = a->values[0].integer});
}

static Node *build_from_expr(Application *a) { return nd_size_value(a->graph, TG_I64, a->values[0].expr); }

static Node *filled(const Application *a, double value) {
  Shape shape = value_shape(a, 1);
  return nd_full(a->graph, dtype_at(a, 0), &shape, value);
}

static Node *build_full(Application *a) { return filled(a, a->values[2].number); }
static Node *build_zeros(Application *a) { return filled(a, 0); }
static Node *build_ones(Application *a) { return filled(a, 1); }

static Node *build_arange(Application *a) {
  Expr start = a->values[1].expr, step = a->values[3].expr;
  return nd_arange(a->graph, dtype_at(a, 0), start ? start : graph_integer(a->graph, 0), a->values[2].expr,
                   step ? step : graph_integer(a->graph, 1));
}

static Node *build_eye(Application *a) {
  Expr rows = a->values[1].expr, columns = a->values[2].expr;
  return nd_eye(a->graph, dtype_at(a, 0), rows, columns ? columns : rows, graph_integer(a->graph, 0));
}

static Draw next_draw(tg_context *context) {
  LayerOrigin *origin = &context->graph->layer->origin;
  if (!origin->is_random)
    *origin = (LayerOrigin){.is_random = true, .seed = context->seed, .draw = context->draws};
  return (Draw){.seed = context->seed,
                .number = context->draws++,
                .live_seed = context->replayed_seed,
                .first_number = context->replayed_draw};
}

static Node *build_randn(Application *a) {
  Shape shape = value_shape(a, 0);
  return nd_normal(a->graph, TG_F32, &shape, 0, 1, next_draw(a->context));
}

static Node *build_normal(Application *a) {
  Shape shape = value_shape(a, 1);
  return nd_normal(a->graph, dtype_at(a, 0), &shape, a->values[2].number, a->values[3].number,
                   next_draw(a->context));
}

static Node *build_uniform(Application *a) {
  Shape shape = value_shape(a, 1);
  return nd_uniform(a->graph, dtype_at(a, 0), &shape, a->values[2].number, a->values[3].number,
                    next_draw(a->context));
}

#define DTYPE {"dtype", TG_ATTRIBUTE_DTYPE, OPTIONAL, TG_F32}
#define SHAPE {"shape", TG_ATTRIBUTE_EXPRS}

const tg_op creation_ops[] = {
    {"input", build_input, .attributes = {{"name", TG_ATTRIBUTE_TEXT}, DTYPE, SHAPE}},
    {"constant", build_constant, .attributes = {{"array", TG_ATTRIBUTE_ARRAY}}},
    {"scalar", build_scalar, .attributes = {{"value", TG_ATTRIBUTE_NUMBER}}, .scalars = SCALARS_STAY},
    {"integer", build_integer, .attributes = {{"value", TG_ATTRIBUTE_INTEGER}}, .scalars = SCALARS_STAY},
    {"from_expr", build_from_expr, .attributes = {{"value", TG_ATTRIBUTE_EXPR}}, .scalars = SCALARS_STAY},
    {"full", build_full, .attributes = {DTYPE, SHAPE, {"value", TG_ATTRIBUTE_NUMBER}}},
    {"zeros", build_zeros, .attributes = {DTYPE, SHAPE}},
    {"ones", build_ones, .attributes = {DTYPE, SHAPE}},
    {"arange", build_arange,
     .attributes = {{"dtype", TG_ATTRIBUTE_DTYPE, OPTIONAL, TG_I64},
                    {"start", TG_ATTRIBUTE_EXPR, OPTIONAL},
                    {"stop", TG_ATTRIBUTE_EXPR},
                    {"step", TG_ATTRIBUTE_EXPR, OPTIONAL}}},
    {"eye", build_eye,
     .attributes = {DTYPE, {"rows", TG_ATTRIBUTE_EXPR}, {"columns", TG_ATTRIBUTE_EXPR, OPTIONAL}}},
    {"randn", build_randn, .attributes = {SHAPE}},
    {"normal", build_normal,
     .attributes = {DTYPE,
                    SHAPE,
                    {"mean", TG_ATTRIBUTE_NUMBER, OPTIONAL, 0},
                    {"deviation", TG_ATTRIBUTE_NUMBER, OPTIONAL, 1}}},
    {"uniform", build_uniform,
     .attributes = {DTYPE,
                    SHAPE,
                    {"low", TG_ATTRIBUTE_NUMBER, OPTIONAL, 0},
                    {"high", TG_ATTRIBUTE_NUMBER, OPTIONAL, 1}}},
    {0},
};

// ---- Typed functions ----

tg_tensor *tg_input(tg_context *context, const char *name, tg_dtype dtype, const char *shape) {
  return apply_source(context, "input", GIVEN(given_text(name), given_integer(dtype), given_text(shape)));
}

tg_tensor *tg_input_sized(tg_context *context, const char *name, tg_dtype dtype, tg_expr *const *sizes,
                          int rank) {
  return apply_source(context, "input",
                      GIVEN(given_text(name), given_integer(dtype), given_exprs(sizes, rank)));
}

tg_tensor *tg_constant(tg_context *context, tg_array array) {
  return apply_source(context, "constant", GIVEN({FORM_ARRAY, 1, .array = &array}));
}

tg_tensor *tg_scalar(tg_context *context, double value) {
  return apply_source(context, "scalar", GIVEN(given_number(value)));
}

tg_tensor *tg_integer(tg_context *context, int64_t value) {
  return apply_source(context, "integer", GIVEN(given_integer(value)));
}

tg_tensor *tg_from_expr(tg_context *context, tg_expr *value) {
  return apply_source(context, "from_expr", GIVEN(given_expr(value)));
}

tg_tensor *tg_full(tg_context *context, tg_dtype dtype, const char *shape, double value) {
  return apply_source(context, "full", GIVEN(given_integer(dtype), given_text(shape), given_number(value)));
}

tg_tensor *tg_full_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank, double value) {
  return apply_source(context, "full",
                      GIVEN(given_integer(dtype), given_exprs(sizes, rank), given_number(value)));
}

tg_tensor *tg_zeros(tg_context *context, tg_dtype dtype, const char *shape) {
  return apply_source(context, "zeros", GIVEN(given_integer(dtype), given_text(shape)));
}

tg_tensor *tg_zeros_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank) {
  return apply_source(context, "zeros", GIVEN(given_integer(dtype), given_exprs(sizes, rank)));
}

tg_tensor *tg_ones(tg_context *context, tg_dtype dtype, const char *shape) {
  return apply_source(context, "ones", GIVEN(given_integer(dtype), given_text(shape)));
}

tg_tensor *tg_ones_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank) {
  return apply_source(context, "ones", GIVEN(given_integer(dtype), given_exprs(sizes, rank)));
}

tg_tensor *tg_arange(tg_context *context, tg_dtype dtype, tg_expr *start, tg_expr *stop, tg_expr *step) {
  return apply_source(context, "arange",
                      GIVEN(given_integer(dtype), given_expr(start), given_expr(stop), given_expr(step)));
}

tg_tensor *tg_eye(tg_context *context, tg_dtype dtype, tg_expr *rows, tg_expr *columns) {
  return apply_source(context, "eye", GIVEN(given_integer(dtype), given_expr(rows), given_expr(columns)));
}

tg_tensor *tg_randn(tg_context *context, const char *shape) {
  return apply_source(context, "randn", GIVEN(given_text(shape)));
}

tg_tensor *tg_randn_sized(tg_context *context, tg_expr *const *sizes, int rank) {
  return apply_source(context, "randn", GIVEN(given_exprs(sizes, rank)));
}

tg_tensor *tg_normal(tg_context *context, tg_dtype dtype, const char *shape, double mean, double deviation) {
  return apply_source(
      context, "normal",
      GIVEN(given_integer(dtype), given_text(shape), given_number(mean), given_number(deviation)));
}

tg_tensor *tg_normal_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank, double mean,
                           double deviation) {
  return apply_source(
      context, "normal",
      GIVEN(given_integer(dtype), given_exprs(sizes, rank), given_number(mean), given_number(deviation)));
}

tg_tensor *tg_uniform(tg_context *context, tg_dtype dtype, const char *shape, double low, double high) {
  return apply_source(context, "uniform",
                      GIVEN(given_integer(dtype), given_text(shape), given_number(low), given_number(high)));
}

tg_tensor *tg_uniform_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank, double low,
                            double high) {
  return apply_source(
      context, "uniform",
      GIVEN(given_integer(dtype), given_exprs(sizes, rank), given_number(low), given_number(high)));
}

void tg_context_seed(tg_context *context, uint64_t seed) {
  if (!context) return;
  context->seed = seed;
  context->replayed_seed = context->replayed_draw = NULL;
  context->draws = 0;
  reset_generator(context);
}
