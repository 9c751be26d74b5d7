// Makes primitives. Each function applies its shape rule, raising or leaving guards with the current
// layer, folds what it can, and returns an equal node if there is one already. Nothing here broadcasts
// or converts, and axes are not negative: the composite operations see to that. Where sizes must agree
// and are not provably equal, they are guarded, and a slice gives the operands one expression for them.
#pragma once

#include "ops/graph.h"
#include "shape/movement.h"

// ---- Sources ----

Node *op_input(Graph *graph, const char *name, tg_dtype dtype, const Shape *shape);
// Shares the storage, which has the size of the shape.
Node *op_variable(Graph *graph, tg_dtype dtype, const Shape *shape, Variable *storage);
Node *op_new_variable(Graph *graph, tg_dtype dtype, const Shape *shape);  // of zeros
// Has the current layer assign a value, of the variable's dtype and sizes.
void op_assign(Node *variable, Node *value);
// Copies the elements.
Node *op_constant(Graph *graph, tg_dtype dtype, const Shape *shape, const void *data);
// Shares the blob, in which `data` lies.
Node *op_constant_in(Graph *graph, tg_dtype dtype, const Shape *shape, Blob *blob, const void *data);
Node *op_scalar(Graph *graph, tg_dtype dtype, Scalar value);
// One value everywhere, as an expanded scalar.
Node *op_full(Graph *graph, tg_dtype dtype, const Shape *shape, Scalar value);
// Integers or bools given by an expression over the shape's indices: an iota, or a size as a value.
// Movements, concatenations and integer arithmetic of formulas are formulas, so that shape
// computations cost nothing in a call.
Node *op_formula(Graph *graph, tg_dtype dtype, const Shape *shape, Expr formula);
// An i64 vector.
Node *op_sizes(Graph *graph, const Expr *values, int count);

// The elements of an integer or bool node as an expression over its indices; NULL when they come from
// data, or from a constant that is neither short nor evenly spaced.
Expr node_formula(const Node *node);
// The same elements one by one, in row-major order. False when they are not all known, or when their
// number is symbolic or above `capacity`. Constants of any spacing will do.
bool node_values(const Node *node, Expr *values, int capacity, int *count);
// True when every element is known to be one value.
bool node_uniform_value(const Node *node, Scalar *value);
// What a movement does to its operand.
View node_view(const Node *node);

// ---- Elementwise ----

Node *op_unary(Op op, Node *x);
Node *op_binary(Op op, Node *a, Node *b);
Node *op_where(Node *condition, Node *then, Node *otherwise);
// A where whose condition seldom holds. Kernels compute `rare` only there, so it must not be able to fail.
// As a node: a WHERE whose `number` is 1.
Node *op_patch(Node *condition, Node *rare, Node *usual);
static inline bool node_is_patch(const Node *node) { return node->op == OP_WHERE && node->attributes.number; }
Node *op_cast(Node *x, tg_dtype dtype);
Node *op_bitcast(Node *x, tg_dtype dtype);

// ---- Movements ----

Node *op_reshape(Node *x, const Shape *shape);  // one size may be -1
Node *op_permute(Node *x, const int *order);
Node *op_expand(Node *x, const Shape *shape);  // equal ranks
// The range must lie inside the axis, as one from resolve_slice does; this is not checked.
Node *op_slice(Node *x, int axis, Range range);
Node *op_pad(Node *x, int axis, Expr before, Expr after, Node *fill);  // `fill` has rank 0
// Requires room for one window, or falls short by at most one stride, which gives no windows.
Node *op_window(Node *x, int axis, Expr size, Expr stride, Expr dilation);
Node *op_contiguous(Node *x);

// ---- Indexing ----

Node *op_concat(Node *const *parts, int count, int axis);
// The general gather, of which take, take-along-axis and gather-nd are cases. `indices` has one integer
// tensor per axis of `x`, or NULL, and all have one shape, the result's. An axis with NULL takes the
// result's own index along axis `follows[axis]`. Negative indices count from the end, and are checked.
// As a node: the operands are `x` and one index tensor per axis, and `axes` holds those whose indices
// still need wrapping and checking at run time. Each of the others is an i64 FORMULA that is in range.
Node *op_gather(Node *x, Node *const *indices, const int *follows);
// `x` with `updates` written, in row-major order, where the same gather would read. `combine` is ADD,
// MUL, MIN, MAX, or SCATTER to replace. As a node: like a gather, with `updates` as the last operand.
Node *op_scatter(Node *x, Node *const *indices, const int *follows, Node *updates, Op combine);

// ---- Combining ----

// `combine` is ADD, MUL, MIN or MAX. Reduced axes stay, with size 1. Half floats accumulate in f32.
Node *op_reduce(Op combine, Node *x, AxisSet axes);
Node *op_scan(Op combine, Node *x, int axis);  // inclusive
// The i64 positions that sort along the axis. Stable; NaN counts as the largest value.
Node *op_argsort(Node *x, int axis, bool descending);
// The first `count` of them, which is not checked to be from 0 to the axis's size. As a node: an ARGSORT.
Node *op_argsort_first(Node *x, int axis, bool descending, Expr count);
// The elements at those positions. It has no gradient, so compositions gather them instead.
Node *op_sort_first(Node *x, int axis, bool descending, Expr count);
// The i64 position of the first or last MIN or MAX along an axis, which stays with size 1 and must not be
// empty. NaN wins. As a node: `number` is 1 for the last.
Node *op_arg_extreme(Op extreme, Node *x, int axis, bool last);

// The operands of a SUPPRESS, which have one shape: two coordinates of each corner of a box, the largest
// intersection over union that it may have with a box that is taken, and a bool.
enum { BOX_LOW = 0, BOX_HIGH = 2, BOX_LIMIT = 4, BOX_QUALIFIES, BOX_OPERANDS };
// Goes along the last axis, and takes each box that qualifies and keeps within its limit, up to `most`, which
// is at most the axis's size. Gives their i64 positions, and then that size until there are `most`.
Node *op_suppress(Node *const *boxes, Expr most);

// The discrete Fourier transform of f32 or f64 [..., length, 2], whose last axis holds real and imaginary
// parts. OF_REAL takes [..., length, 1], and gives the first length / 2 + 1 frequencies. TO_REAL takes those,
// with 0 for the others, and gives the real part.
Node *op_fourier(Node *x, FourierKind kind, Expr length);
static inline Expr fourier_length(const Node *node) {
  return node_size(node->attributes.number == FOURIER_TO_REAL ? node : node->operands[0], -2);
}
// [..., m, k] by [..., k, n], with the same leading sizes.
Node *op_matmul(Node *a, Node *b);
// A product in a form of a back end's own, which nothing else can evaluate. It takes the depth in steps:
// [..., m, steps * stride] by [..., steps, n], and then any factors, [..., m, steps], of the left operand.
// As a node: `number` is the stride.
Node *op_packed_matmul(const void *form, tg_dtype dtype, int stride, Node *const *operands, int count);
// [batch, channels, spatial...] by [filters, channels / groups, taps...].
Node *op_conv(Node *image, Node *filters, const ConvOptions *options);

// ---- Control ----

// A size that a call reads from a one-element integer tensor; one symbol a tensor, unless it is a formula.
// It may be negative. Not inside a LOOP. As a node: its operand is an i64 of rank 0.
Expr op_measure(Node *x);
// The same for a value that is known not to be negative. As a node: its `number` is 1.
Expr op_measure_size(Node *x);
// For an expression that the user gives the current layer: those that measure its sizes become further
// inputs.
void op_borrow_sizes(Graph *graph, Expr e);

// `results` comes with nodes of the wanted dtypes and shapes, and leaves with what the callback computes.
void op_callback(Graph *graph, const Callback *callback, Node *const *operands, int operand_count,
                 Node **results, int result_count);

// A loop is built in place. Nodes that use its counter, `loop->attributes.symbol`, or one of its states
// are its body; all others run once, outside. The counter may appear in slices and formulas, but in no
// shape. `outer` is the loop around it, or NULL. A negative count means 0.
Node *op_loop(Graph *graph, Expr count, Node *outer);
Node *op_loop_state(Node *loop, Node *initial);
// `nexts[i]` is what `states[i]` holds in the next iteration. Fills `results` with each state's last
// value, then each of `kept` stacked along a new first axis.
void op_loop_end(Node *loop, Node *const *states, Node *const *nexts, int state_count, Node *const *kept,
                 int kept_count, Node **results);

// A WHILE runs for as long as its first state, a bool scalar, holds. Everything that is built between its two
// ends is its body, in which any size may change from one iteration to the next, and whose guards and index
// checks apply only when it runs. Its symbol counts iterations, and is -1 outside it. It cannot lie in a
// LOOP.
Node *op_while(Node *const *initials, int count);
Expr while_counter(const Node *loop);
// `values` holds each state's next value, and then those to keep, which pile up end to end.
Node *op_while_end(Node *loop, Node *const *values, int count);
// A state of a WHILE as an iteration begins, or one of the values of a WHILE_END afterwards. Only elements
// are carried: the caller knows the shape, which must have exactly as many.
Node *op_carried(Node *source, int number, const Shape *shape);
