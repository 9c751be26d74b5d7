// Symbolic shapes, and the conditions on sizes that building with them leaves for call time.
#pragma once

#include "symbolic/expr.h"

// Users get TG_MAX_RANK axes; windows and tiles pass through twice as many.
enum { MAX_RANK = 2 * TG_MAX_RANK };

typedef struct {
  ExprPool *pool;
  int rank;
  Expr sizes[MAX_RANK];
} Shape;

typedef uint32_t AxisSet;  // bit a stands for axis a
static inline bool has_axis(AxisSet axes, int axis) { return (axes >> axis) & 1; }

Shape shape_of(ExprPool *pool, const Expr *sizes, int rank);
Shape shape_of_constants(ExprPool *pool, const int64_t *sizes, int rank);
// Raises TG_ERROR_LIMIT past MAX_RANK.
void shape_append(Shape *shape, Expr size);

bool shape_equal(const Shape *a, const Shape *b);
bool shape_is_constant(const Shape *shape);
Expr shape_count(const Shape *shape);
// The index that runs along an axis: slot `axis`, with the axis's size as its extent.
Expr shape_index(const Shape *shape, int axis);
// The row-major position of an element, and back.
Expr shape_flatten(const Shape *shape, const Expr *indices);
void shape_unflatten(const Shape *shape, Expr position, Expr *indices);
// "[batch, 784]"
const char *shape_text(Arena *arena, const Shape *shape);

// A condition that each call must meet.
typedef struct {
  Expr condition;
  const char *meaning;  // what it is for, such as "cannot reshape [n] to [n/3, 3]"
} Guard;

typedef LIST(Guard) GuardList;

typedef struct {
  Arena *arena;
  GuardList guards;
  // Checked like guards, but they only rule out sizes at which folded arithmetic would overflow. Nothing
  // shows them, or reasons from them.
  GuardList ceilings;
  // What nearly every call will meet. The graph is right without them, and faster with them.
  ExprList assumptions;
  Expr iteration;  // unless NULL, a new guard need not hold where this is negative
} Conditions;

// Nothing when the condition is proved; raises TG_ERROR_SHAPE with the message when it is disproved;
// else a guard. A condition with indices or loop counters must hold for all their values.
PRINTF_LIKE(3) void require(Conditions *conditions, Expr condition, const char *format, ...);
void assume(Conditions *conditions, Expr condition);
// That |size| <= most, for a size without indices or loop counters.
void require_ceiling(Conditions *conditions, Expr size, int64_t most);
// A ceiling of other conditions.
void pass_ceiling(Conditions *conditions, Expr condition);

// What to assume of two sizes that meet: what holds for the pool's examples, if it has any. Else that they
// are equal, or that one which cannot pass 1, such as that of x[-1:], is 1.
Expr usual_broadcast(Expr a, Expr b);
// NumPy's rule, in its general form: sizes that are not provably equal give select(a == 1, b, a),
// the guard that they are equal or one is 1, and the assumption that they are equal. With examples, what
// would be assumed is required, and the size is one of the two.
Shape shape_broadcast(Conditions *conditions, const Shape *a, const Shape *b);
