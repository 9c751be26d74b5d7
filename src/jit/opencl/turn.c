#include "jit/opencl/turn.h"

#include "base/array.h"
#include "base/integer.h"
#include "base/memory.h"
#include "jit/rewrite/constants.h"
#include "ops/build.h"

// A constant's elements where they lie in a weight, with its axes in another order.
typedef struct {
  Blob *blob;
  tg_array array;
} Turned;

static void copy_range(const tg_array *array, int axis, size_t offset, size_t bytes, char *to) {
  size_t all = array_bytes(array);
  if (bytes == all) {
    array_copy_row_major(to, array);
    return;
  }
  size_t each = all / (size_t)array->sizes[axis];
  for (size_t part_bytes = 0; bytes; offset += part_bytes, bytes -= part_bytes, to += part_bytes) {
    tg_array part = array_part(array, axis, (int64_t)(offset / each), (int64_t)(offset / each) + 1);
    part_bytes = (size_t)min_i64((int64_t)bytes, (int64_t)(each - offset % each));
    copy_range(&part, axis + 1, offset % each, part_bytes, to);
  }
}

static void read_back(void *source, size_t offset, size_t bytes, char *to) {
  if (bytes) copy_range(&((const Turned *)source)->array, 0, offset, bytes, to);
}

static void release(void *source) {
  blob_release(((Turned *)source)->blob);
  memory_free(source);
}

// `from` reads the constant in the view's order, and `back` a row-major copy of that in the constant's.
static bool find_strides(const Node *view, Node *constant, tg_array *from, tg_array *back) {
  const Node *reshaped = view->operands[0];
  if (view->op != OP_PERMUTE || view->shape.rank > TG_MAX_RANK || !constant->attributes.constant.blob)
    return false;
  int64_t sizes[TG_MAX_RANK], turned[TG_MAX_RANK];
  for (int axis = 0; axis < view->shape.rank; axis++) {
    sizes[axis] = node_size(reshaped, axis)->value;
    turned[axis] = node_size(view, axis)->value;
  }
  tg_array source = tg_array_wrap(NULL, constant->dtype, sizes, view->shape.rank);
  tg_array copy = tg_array_wrap(NULL, constant->dtype, turned, view->shape.rank);
  *from = copy;
  *back = source;
  for (int axis = 0; axis < view->shape.rank; axis++) {
    from->strides[axis] = source.strides[view->attributes.order[axis]];
    back->strides[view->attributes.order[axis]] = copy.strides[axis];
  }
  return true;
}

static Node *turn(Weights *weights, const Node *view, const Node *constant, tg_array from, tg_array back) {
  Arena *scratch = arena_child(weights->arena);
  from.data = (void *)weights_read(weights, scratch, constant);
  Weight weight = weights_allocate(weights, node_bytes(constant));
  array_copy_row_major(weight.data, &from);
  weight = weights_commit(weights, weight);
  arena_free(scratch);
  Turned *turned = memory_allocate(sizeof *turned);
  if (!turned) raise_out_of_memory();
  back.data = weight.data;
  *turned = (Turned){blob_retain(weight.blob), back};
  weights_offer(weights, constant, blob_defer(weights->arena, weight.bytes, read_back, release, turned));
  return op_constant_in(view->graph, constant->dtype, &view->shape, weight.blob, weight.data);
}

Node *in_rows(Weights *weights, Node *x) {
  if (!x->is_static || !rearranges_constant(x)) return x;
  if (is_widening(x)) return op_cast(in_rows(weights, x->operands[0]), x->dtype);
  if (x->op == OP_RESHAPE) return op_reshape(in_rows(weights, x->operands[0]), &x->shape);
  Node *constant = x->op == OP_PERMUTE ? x->operands[0] : NULL, *known = map_get(&weights->packed, x);
  while (constant && (constant->op == OP_RESHAPE || is_widening(constant))) constant = constant->operands[0];
  tg_array from, back;
  if (known || !constant || constant->op != OP_CONSTANT || !find_strides(x, constant, &from, &back))
    return known ? known : x;
  known = op_cast(turn(weights, x, constant, from, back), x->dtype);
  map_put(weights->arena, &weights->packed, x, known);
  return known;
}
