// The public operations that read and write at positions that tensors give.
#include "engine/ops/ops.h"

static const char *const scatter_modes[] = {"replace", "add", "mul", "min", "max", NULL};

static Op combine_at(const Application *a, int attribute) {
  static const Op combines[] = {OP_SCATTER, OP_ADD, OP_MUL, OP_MIN, OP_MAX};
  return combines[a->values[attribute].integer];
}

static Node *build_one_hot(Application *a) {
  return op_cast(nd_one_hot(a->operands[0], a->values[0].expr), (tg_dtype)a->values[1].integer);
}

static Node *build_take(Application *a) {
  return nd_take(a->operands[0], a->operands[1], a->values[0].integer);
}

static Node *build_take_along_axis(Application *a) {
  return nd_take_along_axis(a->operands[0], a->operands[1], a->values[0].integer);
}

static Node *build_gather_nd(Application *a) {
  return nd_gather_nd(a->operands[0], a->operands[1], a->values[0].integer);
}

static Node *build_put(Application *a) {
  return nd_put(a->operands[0], a->operands[1], a->operands[2], a->values[0].integer, combine_at(a, 1));
}

static Node *build_put_along_axis(Application *a) {
  return nd_put_along_axis(a->operands[0], a->operands[1], a->operands[2], a->values[0].integer,
                           combine_at(a, 1));
}

static Node *build_scatter_nd(Application *a) {
  return nd_scatter_nd(a->operands[0], a->operands[1], a->operands[2], combine_at(a, 0));
}

#define READS {"x", "indices"}, .apart = 1 << 1
#define WRITES {"x", "indices", "updates"}, .apart = 1 << 1
#define AXIS(fallback) {"axis", TG_ATTRIBUTE_INTEGER, OPTIONAL, fallback}
#define MODE {"mode", TG_ATTRIBUTE_CHOICE, OPTIONAL, TG_SCATTER_REPLACE, scatter_modes}

const tg_op indexing_ops[] = {
    {"embedding", build_binary, {"table", "ids"}, .apart = 1 << 1, .binary = nd_embedding},
    {"one_hot",
     build_one_hot,
     {"ids"},
     {{"classes", TG_ATTRIBUTE_EXPR}, {"dtype", TG_ATTRIBUTE_DTYPE, OPTIONAL, TG_F32}}},
    {"take", build_take, READS, .attributes = {AXIS(0)}},
    {"take_along_axis", build_take_along_axis, READS, .attributes = {AXIS(-1)}},
    {"gather_nd", build_gather_nd, READS, .attributes = {{"batch_rank", TG_ATTRIBUTE_INTEGER, OPTIONAL, 0}}},
    {"put", build_put, WRITES, .attributes = {AXIS(0), MODE}},
    {"put_along_axis", build_put_along_axis, WRITES, .attributes = {AXIS(-1), MODE}},
    {"scatter_nd", build_scatter_nd, WRITES, .attributes = {MODE}},
    {0},
};

// ---- Typed functions ----

tg_tensor *tg_embedding(tg_tensor *table, tg_tensor *ids) {
  return apply_op("embedding", TG_LIST(table, ids), NO_ATTRIBUTES);
}

tg_tensor *tg_one_hot(tg_tensor *ids, tg_expr *classes, tg_dtype dtype) {
  return apply_op("one_hot", TG_LIST(ids), GIVEN(given_expr(classes), given_integer(dtype)));
}

tg_tensor *tg_take(tg_tensor *x, tg_tensor *indices, int axis) {
  return apply_op("take", TG_LIST(x, indices), GIVEN(given_integer(axis)));
}

tg_tensor *tg_take_along_axis(tg_tensor *x, tg_tensor *indices, int axis) {
  return apply_op("take_along_axis", TG_LIST(x, indices), GIVEN(given_integer(axis)));
}

tg_tensor *tg_gather_nd(tg_tensor *x, tg_tensor *indices, int batch_rank) {
  return apply_op("gather_nd", TG_LIST(x, indices), GIVEN(given_integer(batch_rank)));
}

tg_tensor *tg_put(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, int axis, tg_scatter_mode mode) {
  return apply_op("put", TG_LIST(x, indices, updates), GIVEN(given_integer(axis), given_integer(mode)));
}

tg_tensor *tg_put_along_axis(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, int axis,
                             tg_scatter_mode mode) {
  return apply_op("put_along_axis", TG_LIST(x, indices, updates),
                  GIVEN(given_integer(axis), given_integer(mode)));
}

tg_tensor *tg_scatter_nd(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, tg_scatter_mode mode) {
  return apply_op("scatter_nd", TG_LIST(x, indices, updates), GIVEN(given_integer(mode)));
}
