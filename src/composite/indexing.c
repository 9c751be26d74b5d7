// Each form of indexing is one Access, which a gather reads and a scatter writes.
#include "composite/indexing.h"

#include <inttypes.h>

#include "composite/composite.h"
#include "context/operation.h"

typedef struct {
  Shape shape;  // of what is read or written
  Node *indices[MAX_RANK];
  int follows[MAX_RANK];
} Access;

static void require_integers(const Node *indices) {
  if (!dtype_is_integer(indices->dtype))
    raise_error(TG_ERROR_DTYPE, "expected integer indices, got %s", node_type_text(indices));
}

// Appends whole axes of `x` to what is accessed.
static void follow_axes(Access *access, const Node *x, int first, int end) {
  for (int axis = first; axis < end; axis++) {
    access->follows[axis] = access->shape.rank;
    shape_append(&access->shape, node_size(x, axis));
  }
}

// Stretches indices over the accessed shape, whose last `trailing` axes they lack.
static Node *spread(Node *indices, int trailing, const Access *access) {
  Shape shape = indices->shape;
  for (int i = 0; i < trailing; i++) shape_append(&shape, graph_integer(indices->graph, 1));
  return nd_broadcast_to(op_reshape(indices, &shape), &access->shape);
}

static Access access_slices(const Node *x, Node *indices, int64_t given_axis) {
  require_integers(indices);
  int rank = x->shape.rank, axis = resolve_axis(given_axis, rank);
  Access access = {.shape.pool = x->graph->pool};
  follow_axes(&access, x, 0, axis);
  for (int i = 0; i < indices->shape.rank; i++) shape_append(&access.shape, node_size(indices, i));
  follow_axes(&access, x, axis + 1, rank);
  access.indices[axis] = spread(indices, rank - axis - 1, &access);
  return access;
}

static Access access_elements(const Node *x, Node *indices, int64_t given_axis) {
  require_integers(indices);
  int rank = x->shape.rank, indexed = resolve_axis(given_axis, rank);
  require_rank(indices, "the indices", rank, rank);
  Access access = {.shape = indices->shape};
  for (int axis = 0; axis < rank; axis++) {
    access.follows[axis] = axis;
    if (axis != indexed)
      require(graph_conditions(x->graph), expr_less_equal(node_size(indices, axis), node_size(x, axis)),
              "along axis %d there are more indices than elements", axis);
  }
  access.indices[indexed] = indices;
  return access;
}

static int coordinate_count(const Node *indices, int indexed_rank) {
  Expr count = node_size(indices, -1);
  if (!expr_is_constant(count) || count->value < 1 || count->value > indexed_rank)
    raise_error(TG_ERROR_SHAPE, "expected indices whose last size is a constant from 1 to %d, got %s",
                indexed_rank, node_type_text(indices));
  return (int)count->value;
}

static Access access_coordinates(const Node *x, Node *indices, int64_t batch_rank) {
  require_integers(indices);
  int rank = x->shape.rank;
  if (batch_rank < 0 || batch_rank >= rank || batch_rank >= indices->shape.rank)
    raise_error(TG_ERROR_SHAPE, "the batch rank, %" PRId64 ", must be at least 0 and below both ranks",
                batch_rank);
  int first = (int)batch_rank, end = first + coordinate_count(indices, rank - first);
  Access access = {.shape.pool = x->graph->pool};
  follow_axes(&access, x, 0, first);
  for (int axis = first; axis < indices->shape.rank - 1; axis++)
    shape_append(&access.shape, node_size(indices, axis));
  follow_axes(&access, x, end, rank);
  for (int axis = first; axis < end; axis++)
    access.indices[axis] =
        spread(nd_pick(indices, -1, graph_integer(x->graph, axis - first)), rank - end, &access);
  return access;
}

static Node *gather(Node *x, Access access) { return op_gather(x, access.indices, access.follows); }

static Node *scatter(Node *x, Access access, Node *updates, Op combine) {
  updates = nd_broadcast_to(op_cast(updates, x->dtype), &access.shape);
  return op_scatter(x, access.indices, access.follows, updates, combine);
}

// The shape with another size along an axis.
static Shape resized(const Shape *shape, int axis, Expr size) {
  Shape result = *shape;
  result.sizes[axis] = size;
  return result;
}

Node *nd_take(Node *x, Node *indices, int64_t axis) { return gather(x, access_slices(x, indices, axis)); }

Node *nd_gather_elements(Node *x, Node *indices, int64_t axis) {
  return gather(x, access_elements(x, indices, axis));
}

Node *nd_take_along_axis(Node *x, Node *indices, int64_t axis) {
  int indexed = resolve_axis(axis, x->shape.rank);
  require_rank(indices, "the indices", x->shape.rank, x->shape.rank);
  Shape others = resized(&x->shape, indexed, node_size(indices, indexed));
  Shape result = shape_broadcast(graph_conditions(x->graph), &others, &indices->shape);
  Shape source = resized(&result, indexed, node_size(x, indexed));
  return nd_gather_elements(nd_broadcast_to(x, &source), nd_broadcast_to(indices, &result), indexed);
}

Node *nd_gather_nd(Node *x, Node *indices, int64_t batch_rank) {
  return gather(x, access_coordinates(x, indices, batch_rank));
}

Node *nd_ids(Node *ids, Expr count) {
  require_integers(ids);
  ids = op_cast(ids, TG_I64);
  Node *is_negative = nd_less(ids, nd_number(ids, 0));
  return nd_where(is_negative, nd_size_value(ids->graph, TG_I64, count), ids);
}

// The rows of a matrix.
static Node *nd_embedding(Node *table, Node *ids) {
  require_rank(table, "the table", 2, 2);
  return nd_take(table, nd_ids(ids, node_size(table, 0)), 0);
}

// Looking the ids up checks them.
Node *nd_one_hot(Node *ids, Expr classes) {
  Shape line = shape_of(classes->pool, &classes, 1);
  Node *all = nd_iota(ids->graph, TG_I32, &line, 0), *checked = nd_take(all, nd_ids(ids, classes), 0);
  return nd_equal(nd_insert_axis(checked, -1), all);
}

Node *nd_put(Node *x, Node *indices, Node *updates, int64_t axis, Op combine) {
  return scatter(x, access_slices(x, indices, axis), updates, combine);
}

Node *nd_scatter_elements(Node *x, Node *indices, Node *updates, int64_t axis, Op combine) {
  return scatter(x, access_elements(x, indices, axis), updates, combine);
}

Node *nd_put_along_axis(Node *x, Node *indices, Node *updates, int64_t axis, Op combine) {
  int indexed = resolve_axis(axis, x->shape.rank);
  require_rank(indices, "the indices", x->shape.rank, x->shape.rank);
  Shape written = resized(&x->shape, indexed, node_size(indices, indexed));
  return nd_scatter_elements(x, nd_broadcast_to(indices, &written), updates, indexed, combine);
}

Node *nd_scatter_nd(Node *x, Node *indices, Node *updates, Op combine) {
  return scatter(x, access_coordinates(x, indices, 0), updates, combine);
}

// ---- The public operations ----

const char *const scatter_modes[] = {"replace", "add", "mul", "min", "max", NULL};

Op scatter_combine(int64_t mode) {
  static const Op combines[] = {OP_SCATTER, OP_ADD, OP_MUL, OP_MIN, OP_MAX};
  return combines[mode];
}

static Op combine_at(const Application *use, int attribute) {
  return scatter_combine(integer_at(use, attribute));
}

#define READS {"x", "indices"}, .apart = 1 << 1
#define WRITES {"x", "indices", "updates"}, .apart = 1 << 1
#define MODE CHOICE("mode", scatter_modes)

OPERATION(embedding, "The rows of a table at the indices.", {"table", "ids"}, .apart = 1 << 1) {
  return nd_embedding(use->operands[0], use->operands[1]);
}

tg_tensor *tg_embedding(tg_tensor *table, tg_tensor *ids) {
  return apply_op(&embedding_row, TG_LIST(table, ids), NO_ATTRIBUTES);
}

OPERATION(one_hot, "A new last axis, which holds 1 at each id and 0 elsewhere.", {"ids"},
          {{"classes", TG_ATTRIBUTE_EXPR}, DTYPE(TG_F32)}) {
  return op_cast(nd_one_hot(use->operands[0], expr_at(use, 0)), dtype_at(use, 1));
}

tg_tensor *tg_one_hot(tg_tensor *ids, tg_expr *classes, tg_dtype dtype) {
  return apply_op(&one_hot_row, TG_LIST(ids), GIVEN(given_expr(classes), given_integer(dtype)));
}

OPERATION(take, "The slices at the indices along an axis.", READS, .attributes = {AXIS(0)},
          .flattening = TG_FLATTENS) {
  return nd_take(use->operands[0], use->operands[1], integer_at(use, 0));
}

tg_tensor *tg_take(tg_tensor *x, tg_tensor *indices, int axis) {
  return apply_op(&take_row, TG_LIST(x, indices), GIVEN(given_integer(axis)));
}

OPERATION(take_along_axis, "For each element of indices, the element of x that it picks along an axis.",
          READS, .attributes = {AXIS(-1)}, .flattening = TG_FLATTENS) {
  return nd_take_along_axis(use->operands[0], use->operands[1], integer_at(use, 0));
}

tg_tensor *tg_take_along_axis(tg_tensor *x, tg_tensor *indices, int axis) {
  return apply_op(&take_along_axis_row, TG_LIST(x, indices), GIVEN(given_integer(axis)));
}

OPERATION(gather_nd, "The elements or slices at the coordinates in the last axis of indices.", READS,
          .attributes = {INTEGER("batch_rank", 0)}) {
  return nd_gather_nd(use->operands[0], use->operands[1], integer_at(use, 0));
}

tg_tensor *tg_gather_nd(tg_tensor *x, tg_tensor *indices, int batch_rank) {
  return apply_op(&gather_nd_row, TG_LIST(x, indices), GIVEN(given_integer(batch_rank)));
}

OPERATION(put, "A copy of x with updates written where take would read.", WRITES,
          .attributes = {AXIS(0), MODE}) {
  return nd_put(use->operands[0], use->operands[1], use->operands[2], integer_at(use, 0), combine_at(use, 1));
}

tg_tensor *tg_put(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, int axis, tg_scatter_mode mode) {
  return apply_op(&put_row, TG_LIST(x, indices, updates), GIVEN(given_integer(axis), given_integer(mode)));
}

OPERATION(put_along_axis, "A copy of x with updates written where take_along_axis would read.", WRITES,
          .attributes = {AXIS(-1), MODE}) {
  return nd_put_along_axis(use->operands[0], use->operands[1], use->operands[2], integer_at(use, 0),
                           combine_at(use, 1));
}

tg_tensor *tg_put_along_axis(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, int axis,
                             tg_scatter_mode mode) {
  return apply_op(&put_along_axis_row, TG_LIST(x, indices, updates),
                  GIVEN(given_integer(axis), given_integer(mode)));
}

OPERATION(scatter_nd, "A copy of x with updates written where gather_nd would read.", WRITES,
          .attributes = {MODE}) {
  return nd_scatter_nd(use->operands[0], use->operands[1], use->operands[2], combine_at(use, 0));
}

tg_tensor *tg_scatter_nd(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, tg_scatter_mode mode) {
  return apply_op(&scatter_nd_row, TG_LIST(x, indices, updates), GIVEN(given_integer(mode)));
}
