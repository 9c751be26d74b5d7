// TfIdfVectorizer over integers: compares every n-gram of each row with every one in the pool.
#include <inttypes.h>

#include "onnx/operator.h"

enum { MODE_TF, MODE_IDF, MODE_TFIDF };

// f32[rows, grams]: how often each of `pool`, [grams, n], appears in each row with up to `most_skips` between
// its items.
static Node *count_grams(Node *rows, Node *pool, int64_t most_skips) {
  Graph *graph = rows->graph;
  Expr length = node_size(rows, 1), n = node_size(pool, 1), one = graph_integer(graph, 1);
  Expr skips = n == one ? one : expr_min(graph_integer(graph, most_skips + 1), length);
  Shape shape = {graph->pool, 4, {one, skips, length, n}};
  Expr step = expr_plus(shape_index(&shape, 1), 1);
  Expr place = expr_add(shape_index(&shape, 2), expr_mul(shape_index(&shape, 3), step));
  Node *items = nd_take(rows, op_formula(graph, TG_I64, &shape, expr_min(place, expr_plus(length, -1))), 1);
  Node *matches = nd_equal(items, nd_unsqueeze(pool, TG_SIZES(1, 2)));
  matches = nd_logical(OP_AND, matches, op_formula(graph, TG_BOOL, &shape, expr_less(place, length)));
  Node *found = op_cast(nd_reduce(OP_MIN, matches, one_axis(4, 5), false), TG_F32);
  return nd_reduce(OP_ADD, found, axes_from(2, 4), false);
}

// What the counts of the pool's n-grams from `first` on are worth.
static Node *weighted(const Operation *op, Node *counts, int first) {
  int mode = choice_attribute(op, "mode", "TF IDF TFIDF");
  if (mode == MODE_IDF) counts = nd_minimum(counts, nd_number(counts, 1));
  const OnnxAttribute *given = find_attribute(op, "weights", ATTRIBUTE_FLOATS);
  if (mode == MODE_TF || !given || !given->reals.count) return counts;
  Expr total = graph_integer(op->graph, integers_attribute(op, "ngram_indexes").count);
  Node *weights = nd_conform_vector(floats_constant(op, given->reals), "the weights", total);
  return nd_mul(counts, nd_part(weights, 0, graph_integer(op->graph, first), node_size(counts, 1)));
}

// The pool holds the 1-grams, then the 2-grams, and so on. Adds the counts of those that are asked for.
static Node *add_counts(const Operation *op, Node *rows, Node *totals) {
  IntegerList pool = integers_attribute(op, "pool_int64s"), starts = integers_attribute(op, "ngram_counts");
  IntegerList places = integers_attribute(op, "ngram_indexes");
  int64_t shortest = required_attribute(op, "min_gram_length", ATTRIBUTE_INT)->integer;
  int64_t longest = required_attribute(op, "max_gram_length", ATTRIBUTE_INT)->integer;
  int64_t most_skips =
      clamp_i64(required_attribute(op, "max_skip_count", ATTRIBUTE_INT)->integer, 0, INT32_MAX);
  for (int n = 1, first = 0; n <= starts.count; n++) {
    int64_t start = starts.items[n - 1], end = n < starts.count ? starts.items[n] : pool.count;
    if (start < 0 || start > end || end > pool.count || (end - start) % n ||
        (end - start) / n > places.count - first)
      raise_error(TG_ERROR_FORMAT, "the %d-grams do not fit pool_int64s and ngram_indexes", n);
    int count = (int)(end - start) / n;
    if (count && shortest <= n && n <= longest) {
      Shape shape = shape_of_constants(op->graph->pool, TG_SIZES(count, n));
      Node *counts =
          count_grams(rows, op_constant(op->graph, TG_I64, &shape, pool.items + start), most_skips);
      counts = weighted(op, counts, first);
      shape.rank = 1;
      totals =
          nd_put(totals, op_constant(op->graph, TG_I64, &shape, places.items + first), counts, 1, OP_ADD);
    }
    first += count;
  }
  return totals;
}

static Expr result_width(const Operation *op) {
  int64_t largest = -1;
  const OnnxAttribute *places = required_attribute(op, "ngram_indexes", ATTRIBUTE_INTS);
  FOR_EACH (place, &places->integers) {
    if (*place < 0 || *place > INT32_MAX)
      raise_error(TG_ERROR_FORMAT, "%" PRId64 " is out of range in ngram_indexes", *place);
    largest = max_i64(largest, *place);
  }
  return graph_integer(op->graph, largest + 1);
}

Node *onnx_count_ngrams(Operation *op) {
  Node *x = op->inputs[0];
  require_rank(x, "the input", 1, 2);
  if (!dtype_is_integer(x->dtype))
    raise_error(TG_ERROR_DTYPE, "expected integers, got %s", node_type_text(x));
  Node *rows = nd_with_rank(op_cast(x, TG_I64), 2);
  Shape shape = {op->graph->pool, 2, {node_size(rows, 0), result_width(op)}};
  Node *totals = add_counts(op, rows, nd_full(op->graph, TG_F32, &shape, 0));
  return x->shape.rank == 1 ? nd_flatten(totals, 0, 1) : totals;
}
