// The public reductions, running totals and sorts.
#include "engine/ops/ops.h"

// A total of narrow integers, such as the sum of an image's pixels, would soon wrap in their own dtype.
static Node *combined_operand(const Application *a) {
  Node *x = a->operands[0];
  bool is_total = a->op->primitive == OP_ADD || a->op->primitive == OP_MUL;
  return is_total && !dtype_is_float(x->dtype) && x->dtype != TG_U64 ? op_cast(x, TG_I64) : x;
}

static Node *build_reduce(Application *a) {
  return nd_reduce(a->op->primitive, combined_operand(a), value_axes(a, 0), a->values[1].integer);
}

static Node *build_quantifier(Application *a) {
  return nd_reduce(a->op->primitive, op_cast(a->operands[0], TG_BOOL), value_axes(a, 0),
                   a->values[1].integer);
}

static Node *build_mean(Application *a) {
  return nd_mean(a->operands[0], value_axes(a, 0), a->values[1].integer);
}

static Node *build_variance(Application *a) {
  return nd_variance(a->operands[0], value_axes(a, 0), a->values[1].integer, a->values[2].integer);
}

static Node *build_log_sum_exp(Application *a) {
  return nd_log_sum_exp(a->operands[0], value_axes(a, 0), a->values[1].integer);
}

static Node *build_arg_extreme(Application *a) {
  return nd_arg_extreme(a->op->primitive, a->operands[0], a->values[0].integer, a->values[1].integer, false);
}

static Node *build_scan(Application *a) {
  return nd_scan(a->op->primitive, combined_operand(a), a->values[0].integer, false, false);
}

static Sorted sorted(const Application *a) {
  return nd_sort(a->operands[0], a->values[0].integer, a->values[1].integer);
}

static Node *build_sort(Application *a) { return sorted(a).values; }
static Node *build_argsort(Application *a) { return sorted(a).indices; }

static Node *build_top_k(Application *a) {
  Sorted top = nd_top_k(a->operands[0], a->values[0].expr, a->values[1].integer, a->values[2].integer);
  add_result(a, top.indices);
  return top.values;
}

#define AXES {"axes", TG_ATTRIBUTE_INTEGERS, OPTIONAL}
#define AXIS {"axis", TG_ATTRIBUTE_INTEGER, OPTIONAL, -1}
#define KEEP {"keep", TG_ATTRIBUTE_FLAG, OPTIONAL, false}
#define DESCENDING {"descending", TG_ATTRIBUTE_FLAG, OPTIONAL, false}

const tg_op reduction_ops[] = {
    {"sum", build_reduce, {"x"}, {AXES, KEEP}, .primitive = OP_ADD},
    {"product", build_reduce, {"x"}, {AXES, KEEP}, .primitive = OP_MUL},
    {"min", build_reduce, {"x"}, {AXES, KEEP}, .primitive = OP_MIN},
    {"max", build_reduce, {"x"}, {AXES, KEEP}, .primitive = OP_MAX},
    {"any", build_quantifier, {"x"}, {AXES, KEEP}, .primitive = OP_MAX},
    {"all", build_quantifier, {"x"}, {AXES, KEEP}, .primitive = OP_MIN},
    {"mean", build_mean, {"x"}, {AXES, KEEP}},
    {"variance", build_variance, {"x"}, {AXES, KEEP, {"correction", TG_ATTRIBUTE_INTEGER, OPTIONAL, 0}}},
    {"log_sum_exp", build_log_sum_exp, {"x"}, {AXES, KEEP}},
    {"argmin", build_arg_extreme, {"x"}, {AXIS, KEEP}, .primitive = OP_MIN},
    {"argmax", build_arg_extreme, {"x"}, {AXIS, KEEP}, .primitive = OP_MAX},
    {"cumsum", build_scan, {"x"}, {AXIS}, .primitive = OP_ADD},
    {"cumprod", build_scan, {"x"}, {AXIS}, .primitive = OP_MUL},
    {"sort", build_sort, {"x"}, {AXIS, DESCENDING}},
    {"argsort", build_argsort, {"x"}, {AXIS, DESCENDING}},
    {"top_k",
     build_top_k,
     {"x"},
     {{"k", TG_ATTRIBUTE_EXPR}, AXIS, {"largest", TG_ATTRIBUTE_FLAG, OPTIONAL, true}}},
    {0},
};

// ---- Typed functions ----

tg_tensor *tg_sum(tg_tensor *x, const int64_t *axes, int count, bool keep) {
  return apply_op("sum", TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep)));
}

tg_tensor *tg_product(tg_tensor *x, const int64_t *axes, int count, bool keep) {
  return apply_op("product", TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep)));
}

tg_tensor *tg_min(tg_tensor *x, const int64_t *axes, int count, bool keep) {
  return apply_op("min", TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep)));
}

tg_tensor *tg_max(tg_tensor *x, const int64_t *axes, int count, bool keep) {
  return apply_op("max", TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep)));
}

tg_tensor *tg_any(tg_tensor *x, const int64_t *axes, int count, bool keep) {
  return apply_op("any", TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep)));
}

tg_tensor *tg_all(tg_tensor *x, const int64_t *axes, int count, bool keep) {
  return apply_op("all", TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep)));
}

tg_tensor *tg_mean(tg_tensor *x, const int64_t *axes, int count, bool keep) {
  return apply_op("mean", TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep)));
}

tg_tensor *tg_variance(tg_tensor *x, const int64_t *axes, int count, bool keep, int correction) {
  return apply_op("variance", TG_LIST(x),
                  GIVEN(given_integers(axes, count), given_integer(keep), given_integer(correction)));
}

tg_tensor *tg_log_sum_exp(tg_tensor *x, const int64_t *axes, int count, bool keep) {
  return apply_op("log_sum_exp", TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep)));
}

tg_tensor *tg_argmin(tg_tensor *x, int axis, bool keep) {
  return apply_op("argmin", TG_LIST(x), GIVEN(given_integer(axis), given_integer(keep)));
}

tg_tensor *tg_argmax(tg_tensor *x, int axis, bool keep) {
  return apply_op("argmax", TG_LIST(x), GIVEN(given_integer(axis), given_integer(keep)));
}

tg_tensor *tg_cumsum(tg_tensor *x, int axis) {
  return apply_op("cumsum", TG_LIST(x), GIVEN(given_integer(axis)));
}

tg_tensor *tg_cumprod(tg_tensor *x, int axis) {
  return apply_op("cumprod", TG_LIST(x), GIVEN(given_integer(axis)));
}

tg_tensor *tg_sort(tg_tensor *x, int axis, bool descending) {
  return apply_op("sort", TG_LIST(x), GIVEN(given_integer(axis), given_integer(descending)));
}

tg_tensor *tg_argsort(tg_tensor *x, int axis, bool descending) {
  return apply_op("argsort", TG_LIST(x), GIVEN(given_integer(axis), given_integer(descending)));
}

tg_tensor *tg_top_k(tg_tensor *x, tg_expr *k, int axis, bool largest) {
  return apply_op("top_k", TG_LIST(x), GIVEN(given_expr(k), given_integer(axis), given_integer(largest)));
}
