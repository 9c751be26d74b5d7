// A transform of a short, constant length is a product with the matrix of roots of unity. Any other is the
// primitive.
#include "composite/fourier.h"

#include <math.h>

#include "composite/composite.h"
#include "context/operation.h"

enum { LONGEST_DIRECT = 128 };

// exp(sign * 2 pi i * row * column / length), looked up in one period that is computed in f64.
static Complex roots_of_unity(const Node *like, Expr rows, Expr columns, Expr length, int sign) {
  Graph *graph = like->graph;
  Shape line = shape_of(graph->pool, &length, 1), matrix = {graph->pool, 2, {rows, columns}};
  Node *turns = nd_iota(graph, TG_F64, &line, 0);
  Node *angles = nd_times(nd_div(turns, nd_size_value(graph, TG_F64, length)), sign * 2 * M_PI);
  Expr power = expr_mod_positive(expr_mul(shape_index(&matrix, 0), shape_index(&matrix, 1)), length);
  Node *powers = op_formula(graph, TG_I64, &matrix, power);
  Complex roots = {nd_take(op_cast(op_unary(OP_COS, angles), like->dtype), powers, 0), NULL};
  roots.imaginary = nd_take(op_cast(op_unary(OP_SIN, angles), like->dtype), powers, 0);
  return roots;
}

// `b` has both parts.
static Complex complex_product(Complex a, Complex b) {
  Complex product = {nd_matmul(a.real, b.real), NULL};
  product.imaginary = nd_matmul(a.real, b.imaginary);
  if (!a.imaginary) return product;
  product.real = nd_sub(product.real, nd_matmul(a.imaginary, b.imaginary));
  product.imaginary = nd_add(product.imaginary, nd_matmul(a.imaginary, b.real));
  return product;
}

static Complex each_part(Node *(*change)(Node *, Expr), Complex x, Expr size) {
  x.real = change(x.real, size);
  if (x.imaginary) x.imaginary = change(x.imaginary, size);
  return x;
}

static Node *with_length(Node *x, Expr length) {
  return nd_pad_axis(x, -1, graph_integer(x->graph, 0), expr_sub(length, node_size(x, -1)), PAD_CONSTANT,
                     NULL);
}

// On a new last axis. Unlike a stack, a choice is computed by the kernel that reads it.
static Node *side_by_side(Node *first, Node *second) {
  Graph *graph = first->graph;
  Shape parts = {graph->pool, 1, {graph_integer(graph, 2)}};
  Node *is_first =
      op_formula(graph, TG_BOOL, &parts, expr_less(shape_index(&parts, 0), graph_integer(graph, 1)));
  return nd_where(is_first, nd_insert_axis(first, first->shape.rank),
                  nd_insert_axis(second, second->shape.rank));
}

// The first `count` frequencies, of a signal that is at most `length` long.
static Complex transform(Complex x, Expr length, Expr count, int sign) {
  if (expr_is_constant(length) && length->value <= LONGEST_DIRECT)
    return complex_product(x, roots_of_unity(x.real, node_size(x.real, -1), count, length, sign));
  Graph *graph = x.real->graph;
  x = each_part(with_length, x, length);
  if (!x.imaginary) x.imaginary = nd_scalar(graph, x.real->dtype, 0);
  // Swapping the parts before and after conjugates the roots.
  bool swaps = sign > 0;
  Node *y = op_fourier(swaps ? side_by_side(x.imaginary, x.real) : side_by_side(x.real, x.imaginary));
  y = nd_part(y, -2, graph_integer(graph, 0), count);
  x.real = nd_pick(y, -1, graph_integer(graph, swaps));
  x.imaginary = nd_pick(y, -1, graph_integer(graph, !swaps));
  return x;
}

// Each frequency that has a mirror image stands for that too.
static Node *with_mirror_images(Node *x, Expr length) {
  Graph *graph = x->graph;
  Shape line = shape_of(graph->pool, &x->shape.sizes[x->shape.rank - 1], 1);
  Expr frequency = shape_index(&line, 0);
  Expr is_mirrored =
      expr_and(expr_less(graph_integer(graph, 0), frequency), expr_less(expr_times(frequency, 2), length));
  return nd_mul(x, nd_formula(graph, x->dtype, &line, expr_plus(is_mirrored, 1)));
}

static Node *cut_to(Node *x, Expr most) {
  return nd_part(x, -1, graph_integer(x->graph, 0), expr_min(node_size(x, -1), most));
}

static Node *divided(Node *x, Expr length) { return nd_div(x, nd_size_value(x->graph, x->dtype, length)); }

static Node *divided_by_root(Node *x, Expr length) {
  return nd_div(x, op_unary(OP_SQRT, nd_size_value(x->graph, x->dtype, length)));
}

static Complex normalized(Complex x, const FourierOptions *options) {
  if (options->norm == TG_FFT_ORTHO) return each_part(divided_by_root, x, options->length);
  return options->inverse == (options->norm == TG_FFT_BACKWARD) ? each_part(divided, x, options->length) : x;
}

Complex nd_fourier(Complex x, const FourierOptions *options) {
  Graph *graph = x.real->graph;
  Expr length = options->length;
  require(graph_conditions(graph), expr_less(graph_integer(graph, 0), length),
          "a transform's length must be positive, and is %s", expr_brief(&graph->arena, length));
  Expr frequencies = options->onesided ? expr_plus(expr_div(length, graph_integer(graph, 2)), 1) : length;
  if (!options->inverse)
    return normalized(transform(each_part(cut_to, x, length), length, frequencies, -1), options);
  x = each_part(cut_to, x, frequencies);
  if (options->onesided) x = each_part(with_mirror_images, x, length);
  x = transform(x, length, length, 1);
  if (options->onesided) x.imaginary = NULL;
  return normalized(x, options);
}

// ---- The public operations ----

static const char *const fft_norms[] = {"backward", "ortho", "forward", NULL};

static Complex split_pairs(Node *x) {
  Graph *graph = x->graph;
  require_rank(x, "pairs of real and imaginary parts", 2, MAX_RANK);
  require(graph_conditions(graph), expr_equal(node_size(x, -1), graph_integer(graph, 2)),
          "expected a last axis of 2, for real and imaginary parts, got %s", node_type_text(x));
  Complex parts = {nd_pick(x, -1, graph_integer(graph, 0)), NULL};
  parts.imaginary = nd_pick(x, -1, graph_integer(graph, 1));
  return parts;
}

static Node *transformed(const Application *use, bool inverse, bool onesided) {
  Node *given = use->operands[0];
  Complex x = onesided && !inverse ? (Complex){nd_widen(given), NULL} : split_pairs(nd_widen(given));
  int last = x.real->shape.rank - 1, axis = resolve_axis(integer_at(use, 1), last + 1);
  x.real = nd_move_axis(x.real, axis, last);
  if (x.imaginary) x.imaginary = nd_move_axis(x.imaginary, axis, last);
  Expr length = node_size(x.real, last);
  if (inverse && onesided) length = expr_times(expr_plus(length, -1), 2);
  if (expr_at(use, 0)) length = expr_at(use, 0);
  x = nd_fourier(x, &(FourierOptions){length, inverse, onesided, (tg_fft_norm)integer_at(use, 2)});
  return nd_narrow(nd_move_axis(x.imaginary ? side_by_side(x.real, x.imaginary) : x.real, last, axis), given);
}

#define TRANSFORM(name, inverse, onesided, summary)                                                          \
  OPERATION(name, summary, {"x"}, {{"n", TG_ATTRIBUTE_EXPR, OPTIONAL}, AXIS(-1), CHOICE("norm", fft_norms)}, \
            .yields_name = true) {                                                                           \
    return transformed(use, inverse, onesided);                                                              \
  }                                                                                                          \
  tg_tensor *tg_##name(tg_tensor *x, tg_expr *n, int axis, tg_fft_norm norm) {                               \
    return apply_op(&name##_row, TG_LIST(x),                                                                 \
                    GIVEN(given_expr(n), given_integer(axis), given_integer(norm)));                         \
  }

TRANSFORM(fft, false, false,
          "The Fourier transform of [..., 2], whose last axis holds real and imaginary parts.")
TRANSFORM(ifft, true, false, "The inverse of fft, on pairs of real and imaginary parts.")
TRANSFORM(rfft, false, true, "The first n/2 + 1 frequencies of a real signal, as pairs on a new last axis.")
TRANSFORM(irfft, true, true, "The real signal of n elements that has this rfft; by default n is even.")
