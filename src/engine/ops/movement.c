// The public operations that rearrange elements.
#include <inttypes.h>

#include "engine/ops/ops.h"

_Static_assert((int)TG_PAD_EDGE == PAD_EDGE && (int)TG_PAD_REFLECT == PAD_REFLECT &&
                   (int)TG_PAD_WRAP == PAD_WRAP,
               "a public pad mode is cast to an inner one");

static Node *build_reshape(Application *a) {
  Shape shape = value_shape(a, 0);
  return op_reshape(a->operands[0], &shape);
}

static Node *build_broadcast_to(Application *a) {
  Shape shape = value_shape(a, 0);
  require_sizes(a->graph, &shape);
  return nd_broadcast_to(a->operands[0], &shape);
}

static Node *build_flatten(Application *a) {
  return nd_flatten(a->operands[0], a->values[0].integer, a->values[1].integer);
}

static Node *build_transpose(Application *a) {
  return nd_transpose(a->operands[0], a->values[0].integers, a->values[0].count);
}

static Node *build_swap_axes(Application *a) {
  return nd_swap_axes(a->operands[0], a->values[0].integer, a->values[1].integer);
}

static Node *build_squeeze(Application *a) {
  return nd_squeeze(a->operands[0], a->values[0].integers ? value_axes(a, 0) : unit_axes(a->operands[0]));
}

static Node *build_unsqueeze(Application *a) {
  return nd_unsqueeze(a->operands[0], a->values[0].integers, a->values[0].count);
}

static Node *build_flip(Application *a) { return nd_flip(a->operands[0], value_axes(a, 0)); }

static Node *build_slice(Application *a) {
  return nd_slice(a->operands[0], a->values[0].integer, a->values[1].expr, a->values[2].expr,
                  a->values[3].expr);
}

static Node *build_index(Application *a) { return apply_subscripts(a->operands[0], a->values[0].text); }

static Node *build_pad(Application *a) {
  Node *x = a->operands[0];
  Value before = a->values[0], after = a->values[1];
  if (before.count != x->shape.rank || after.count != x->shape.rank)
    raise_error(TG_ERROR_SHAPE, "expected %d widths on each side, got %d and %d", x->shape.rank, before.count,
                after.count);
  return nd_pad(x, before.exprs, after.exprs, (PadMode)a->values[2].integer,
                nd_number(x, a->values[3].number));
}

static Node *build_tile(Application *a) {
  return nd_tile(a->operands[0], a->values[0].exprs, a->values[0].count);
}

static Node *build_repeat(Application *a) {
  return nd_repeat(a->operands[0], a->values[1].integer, a->values[0].expr);
}

static Node *build_concat(Application *a) {
  return nd_concat(a->operands, a->operand_count, a->values[0].integer);
}

static Node *build_stack(Application *a) {
  return nd_stack(a->operands, a->operand_count, a->values[0].integer);
}

static Node *split(Application *a, const Expr *sizes, int64_t count) {
  enum { MOST_PARTS = 1 << 20 };
  if (count < 1 || count > MOST_PARTS)
    raise_error(TG_ERROR_ARGUMENT, "expected 1 to %d parts, got %" PRId64, MOST_PARTS, count);
  Node **parts = NEW_ARRAY(&a->graph->arena, Node *, count);
  nd_split(a->operands[0], a->values[1].integer, sizes, (int)count, parts);
  for (int i = 1; i < count; i++) add_result(a, parts[i]);
  return parts[0];
}

static Node *build_split(Application *a) { return split(a, a->values[0].exprs, a->values[0].count); }
static Node *build_split_evenly(Application *a) { return split(a, NULL, a->values[0].integer); }

static Node *triangle(const Application *a, bool upper) {
  Expr diagonal = a->values[0].expr;
  return nd_triangle(a->operands[0], diagonal ? diagonal : graph_integer(a->graph, 0), upper);
}

static Node *build_tril(Application *a) { return triangle(a, false); }
static Node *build_triu(Application *a) { return triangle(a, true); }

static const char *const pad_modes[] = {"constant", "edge", "reflect", "wrap", NULL};

#define AXIS {"axis", TG_ATTRIBUTE_INTEGER, OPTIONAL, 0}

const tg_op movement_ops[] = {
    {"reshape", build_reshape, {"x"}, {{"shape", TG_ATTRIBUTE_EXPRS}}},
    {"broadcast_to", build_broadcast_to, {"x"}, {{"shape", TG_ATTRIBUTE_EXPRS}}},
    {"flatten",
     build_flatten,
     {"x"},
     {{"first", TG_ATTRIBUTE_INTEGER, OPTIONAL, 0}, {"last", TG_ATTRIBUTE_INTEGER, OPTIONAL, -1}}},
    {"transpose", build_transpose, {"x"}, {{"order", TG_ATTRIBUTE_INTEGERS, OPTIONAL}}},
    {"swap_axes", build_swap_axes, {"x"}, {{"a", TG_ATTRIBUTE_INTEGER}, {"b", TG_ATTRIBUTE_INTEGER}}},
    {"squeeze", build_squeeze, {"x"}, {{"axes", TG_ATTRIBUTE_INTEGERS, OPTIONAL}}},
    {"unsqueeze", build_unsqueeze, {"x"}, {{"axes", TG_ATTRIBUTE_INTEGERS}}},
    {"flip", build_flip, {"x"}, {{"axes", TG_ATTRIBUTE_INTEGERS, OPTIONAL}}},
    {"slice",
     build_slice,
     {"x"},
     {AXIS,
      {"start", TG_ATTRIBUTE_EXPR, OPTIONAL},
      {"stop", TG_ATTRIBUTE_EXPR, OPTIONAL},
      {"step", TG_ATTRIBUTE_EXPR, OPTIONAL}}},
    {"index", build_index, {"x"}, {{"subscripts", TG_ATTRIBUTE_TEXT}}},
    {"pad",
     build_pad,
     {"x"},
     {{"before", TG_ATTRIBUTE_EXPRS},
      {"after", TG_ATTRIBUTE_EXPRS},
      {"mode", TG_ATTRIBUTE_CHOICE, OPTIONAL, TG_PAD_CONSTANT, pad_modes},
      {"value", TG_ATTRIBUTE_NUMBER, OPTIONAL, 0}}},
    {"tile", build_tile, {"x"}, {{"counts", TG_ATTRIBUTE_EXPRS}}},
    {"repeat", build_repeat, {"x"}, {{"count", TG_ATTRIBUTE_EXPR}, {"axis", TG_ATTRIBUTE_INTEGER}}},
    {"concat", build_concat, {"parts"}, {AXIS}, .is_variadic = true},
    {"stack", build_stack, {"parts"}, {AXIS}, .is_variadic = true},
    {"split", build_split, {"x"}, {{"sizes", TG_ATTRIBUTE_EXPRS}, AXIS}},
    {"split_evenly", build_split_evenly, {"x"}, {{"count", TG_ATTRIBUTE_INTEGER}, AXIS}},
    {"tril", build_tril, {"x"}, {{"diagonal", TG_ATTRIBUTE_EXPR, OPTIONAL}}},
    {"triu", build_triu, {"x"}, {{"diagonal", TG_ATTRIBUTE_EXPR, OPTIONAL}}},
    {0},
};

// ---- Typed functions ----

tg_tensor *tg_reshape(tg_tensor *x, const char *shape) {
  return apply_op("reshape", TG_LIST(x), GIVEN(given_text(shape)));
}

tg_tensor *tg_reshape_sized(tg_tensor *x, tg_expr *const *sizes, int rank) {
  return apply_op("reshape", TG_LIST(x), GIVEN(given_exprs(sizes, rank)));
}

tg_tensor *tg_broadcast_to(tg_tensor *x, const char *shape) {
  return apply_op("broadcast_to", TG_LIST(x), GIVEN(given_text(shape)));
}

tg_tensor *tg_broadcast_to_sized(tg_tensor *x, tg_expr *const *sizes, int rank) {
  return apply_op("broadcast_to", TG_LIST(x), GIVEN(given_exprs(sizes, rank)));
}

tg_tensor *tg_flatten(tg_tensor *x, int first, int last) {
  return apply_op("flatten", TG_LIST(x), GIVEN(given_integer(first), given_integer(last)));
}

tg_tensor *tg_transpose(tg_tensor *x, const int64_t *order, int count) {
  return apply_op("transpose", TG_LIST(x), GIVEN(given_integers(order, count)));
}

tg_tensor *tg_swap_axes(tg_tensor *x, int a, int b) {
  return apply_op("swap_axes", TG_LIST(x), GIVEN(given_integer(a), given_integer(b)));
}

tg_tensor *tg_squeeze(tg_tensor *x, const int64_t *axes, int count) {
  return apply_op("squeeze", TG_LIST(x), GIVEN(given_integers(axes, count)));
}

tg_tensor *tg_unsqueeze(tg_tensor *x, const int64_t *axes, int count) {
  return apply_op("unsqueeze", TG_LIST(x), GIVEN(given_integers(axes, count)));
}

tg_tensor *tg_flip(tg_tensor *x, const int64_t *axes, int count) {
  return apply_op("flip", TG_LIST(x), GIVEN(given_integers(axes, count)));
}

tg_tensor *tg_slice(tg_tensor *x, int axis, tg_expr *start, tg_expr *stop, tg_expr *step) {
  return apply_op("slice", TG_LIST(x),
                  GIVEN(given_integer(axis), given_expr(start), given_expr(stop), given_expr(step)));
}

tg_tensor *tg_index(tg_tensor *x, const char *subscripts) {
  return apply_op("index", TG_LIST(x), GIVEN(given_text(subscripts)));
}

tg_tensor *tg_pad(tg_tensor *x, const char *before, const char *after, tg_pad_mode mode, double value) {
  return apply_op("pad", TG_LIST(x),
                  GIVEN(given_text(before), given_text(after), given_integer(mode), given_number(value)));
}

tg_tensor *tg_pad_sized(tg_tensor *x, tg_expr *const *before, int before_count, tg_expr *const *after,
                        int after_count, tg_pad_mode mode, double value) {
  return apply_op("pad", TG_LIST(x),
                  GIVEN(given_exprs(before, before_count), given_exprs(after, after_count),
                        given_integer(mode), given_number(value)));
}

tg_tensor *tg_tile(tg_tensor *x, const char *counts) {
  return apply_op("tile", TG_LIST(x), GIVEN(given_text(counts)));
}

tg_tensor *tg_tile_sized(tg_tensor *x, tg_expr *const *counts, int count) {
  return apply_op("tile", TG_LIST(x), GIVEN(given_exprs(counts, count)));
}

tg_tensor *tg_repeat(tg_tensor *x, tg_expr *count, int axis) {
  return apply_op("repeat", TG_LIST(x), GIVEN(given_expr(count), given_integer(axis)));
}

tg_tensor *tg_concat(tg_tensor *const *parts, int count, int axis) {
  return apply_op("concat", parts, count, GIVEN(given_integer(axis)));
}

tg_tensor *tg_stack(tg_tensor *const *parts, int count, int axis) {
  return apply_op("stack", parts, count, GIVEN(given_integer(axis)));
}

tg_tensor *tg_split(tg_tensor *x, const char *sizes, int axis) {
  return apply_op("split", TG_LIST(x), GIVEN(given_text(sizes), given_integer(axis)));
}

tg_tensor *tg_split_sized(tg_tensor *x, tg_expr *const *sizes, int count, int axis) {
  return apply_op("split", TG_LIST(x), GIVEN(given_exprs(sizes, count), given_integer(axis)));
}

tg_tensor *tg_split_evenly(tg_tensor *x, int count, int axis) {
  return apply_op("split_evenly", TG_LIST(x), GIVEN(given_integer(count), given_integer(axis)));
}

tg_tensor *tg_tril(tg_tensor *x, tg_expr *diagonal) {
  return apply_op("tril", TG_LIST(x), GIVEN(given_expr(diagonal)));
}

tg_tensor *tg_triu(tg_tensor *x, tg_expr *diagonal) {
  return apply_op("triu", TG_LIST(x), GIVEN(given_expr(diagonal)));
}
