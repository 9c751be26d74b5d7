// A short transform is a product with the matrix of roots of unity. A long one is split as Cooley and Tukey
// do, until it is short.
#include "composite/fourier.h"

#include <math.h>

#include "composite/composite.h"

enum { LONGEST_DIRECT = 512, PREFERRED_RADIX = 64, LARGEST_RADIX = 1 << 16 };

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
static Complex complex_product(Node *(*multiply)(Node *, Node *), Complex a, Complex b) {
  Complex product = {multiply(a.real, b.real), NULL};
  product.imaginary = multiply(a.real, b.imaginary);
  if (!a.imaginary) return product;
  product.real = nd_sub(product.real, multiply(a.imaginary, b.imaginary));
  product.imaginary = nd_add(product.imaginary, multiply(a.imaginary, b.real));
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

// The last axis as a matrix of this many rows, transposed.
static Node *as_columns(Node *x, Expr rows) {
  return nd_swap_axes(nd_unflatten(x, -1, rows, expr_div(node_size(x, -1), rows)), -1, -2);
}

static Node *transposed(Node *x, Expr unused) {
  (void)unused;
  return nd_swap_axes(x, -1, -2);
}

// The first elements of the last two axes, column by column.
static Node *from_columns(Node *x, Expr count) {
  return with_length(nd_flatten(nd_swap_axes(x, -1, -2), -2, -1), count);
}

// The factor by which to split a length, or 0.
static int64_t radix_for(Expr length) {
  if (!expr_is_constant(length) || length->value <= LONGEST_DIRECT) return 0;
  int64_t radix = 0;
  for (int64_t factor = 2;
       factor <= length->value / factor && factor <= (radix ? PREFERRED_RADIX : LARGEST_RADIX); factor++)
    if (length->value % factor == 0) radix = factor;
  return radix;
}

// The first `count` frequencies, of a signal that is at most `length` long.
static Complex transform(Complex x, Expr length, Expr count, int sign) {
  int64_t radix = radix_for(length);
  if (!radix)
    return complex_product(nd_matmul, x, roots_of_unity(x.real, node_size(x.real, -1), count, length, sign));
  Expr outer = expr_constant(length->pool, radix), inner = expr_div(length, outer);
  x = transform(each_part(as_columns, each_part(with_length, x, length), outer), outer, outer, sign);
  x = complex_product(nd_mul, x, roots_of_unity(x.real, inner, outer, length, sign));
  return each_part(from_columns, transform(each_part(transposed, x, NULL), inner, inner, sign), count);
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

Complex nd_fourier(Complex x, const FourierOptions *options) {
  Graph *graph = x.real->graph;
  Expr length = options->length;
  require(graph_conditions(graph), expr_less(graph_integer(graph, 0), length),
          "a transform's length must be positive, and is %s", expr_brief(&graph->arena, length));
  Expr frequencies = options->onesided ? expr_plus(expr_div(length, graph_integer(graph, 2)), 1) : length;
  if (!options->inverse) return transform(each_part(cut_to, x, length), length, frequencies, -1);
  x = each_part(cut_to, x, frequencies);
  if (options->onesided) x = each_part(with_mirror_images, x, length);
  x = transform(x, length, length, 1);
  if (options->onesided) x.imaginary = NULL;
  return each_part(divided, x, length);
}
