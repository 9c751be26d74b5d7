// ai.onnx.ml's preparation of features: scaling, filling in, choosing and encoding.
#include <inttypes.h>
#include <math.h>

#include "onnx/operators/ml.h"

// `values` has one for each feature, or one for all.
static Node *by_feature(const Operation *op, const char *name, Node *values) {
  Node *x = op->inputs[0];
  require_rank(x, "the input", 1, TG_MAX_RANK);
  if (!width_of(values)) raise_error(TG_ERROR_FORMAT, "the attribute '%s' is missing or empty", name);
  return width_of(values) == 1 ? values : nd_conform_vector(values, name, node_size(x, -1));
}

static Node *floats_by_feature(const Operation *op, const char *name) {
  FloatList values = floats_attribute(op, name);
  return by_feature(op, name, ml_vector(op->graph, TG_F32, values.items, values.count));
}

static Node *as_floats(Node *x) { return x->dtype == TG_F64 ? x : op_cast(x, TG_F32); }

Node *onnx_scaler(Operation *op) {
  Node *centred = nd_sub(as_floats(op->inputs[0]), floats_by_feature(op, "offset"));
  return op_cast(nd_mul(centred, floats_by_feature(op, "scale")), TG_F32);
}

// The maximum is that of the signed values that are not NaN.
Node *onnx_normalizer(Operation *op) {
  enum { NORM_MAX, NORM_L1, NORM_L2 };
  Node *x = op_cast(op->inputs[0], TG_F32);
  require_rank(x, "the input", 1, 2);
  AxisSet row = one_axis(-1, x->shape.rank);
  int kind = choice_attribute(op, "norm", "MAX L1 L2");
  Node *norm = kind == NORM_MAX
                   ? nd_reduce(OP_MAX, nd_where(nd_is_nan(x), nd_number(x, -INFINITY), x), row, true)
                   : (kind == NORM_L1 ? onnx_l1_norm : onnx_l2_norm)(x, row, true);
  return nd_div(x, nd_where(nd_equal(norm, nd_number(x, 0)), nd_number(x, 1), norm));
}

Node *onnx_binarizer(Operation *op) {
  Node *x = as_floats(op->inputs[0]);
  return op_cast(nd_greater(x, nd_number(x, float_attribute(op, "threshold", 0))), op->inputs[0]->dtype);
}

static Node *same_or_both_nan(Node *a, Node *b) {
  return nd_logical(OP_OR, nd_equal(a, b), nd_logical(OP_AND, nd_is_nan(a), nd_is_nan(b)));
}

static Node *integer_scalar(Graph *graph, int64_t value) {
  return op_scalar(graph, TG_I64, (Scalar){.i = value});
}

Node *onnx_imputer(Operation *op) {
  Node *x = op->inputs[0], *missing, *fills;
  if (dtype_is_float(x->dtype)) {
    missing = nd_number(x, float_attribute(op, "replaced_value_float", 0));
    fills = floats_by_feature(op, "imputed_value_floats");
  } else {
    IntegerList values = integers_attribute(op, "imputed_value_int64s");
    missing = integer_scalar(op->graph, integer_attribute(op, "replaced_value_int64", 0));
    fills = by_feature(op, "imputed_value_int64s", ml_vector(op->graph, TG_I64, values.items, values.count));
  }
  return nd_where(same_or_both_nan(x, missing), op_cast(fills, x->dtype), x);
}

Node *onnx_extract_features(Operation *op) {
  Node *x = op->inputs[0], *places = nd_flatten(nd_with_rank(op->inputs[1], TG_MAX_RANK), 0, -1);
  require_rank(x, "the input", 1, TG_MAX_RANK);
  return nd_take(x->shape.rank == 1 ? nd_with_rank(x, 2) : x, nd_ids(places, node_size(x, -1)), -1);
}

// Each input is cut, or padded with zeros, to its listed width.
Node *onnx_join_features(Operation *op) {
  IntegerList widths = integers_attribute(op, "inputdimensions");
  require_count("inputdimensions", widths.count, op->input_count, "input");
  Node **parts = NEW_ARRAY(op->arena, Node *, op->input_count);
  for (int i = 0; i < op->input_count; i++) {
    if (widths.items[i] < 0 || widths.items[i] > INT32_MAX)
      raise_error(TG_ERROR_FORMAT, "%" PRId64 " is out of range in inputdimensions", widths.items[i]);
    Node *x = op_cast(op->inputs[i], TG_F32);
    x = x->shape.rank < 2 ? nd_with_rank(x, 2) : nd_flatten(x, 1, -1);
    Expr lack = expr_sub(graph_integer(op->graph, widths.items[i]), node_size(x, 1));
    parts[i] = nd_pad_axis(x, 1, graph_integer(op->graph, 0), lack, PAD_CONSTANT, NULL);
  }
  return nd_concat(parts, op->input_count, 1);
}

// ---- Encoders ----

Node *onnx_one_hot_encoder(Operation *op) {
  IntegerList categories = required_attribute(op, "cats_int64s", ATTRIBUTE_INTS)->integers;
  Node *x = nd_insert_axis(op->inputs[0], -1);
  Node *hot = nd_equal(op_cast(x, TG_I64), ml_vector(op->graph, TG_I64, categories.items, categories.count));
  hot = op_cast(nd_logical(OP_AND, hot, nd_logical_not(nd_is_nan(x))), TG_F32);
  if (integer_attribute(op, "zeros", 1)) return hot;
  int rank = hot->shape.rank;
  Node *is_unknown = nd_logical_not(nd_reduce(OP_ADD, hot, one_axis(-1, rank), false));
  Expr unknown = op_measure_size(nd_reduce(OP_ADD, is_unknown, all_axes(rank - 1), false));
  require(graph_conditions(op->graph), expr_less(unknown, graph_integer(op->graph, 1)),
          "with zeros = 0, every value must be one of the categories");
  return hot;
}

// One of the attributes that begin with `stem`: a tensor, or a list of either kind.
static Node *encoder_list(const Operation *op, const char *stem) {
  Node *tensor = vector_attribute(op, arena_format(op->arena, "%s_tensor", stem));
  FloatList floats = floats_attribute(op, arena_format(op->arena, "%s_floats", stem));
  IntegerList integers = integers_attribute(op, arena_format(op->arena, "%s_int64s", stem));
  if ((tensor && width_of(tensor)) + (floats.count > 0) + (integers.count > 0) != 1)
    raise_error(TG_ERROR_FORMAT, "it needs exactly one of %s_floats, %s_int64s and %s_tensor", stem, stem,
                stem);
  if (floats.count) return floats_constant(op, floats);
  return integers.count ? ml_vector(op->graph, TG_I64, integers.items, integers.count) : tensor;
}

static Node *encoder_default(const Operation *op, tg_dtype dtype) {
  Node *given = vector_attribute(op, "default_tensor");
  if (given) return op_cast(nd_squeeze(given, one_axis(0, 1)), dtype);
  return dtype_is_float(dtype)
             ? nd_scalar(op->graph, dtype, float_attribute(op, "default_float", -0.0F))
             : op_cast(integer_scalar(op->graph, integer_attribute(op, "default_int64", -1)), dtype);
}

// The position of the first key that is not below `x`, or else of the last. NaN sorts last.
static Node *binary_search(Node *keys, Node *x) {
  Node *first = nd_full(x->graph, TG_I64, &x->shape, 0);
  for (int64_t count = width_of(keys); count > 1; count -= count / 2) {
    Node *half = integer_scalar(x->graph, count / 2);
    Node *key = nd_take(keys, nd_add(first, integer_scalar(x->graph, count / 2 - 1)), 0);
    Node *is_further = nd_logical_not(nd_logical(OP_OR, nd_less_equal(x, key), nd_is_nan(key)));
    first = nd_where(is_further, nd_add(first, half), first);
  }
  return first;
}

Node *onnx_label_encoder(Operation *op) {
  Node *x = op->inputs[0], *keys = encoder_list(op, "keys"), *values = encoder_list(op, "values");
  require_count("the list of values", width_of(values), width_of(keys), "key");
  if (x->dtype != keys->dtype)
    raise_error(TG_ERROR_DTYPE, "its keys are %s, and its input is %s", dtype_name(keys->dtype),
                node_type_text(x));
  Sorted sorted = nd_sort(keys, 0, false);
  Node *places = binary_search(sorted.values, x);
  return nd_where(same_or_both_nan(nd_take(sorted.values, places, 0), x),
                  nd_take(nd_take(values, sorted.indices, 0), places, 0), encoder_default(op, values->dtype));
}
