// Binary search. All values take the same steps, from the longest to the shortest, so they go in vectors.
#include "composite/composite.h"
#include "context/operation.h"
#include "ops/draft.h"

// A size that is a symbol needs a loop, whose iterations take this many steps each.
enum { STEPS_AT_ONCE = 4 };

typedef struct {
  Node *elements;  // the sorted ones, after one that stands for nothing
  Node *count, *values;
  bool passes_equals;
} Search;

// NaN comes last, as it does in a sort.
static Node *passes(const Search *search, Node *elements) {
  Node *values = search->values;
  Node *low = search->passes_equals ? elements : values, *high = search->passes_equals ? values : elements;
  Node *in_order = nd_less_equal(low, high);
  if (dtype_is_float(values->dtype)) in_order = nd_logical(OP_OR, in_order, nd_is_nan(high));
  return search->passes_equals ? in_order : nd_logical_not(in_order);
}

// Each place is the number of elements that its value is known to pass.
static Node *advanced(const Search *search, Node *places, Node *step) {
  Node *further = nd_minimum(nd_add(places, step), search->count);
  return nd_where(passes(search, nd_take(search->elements, further, 0)), further, places);
}

static Node *advanced_by_bits(const Search *search, Node *places, Node *lowest_bit, int bits) {
  for (int bit = bits; bit--;)
    places =
        advanced(search, places, nd_binary(OP_SHIFT_LEFT, nd_number(places, 1), nd_plus(lowest_bit, bit)));
  return places;
}

static Expr rounds_for(Expr count) {
  enum { MOST_BITS = 48 };  // no memory holds more
  Expr rounds = expr_constant(count->pool, 0);
  for (int bit = 0; bit < MOST_BITS; bit += STEPS_AT_ONCE)
    rounds = expr_add(rounds, expr_less_equal(expr_constant(count->pool, (int64_t)1 << bit), count));
  return rounds;
}

static Node *searched_in_rounds(const Search *search, Node *start, Expr count) {
  Graph *graph = start->graph;
  Node *outer = search->values->loop;
  if (loop_encloses(outer, search->elements->loop)) outer = search->elements->loop;
  Expr rounds = rounds_for(count);
  Node *loop = op_loop(graph, rounds, outer && outer->op == OP_LOOP ? outer : NULL);
  Node *places = op_loop_state(loop, start), *result = NULL;
  Expr lowest_bit = expr_times(expr_sub(expr_plus(rounds, -1), loop->attributes.symbol), STEPS_AT_ONCE);
  Node *next = advanced_by_bits(search, places, nd_size_value(graph, TG_I64, lowest_bit), STEPS_AT_ONCE);
  op_loop_end(loop, &places, &next, 1, NULL, 0, &result);
  return result;
}

static Node *nd_search_sorted(Node *sorted, Node *values, bool passes_equals) {
  Graph *graph = sorted->graph;
  Expr count = node_size(sorted, 0);
  Node *padded = nd_pad_axis(sorted, 0, graph_integer(graph, 1), graph_integer(graph, 0), PAD_CONSTANT, NULL);
  Search search = {padded, nd_size_value(graph, TG_I64, count), values, passes_equals};
  Node *start = nd_full(graph, TG_I64, &values->shape, 0);
  if (!expr_is_constant(count)) return searched_in_rounds(&search, start, count);
  int bits = count->value ? 64 - __builtin_clzll((uint64_t)count->value) : 0;
  return advanced_by_bits(&search, start, nd_number(start, 0), bits);
}

static Node *nd_is_in(Node *x, Node *values) {
  enum { MOST_COMPARED = 32 };
  Graph *graph = x->graph;
  Expr count = node_size(values, 0);
  if (count->bounds.high <= MOST_COMPARED) {
    Node *matches = nd_equal(nd_along_axis(values, 0, x->shape.rank + 1), x);
    return nd_reduce(OP_MAX, matches, one_axis(0, matches->shape.rank), false);
  }
  // Where no value is at most x, the place is 0, and the padding is read.
  Node *sorted = nd_sort(values, 0, false).values, *places = nd_search_sorted(sorted, x, true);
  Node *padded = nd_pad_axis(sorted, 0, graph_integer(graph, 1), graph_integer(graph, 0), PAD_CONSTANT, NULL);
  return nd_logical(OP_AND, places, nd_equal(nd_take(padded, places, 0), x));
}

// ---- The public operations ----

static Node *as_unsigned(Node *scalar) {
  Graph *graph = scalar->graph;
  Expr value = node_formula(scalar);
  if (value)
    require(graph_conditions(graph), expr_less_equal(graph_integer(graph, 0), value),
            "the scalar %s must fit in u64", expr_brief(&graph->arena, value));
  return op_cast(scalar, TG_U64);
}

// Promotion would compare large integers with floats in f32, in which neighbours are equal.
static void make_comparable(Application *use) {
  Node **pair = use->operands;
  for (int i = 0; i < 2; i++) {
    bool meets_float = dtype_is_float(pair[1 - i]->dtype), is_scalar = use->tensors[i]->is_weak;
    if (meets_float && is_scalar && !use->tensors[1 - i]->is_weak) {
      pair[i] = op_cast(pair[i], pair[1 - i]->dtype);
    } else if (meets_float && dtype_is_integer(pair[i]->dtype) && dtype_bytes(pair[i]->dtype) > 2) {
      pair[i] = op_cast(pair[i], TG_F64);
    } else if (is_scalar && pair[i]->dtype == TG_I64 && pair[1 - i]->dtype == TG_U64) {
      pair[i] = as_unsigned(pair[i]);
    }
  }
  nd_promote(pair, 2);
}

static const char *const sides[] = {"left", "right", NULL};

OPERATION(searchsorted, "Where each of the values belongs in a sorted vector: left or right of its equals.",
          {"sorted", "values"}, {CHOICE("side", sides)}, .scalars = SCALARS_APART, .yields_name = true) {
  require_rank(use->operands[0], "the sorted elements", 1, 1);
  make_comparable(use);
  return nd_search_sorted(use->operands[0], use->operands[1], integer_at(use, 0) == TG_SIDE_RIGHT);
}

tg_tensor *tg_searchsorted(tg_tensor *sorted, tg_tensor *values, tg_side side) {
  return apply_op(&searchsorted_row, TG_LIST(sorted, values), GIVEN(given_integer(side)));
}

OPERATION(is_in, "Whether each element of x equals one of the values.", {"x", "values"},
          .scalars = SCALARS_APART, .yields_name = true) {
  make_comparable(use);
  return nd_is_in(use->operands[0], nd_flatten(use->operands[1], 0, -1));
}

tg_tensor *tg_is_in(tg_tensor *x, tg_tensor *values) {
  return apply_op(&is_in_row, TG_LIST(x, values), NO_ATTRIBUTES);
}
