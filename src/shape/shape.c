// Shapes, and positions within them.
#include "shape/shape.h"

Shape shape_of(ExprPool *pool, const Expr *sizes, int rank) {
  Shape shape = {.pool = pool};
  for (int axis = 0; axis < rank; axis++) shape_append(&shape, sizes[axis]);
  return shape;
}

Shape shape_of_constants(ExprPool *pool, const int64_t *sizes, int rank) {
  Shape shape = {.pool = pool};
  for (int axis = 0; axis < rank; axis++) shape_append(&shape, expr_constant(pool, sizes[axis]));
  return shape;
}

void shape_append(Shape *shape, Expr size) {
  if (shape->rank == MAX_RANK) raise_error(TG_ERROR_LIMIT, "a shape has more than %d axes", MAX_RANK);
  shape->sizes[shape->rank++] = size;
}

bool shape_equal(const Shape *a, const Shape *b) {
  if (a->rank != b->rank) return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->sizes[axis] != b->sizes[axis]) return false;
  return true;
}

bool shape_is_constant(const Shape *shape) {
  for (int axis = 0; axis < shape->rank; axis++)
    if (!expr_is_constant(shape->sizes[axis])) return false;
  return true;
}

Expr shape_count(const Shape *shape) {
  // However large the other sizes are.
  for (int axis = 0; axis < shape->rank; axis++)
    if (expr_is(shape->sizes[axis], 0)) return shape->sizes[axis];
  Expr count = expr_constant(shape->pool, 1);
  for (int axis = 0; axis < shape->rank; axis++) count = expr_mul(count, shape->sizes[axis]);
  return count;
}

Expr shape_index(const Shape *shape, int axis) { return expr_index(axis, shape->sizes[axis]); }

Expr shape_flatten(const Shape *shape, const Expr *indices) {
  Expr position = expr_constant(shape->pool, 0);
  for (int axis = 0; axis < shape->rank; axis++)
    position = expr_add(expr_mul(position, shape->sizes[axis]), indices[axis]);
  return position;
}

void shape_unflatten(const Shape *shape, Expr position, Expr *indices) {
  // The position is inside the shape, so the outermost axis that moves takes all that is left.
  int outermost = 0;
  while (outermost < shape->rank && expr_is(shape->sizes[outermost], 1))
    indices[outermost++] = expr_constant(shape->pool, 0);
  for (int axis = shape->rank - 1; axis > outermost; axis--) {
    indices[axis] = expr_mod_positive(position, shape->sizes[axis]);
    position = expr_div_positive(position, shape->sizes[axis]);
  }
  if (outermost < shape->rank) indices[outermost] = position;
}

const char *shape_text(Arena *arena, const Shape *shape) {
  Text text = {.arena = arena};
  text_append(&text, "[");
  for (int axis = 0; axis < shape->rank; axis++)
    text_append(&text, "%s%s", axis ? ", " : "", expr_brief(arena, shape->sizes[axis]));
  text_append(&text, "]");
  return text_string(&text);
}
