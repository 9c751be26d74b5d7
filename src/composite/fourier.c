// A transform of a short, constant length is a product with the matrix of roots of unity. Any other is the
// primitive.
#include "composite/fourier.h"

#include <math.h>

#include "composite/composite.h"
#include "context/operation.h"

enum { LONGEST_DIRECT = 128 };

// [..., count, parts] as a vector of both axes.
static Node *flat_pairs(Node *x) { return nd_flatten(x, -2, -1); }

// The cosines of a period in quarters of a step, computed in f64. Those that are 0 are so exactly.
static Node *cosines(const Node *like, int64_t length) {
  double values[4 * LONGEST_DIRECT];
  for (int64_t i = 0; i < 4 * length; i++)
    values[i] = i % (2 * length) == length ? 0 : cos(M_PI_2 * (double)i / (double)length);
  Shape line = shape_of_constants(like->graph->pool, TG_ITEMS(int64_t, 4 * length));
  return op_cast(op_constant(like->graph, TG_F64, &line, values), like->dtype);
}

// An imaginary part is a quarter of a turn ahead of a real one.
static Node *multiplied_by_roots(Node *x, FourierKind kind, Expr length, Expr count) {
  Graph *graph = x->graph;
  Expr parts = graph_integer(graph, kind == FOURIER_TO_REAL ? 1 : 2);
  Shape roots = {graph->pool, 4, {node_size(x, -2), node_size(x, -1), count, parts}};
  Expr steps = expr_mul(shape_index(&roots, 0), shape_index(&roots, 2));
  Expr quarters = expr_add(expr_times(steps, fourier_is_inverse(kind) ? 4 : -4),
                           expr_mul(expr_sub(shape_index(&roots, 1), shape_index(&roots, 3)), length));
  Node *entries = op_formula(graph, TG_I64, &roots, expr_mod_positive(quarters, expr_times(length, 4)));
  Node *matrix = nd_flatten(flat_pairs(nd_take(cosines(x, length->value), entries, 0)), 0, 1);
  return nd_unflatten(nd_matmul(flat_pairs(x), matrix), -1, count, parts);
}

static Node *resized(Node *x, int axis, Expr size) {
  Expr zero = graph_integer(x->graph, 0);
  Node *padded =
      nd_pad_axis(x, axis, zero, expr_max(expr_sub(size, node_size(x, axis)), zero), PAD_CONSTANT, NULL);
  return nd_part(padded, axis, zero, size);
}

// Each frequency that has a mirror image stands for that too.
static Node *with_mirror_images(Node *x, Expr length) {
  Graph *graph = x->graph;
  Shape column = {graph->pool, 2, {node_size(x, -2), graph_integer(graph, 1)}};
  Expr frequency = shape_index(&column, 0);
  Expr is_mirrored =
      expr_and(expr_less(graph_integer(graph, 0), frequency), expr_less(expr_times(frequency, 2), length));
  return nd_where(op_formula(graph, TG_BOOL, &column, is_mirrored), nd_add(x, x), x);
}

// Before the transform, whose kernel computes its operand as it reads it.
static Node *normalized(Node *x, FourierKind kind, Expr length, tg_fft_norm norm) {
  if (norm == (fourier_is_inverse(kind) ? TG_FFT_FORWARD : TG_FFT_BACKWARD)) return x;
  Node *size = nd_size_value(x->graph, x->dtype, length);
  return nd_mul(x, norm == TG_FFT_ORTHO ? nd_rsqrt(size) : nd_reciprocal(size));
}

Node *nd_fourier(Node *x, FourierKind kind, Expr length, tg_fft_norm norm) {
  Graph *graph = x->graph;
  require(graph_conditions(graph), expr_less(graph_integer(graph, 0), length),
          "a transform's length must be positive, and is %s", expr_brief(&graph->arena, length));
  Expr two = graph_integer(graph, 2), frequencies = expr_plus(expr_div(length, two), 1);
  x = resized(x, -2, kind == FOURIER_TO_REAL ? frequencies : length);
  if (kind == FOURIER_TO_REAL) x = with_mirror_images(x, length);
  x = normalized(x, kind, length, norm);
  if (expr_is_constant(length) && length->value <= LONGEST_DIRECT)
    return multiplied_by_roots(x, kind, length, kind == FOURIER_OF_REAL ? frequencies : length);
  return op_fourier(kind == FOURIER_OF_REAL ? x : resized(x, -1, two), kind, length);
}

// ---- The public operations ----

static const char *const fft_norms[] = {"backward", "ortho", "forward", NULL};

static Node *as_parts(Node *x, FourierKind kind) {
  if (kind == FOURIER_OF_REAL) return nd_insert_axis(x, x->shape.rank);
  Graph *graph = x->graph;
  Expr two = graph_integer(graph, 2);
  require_rank(x, "pairs of real and imaginary parts", 2, MAX_RANK);
  require(graph_conditions(graph), expr_equal(node_size(x, -1), two),
          "expected a last axis of 2, for real and imaginary parts, got %s", node_type_text(x));
  return nd_part(x, -1, graph_integer(graph, 0), two);
}

static Node *transformed(const Application *use, FourierKind kind) {
  Node *x = as_parts(nd_widen(use->operands[0]), kind);
  int rank = x->shape.rank, axis = resolve_axis(integer_at(use, 1), rank - 1);
  Expr length =
      kind == FOURIER_TO_REAL ? expr_times(expr_plus(node_size(x, axis), -1), 2) : node_size(x, axis);
  if (expr_at(use, 0)) length = expr_at(use, 0);
  x = nd_move_axis(nd_fourier(nd_move_axis(x, axis, -2), kind, length, (tg_fft_norm)integer_at(use, 2)), -2,
                   axis);
  return nd_narrow(kind == FOURIER_TO_REAL ? nd_squeeze(x, one_axis(-1, rank)) : x, use->operands[0]);
}

#define TRANSFORM(name, kind, summary)                                                                       \
  OPERATION(name, summary, {"x"}, {{"n", TG_ATTRIBUTE_EXPR, OPTIONAL}, AXIS(-1), CHOICE("norm", fft_norms)}, \
            .yields_name = true) {                                                                           \
    return transformed(use, kind);                                                                           \
  }                                                                                                          \
  tg_tensor *tg_##name(tg_tensor *x, tg_expr *n, int axis, tg_fft_norm norm) {                               \
    return apply_op(&name##_row, TG_LIST(x),                                                                 \
                    GIVEN(given_expr(n), given_integer(axis), given_integer(norm)));                         \
  }

TRANSFORM(fft, FOURIER_FORWARD,
          "The Fourier transform of [..., 2], whose last axis holds real and imaginary parts.")
TRANSFORM(ifft, FOURIER_INVERSE, "The inverse of fft, on pairs of real and imaginary parts.")
TRANSFORM(rfft, FOURIER_OF_REAL,
          "The first n/2 + 1 frequencies of a real signal, as pairs on a new last axis.")
TRANSFORM(irfft, FOURIER_TO_REAL, "The real signal of n elements that has this rfft; by default n is even.")
