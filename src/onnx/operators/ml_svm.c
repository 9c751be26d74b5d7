// ai.onnx.ml's support vector machines, which are LIBSVM's.
#include <inttypes.h>

#include "onnx/operators/ml.h"

enum { KERNEL_LINEAR, KERNEL_POLYNOMIAL, KERNEL_RBF, KERNEL_SIGMOID };
enum { MOST_SWEEPS = 100, MOST_CLASSES = 1 << 12 };

// Summed as they are, since |x|² - 2xv + |v|² would cancel.
static Node *squared_distances(Node *x, Node *vectors) {
  Node *differences = nd_sub(nd_insert_axis(x, 2), op_contiguous(nd_swap_axes(vectors, 0, 1)));
  return nd_reduce(OP_ADD, nd_square(differences), one_axis(1, 3), false);
}

static Node *support_vectors(const Operation *op, int64_t count) {
  return rows_attribute(op, "support_vectors", count, "support vector");
}

// [rows, vectors]
static Node *kernel_values(const Operation *op, Node *vectors) {
  Node *x = ml_rows_for(op, vectors);
  int kernel = choice_attribute(op, "kernel_type", "LINEAR POLY RBF SIGMOID");
  if (kernel == KERNEL_LINEAR) return nd_linear(x, vectors, NULL);
  FloatList parameters = floats_attribute(op, "kernel_params");
  require_count("kernel_params", parameters.count, 3, "of gamma, coef0 and degree");
  double gamma = parameters.items[0], offset = parameters.items[1], degree = parameters.items[2];
  if (kernel == KERNEL_RBF) return nd_unary(OP_EXP, nd_times(squared_distances(x, vectors), -gamma));
  Node *dots = nd_plus(nd_times(nd_linear(x, vectors, NULL), gamma), offset);
  if (kernel == KERNEL_SIGMOID) return nd_unary(OP_TANH, dots);
  return degree == 3 ? nd_mul(nd_square(dots), dots) : nd_binary(OP_POW, dots, nd_number(dots, degree));
}

// For a machine without support vectors.
static Node *plain_scores(const Operation *op, int64_t count, const char *each) {
  Node *weights = rows_attribute(op, "coefficients", count, each);
  FloatList rho = floats_attribute(op, "rho");
  if (!rho.count) raise_error(TG_ERROR_FORMAT, "the attribute 'rho' is missing or empty");
  return nd_plus(nd_linear(ml_rows_for(op, weights), weights, NULL), rho.items[0]);
}

// As in onnxruntime, post_transform has no effect.
Node *onnx_svm_regressor(Operation *op) {
  int64_t count = integer_attribute(op, "n_supports", 0);
  if (count < 0) raise_error(TG_ERROR_FORMAT, "n_supports is negative (%" PRId64 ")", count);
  Node *y = count ? nd_linear(kernel_values(op, support_vectors(op, count)),
                              matrix_of(counted_floats(op, "coefficients", count, "support vector"), 1),
                              counted_floats(op, "rho", 1, "target"))
                  : plain_scores(op, 1, "target");
  if (!integer_attribute(op, "one_class", 0)) return y;
  return nd_where(nd_greater(y, nd_number(y, 0)), nd_number(y, 1), nd_number(y, -1));
}

// ---- Classes, which meet in pairs: (0, 1), (0, 2), ..., (1, 2), ... ----

typedef struct {
  int classes, count;
  // By pair: where each of its classes has its share, among [classes, classes - 1].
  Node *first_shares, *second_shares;
  Node *numbers;             // [classes, classes]: the pair that two classes make
  Node *is_first, *is_same;  // the same: how the row's class compares with the column's
} Pairs;

static Pairs pairs_of(const Operation *op, int classes) {
  if (classes < 2 || classes > MOST_CLASSES)
    raise_error(TG_ERROR_UNSUPPORTED, "it has %d classes, and 2 to %d are supported", classes, MOST_CLASSES);
  Graph *graph = op->graph;
  int count = classes * (classes - 1) / 2, cells = classes * classes;
  int32_t *firsts = NEW_ARRAY(op->arena, int32_t, count), *seconds = NEW_ARRAY(op->arena, int32_t, count);
  int32_t *numbers = NEW_ARRAY(op->arena, int32_t, cells);
  for (int i = 0, pair = 0; i < classes; i++) {
    for (int j = i + 1; j < classes; j++, pair++) {
      firsts[pair] = i * (classes - 1) + j - 1;
      seconds[pair] = j * (classes - 1) + i;
      numbers[i * classes + j] = numbers[j * classes + i] = pair;
    }
  }
  Expr size = graph_integer(graph, classes);
  return (Pairs){classes,
                 count,
                 ml_vector(graph, TG_I32, firsts, count),
                 ml_vector(graph, TG_I32, seconds, count),
                 matrix_of(ml_vector(graph, TG_I32, numbers, cells), classes),
                 nd_triangle_mask(graph, size, size, graph_integer(graph, 1), true),
                 nd_eye(graph, TG_BOOL, size, size, graph_integer(graph, 0))};
}

static int64_t vector_count(IntegerList per_class) {
  int64_t total = 0;
  FOR_EACH (count, &per_class) {
    if (*count < 0 || *count > INT32_MAX)
      raise_error(TG_ERROR_FORMAT, "%" PRId64 " is out of range in vectors_per_class", *count);
    total += *count;
  }
  return total;
}

// A class's coefficients have one sign. With the classes mixed, partial sums stay small, and so does their
// rounding.
static Node *shuffled_order(const Operation *op, int count) {
  int32_t *order = NEW_ARRAY(op->arena, int32_t, count);
  for (int i = 0; i < count; i++) {
    uint64_t other = hash_mix(0, (uint64_t)i) % (uint64_t)(i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  return ml_vector(op->graph, TG_I32, order, count);
}

// [rows, pairs], positive where a pair's first class wins. A class's vectors have a coefficient for each
// rival.
static Node *decisions(const Operation *op, const Pairs *pairs, IntegerList per_class) {
  require_count("vectors_per_class", per_class.count, pairs->classes, "class");
  int64_t total = vector_count(per_class), rivals = pairs->classes - 1, start = 0;
  Node *vectors = support_vectors(op, total), **shares = NEW_ARRAY(op->arena, Node *, pairs->classes);
  Node *coefficients =
      matrix_of(counted_floats(op, "coefficients", total * rivals, "support vector and other class"), rivals);
  Node *rho = counted_floats(op, "rho", pairs->count, "pair of classes");
  if (pairs->count == 1) {
    Node *order = shuffled_order(op, (int)total);
    return nd_linear(kernel_values(op, nd_take(vectors, order, 0)), nd_take(coefficients, order, 1), rho);
  }
  Node *kernels = kernel_values(op, vectors);
  for (int i = 0; i < pairs->classes; start += per_class.items[i++]) {
    Expr first = graph_integer(op->graph, start), count = graph_integer(op->graph, per_class.items[i]);
    shares[i] = nd_linear(nd_part(kernels, 1, first, count), nd_part(coefficients, 1, first, count), NULL);
  }
  Node *all = nd_concat(shares, pairs->classes, 1);
  return nd_add(nd_add(nd_take(all, pairs->first_shares, 1), nd_take(all, pairs->second_shares, 1)), rho);
}

// [rows, classes, classes]: the share of each pair that goes to the row's class, given that of its first.
static Node *shares_by_class(const Pairs *pairs, Node *firsts) {
  Node *both = nd_take(firsts, pairs->numbers, 1);
  return nd_where(pairs->is_same, nd_number(both, 0),
                  nd_where(pairs->is_first, both, nd_sub(nd_number(both, 1), both)));
}

static Node *row_sums(Node *x) { return nd_reduce(OP_ADD, x, one_axis(-1, x->shape.rank), true); }

// Minimises pQp along each class's axis in turn, and has p add up to 1 again each time.
static Node *sweep(Node *q, Node *p, Node *qp) {
  Graph *graph = q->graph;
  Node *loop = op_loop(graph, node_size(p, 1), NULL), *results[2];
  Node *states[] = {op_loop_state(loop, p), op_loop_state(loop, qp)};
  Expr turn = loop->attributes.symbol, one = graph_integer(graph, 1);
  Node *row = nd_flatten(nd_part(q, 1, turn, one), 1, 2);
  Node *slope = nd_sub(row_sums(nd_mul(states[0], states[1])), nd_part(states[1], 1, turn, one));
  Node *step = nd_div(slope, nd_part(row, 1, turn, one)), *total = nd_plus(step, 1);
  Node *is_turn = nd_equal(nd_iota(graph, TG_I64, &p->shape, 1), nd_size_value(graph, TG_I64, turn));
  Node *nexts[] = {nd_div(nd_where(is_turn, nd_add(states[0], step), states[0]), total),
                   nd_div(nd_add(states[1], nd_mul(step, row)), total)};
  op_loop_end(loop, states, nexts, 2, NULL, 0, results);
  return results[0];
}

// Wu, Lin and Weng's second method of coupling. Each row stops where LIBSVM would, far from convergence.
static Node *coupled(const Pairs *pairs, Node *shares) {
  Graph *graph = shares->graph;
  Node *losses = nd_swap_axes(shares, 1, 2);
  Node *q = nd_where(pairs->is_same, row_sums(nd_square(losses)), nd_unary(OP_NEG, nd_mul(shares, losses)));
  Shape shape = shape_of(graph->pool, q->shape.sizes, 2);
  Node *initials[] = {nd_scalar(graph, TG_BOOL, 1), nd_full(graph, TG_F32, &shape, 1.0 / pairs->classes)};
  Node *loop = op_while(initials, 2), *p = op_carried(loop, 1, &shape);
  Node *qp = nd_flatten(row_sums(nd_mul(q, nd_insert_axis(p, 1))), 1, 2);
  Node *errors = nd_unary(OP_ABS, nd_sub(qp, row_sums(nd_mul(p, qp))));
  Node *error = nd_reduce(OP_MAX, errors, one_axis(1, 2), true);
  Node *is_far = nd_greater_equal(error, nd_number(error, 0.005 / pairs->classes));
  Expr has_turns = expr_less(while_counter(loop), graph_integer(graph, MOST_SWEEPS - 1));
  Node *goes_on = nd_logical(OP_AND, nd_reduce(OP_ADD, is_far, all_axes(2), false),
                             nd_size_value(graph, TG_BOOL, has_turns));
  Node *next = nd_where(is_far, sweep(q, p, qp), p);
  return op_carried(op_while_end(loop, (Node *[]){goes_on, next}, 2), 1, &shape);
}

static Node *probabilities(const Operation *op, const Pairs *pairs, Node *decisions) {
  const double least = 1e-7;
  Node *exponent = nd_add(nd_mul(decisions, counted_floats(op, "prob_a", pairs->count, "pair of classes")),
                          counted_floats(op, "prob_b", pairs->count, "pair of classes"));
  Node *firsts = nd_sigmoid(nd_unary(OP_NEG, exponent));
  firsts = nd_clip(firsts, nd_number(firsts, least), nd_number(firsts, 1 - least));
  return coupled(pairs, shares_by_class(pairs, firsts));
}

static Node *pairwise_scores(const Operation *op, const Pairs *pairs, Node *decisions) {
  Transform transform = ml_transform(op);
  if (floats_attribute(op, "prob_a").count || floats_attribute(op, "prob_b").count)
    return ml_transformed(probabilities(op, pairs, decisions), transform);
  return pairs->count == 1 ? ml_both_scores(decisions, transform, transform != TRANSFORM_NONE)
                           : ml_transformed(decisions, transform);
}

// The label goes by the pairs' votes, and so may not be that of the largest probability.
Node *onnx_svm_classifier(Operation *op) {
  tg_labels labels = onnx_class_labels(op->arena, op->node);
  IntegerList per_class = integers_attribute(op, "vectors_per_class");
  if (!vector_count(per_class)) {
    Node *scores = plain_scores(op, labels.count, "class");
    set_output(op, 1, ml_transformed(scores, ml_transform(op)));
    return ml_labels_at(&labels, ml_best(scores));
  }
  Pairs pairs = pairs_of(op, labels.count);
  Node *decided = decisions(op, &pairs, per_class);
  set_output(op, 1, pairwise_scores(op, &pairs, decided));
  Node *wins = shares_by_class(&pairs, op_cast(nd_greater(decided, nd_number(decided, 0)), TG_F32));
  return ml_labels_at(&labels, ml_best(nd_flatten(row_sums(wins), 1, 2)));
}
