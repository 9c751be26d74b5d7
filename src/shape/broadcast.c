// Broadcasting of symbolic shapes.
#include "base/integer.h"
#include "shape/shape.h"

enum { MAX_MEMBERS = 64 };

static Expr is_one(Expr size) { return expr_equal(size, expr_constant(size->pool, 1)); }

static bool is_broadcast_size(Expr size) {
  return size->kind == EXPR_SELECT && size->operands[0] == is_one(size->operands[2]);
}

// The sizes that met to give one size. A list that overflows has a count past MAX_MEMBERS.
typedef struct {
  Expr sizes[MAX_MEMBERS];
  int count;
} Members;

static void list_members(Members *members, Expr size) {
  if (members->count > MAX_MEMBERS) return;
  if (is_broadcast_size(size)) {
    list_members(members, size->operands[1]);
    list_members(members, size->operands[2]);
  } else if (members->count++ < MAX_MEMBERS) {
    members->sizes[members->count - 1] = size;
  }
}

// Whether `b` is 1, or all the sizes that gave it went into `a` too.
static bool absorbs(Expr a, Expr b) {
  if (a == b || expr_is(b, 1)) return true;
  Members of_a = {0}, of_b = {0};
  list_members(&of_a, a);
  list_members(&of_b, b);
  if (of_a.count > MAX_MEMBERS || of_b.count > MAX_MEMBERS) return false;
  for (int j = 0; j < of_b.count; j++) {
    bool found = false;
    for (int i = 0; i < of_a.count; i++) found |= of_a.sizes[i] == of_b.sizes[j];
    if (!found) return false;
  }
  return true;
}

// Where the sizes are equal or one is 1.
static Expr guarded_size(Expr a, Expr b) {
  if (expr_is_constant(a)) return a;
  return expr_is(is_one(b), 0) ? b : expr_select(is_one(a), b, a);
}

static Expr size_from_end(const Shape *shape, int distance) {
  return distance <= shape->rank ? shape->sizes[shape->rank - distance] : expr_constant(shape->pool, 1);
}

// The condition under which the sizes meet as their examples do, and in `size` the result. Else NULL.
static Expr broadcast_by_example(Expr a, Expr b, Expr *size) {
  int64_t x = 0, y = 0;
  if (!expr_example(a, &x) || !expr_example(b, &y) || (x != y && x != 1 && y != 1)) return NULL;
  bool prefers_b = x == y ? b->kind <= EXPR_SYMBOL && b->kind < a->kind : x == 1;
  *size = prefers_b ? b : a;
  return x == y ? expr_equal(a, b) : is_one(prefers_b ? a : b);
}

Expr usual_broadcast(Expr a, Expr b) {
  Expr size = NULL, as_examples = broadcast_by_example(a, b, &size);
  if (as_examples) return as_examples;
  if ((a->bounds.high <= 1) == (b->bounds.high <= 1)) return expr_equal(a, b);
  Expr single = a->bounds.high <= 1 ? a : b;
  return expr_is_constant(single) ? expr_equal(a, b) : is_one(single);
}

static Expr broadcast_axis(Conditions *conditions, const Shape *a, const Shape *b, int distance) {
  Expr x = size_from_end(a, distance), y = size_from_end(b, distance);
  if (absorbs(x, y)) return x;
  if (absorbs(y, x)) return y;
  Arena *arena = conditions->arena;
  Expr size = NULL, as_examples = broadcast_by_example(x, y, &size);
  require(conditions, as_examples ? as_examples : expr_or(expr_or(expr_equal(x, y), is_one(x)), is_one(y)),
          "cannot broadcast %s with %s: the sizes %s and %s must be equal, or one of them 1",
          shape_text(arena, a), shape_text(arena, b), expr_brief(arena, x), expr_brief(arena, y));
  assume(conditions, usual_broadcast(x, y));
  if (as_examples) {
    expr_rely_on_examples(as_examples);
    return size;
  }
  // Where the assumption is that a size is 1, the result must ask that same question.
  return y->bounds.high <= 1 && !expr_is_constant(x) ? guarded_size(y, x) : guarded_size(x, y);
}

Shape shape_broadcast(Conditions *conditions, const Shape *a, const Shape *b) {
  Shape result = {.pool = a->pool};
  for (int distance = max_int(a->rank, b->rank); distance > 0; distance--)
    shape_append(&result, broadcast_axis(conditions, a, b, distance));
  return result;
}
