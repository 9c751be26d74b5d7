// Einsum, as matrix products of the operands from left to right.
#include "composite/einsum.h"

#include <string.h>

#include "base/integer.h"
#include "composite/composite.h"
#include "context/operation.h"

// A label is a letter, or one of the axes that an ellipsis stands for, counted so that they line up
// at the end. Their order is that of an implicit result.
enum { FIRST_LETTER = TG_MAX_RANK, LABEL_COUNT = FIRST_LETTER + 52 };
static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
static const char ELLIPSIS[] = "...";

typedef uint64_t LabelSet;

typedef struct {
  Node *node;
  int rank;
  int labels[MAX_RANK];
} Term;

static LabelSet labels_of(const Term *term) {
  LabelSet set = 0;
  for (int axis = 0; axis < term->rank; axis++) set |= bit(term->labels[axis]);
  return set;
}

static int axis_of(const Term *term, int label) {
  for (int axis = 0; axis < term->rank; axis++)
    if (term->labels[axis] == label) return axis;
  return -1;
}

static void append_label(Term *term, int label) {
  if (term->rank == MAX_RANK) raise_error(TG_ERROR_LIMIT, "a term has more than %d axes", MAX_RANK);
  term->labels[term->rank++] = label;
}

// Appends those labels of `from` that are in the set, in their order there.
static void append_labels(Term *term, const Term *from, LabelSet set) {
  for (int axis = 0; axis < from->rank; axis++)
    if (set & bit(from->labels[axis])) append_label(term, from->labels[axis]);
}

// ---- Parsing ----

// term = letter* ["..." letter*]
static Term parse_term(const char *text, int ellipsis_rank) {
  Term term = {0};
  for (const char *at = text, *ellipsis = strstr(text, ELLIPSIS); *at; at++) {
    if (at == ellipsis) {
      for (int label = FIRST_LETTER - ellipsis_rank; label < FIRST_LETTER; label++)
        append_label(&term, label);
      at += strlen(ELLIPSIS) - 1;
      continue;
    }
    const char *letter = strchr(LETTERS, *at);
    if (!letter) raise_error(TG_ERROR_FORMAT, "the term '%s' may hold only letters and one ellipsis", text);
    append_label(&term, FIRST_LETTER + (int)(letter - LETTERS));
  }
  return term;
}

static Term parse_operand(const char *text, Node *node) {
  Term term = parse_term(text, max_int(node->shape.rank - parse_term(text, 0).rank, 0));
  if (term.rank != node->shape.rank)
    raise_error(TG_ERROR_SHAPE, "the term '%s' does not fit %s", text, node_type_text(node));
  term.node = node;
  return term;
}

// With no text, the result has the ellipsis and then the letters that appear once.
static Term parse_result(const char *text, const Term *operands, int count) {
  LabelSet seen = 0, repeated = 0, ellipsis = bit(FIRST_LETTER) - 1;
  for (const Term *term = operands; term < operands + count; term++)
    for (int axis = 0; axis < term->rank; axis++) {
      repeated |= seen & bit(term->labels[axis]) & ~ellipsis;
      seen |= bit(term->labels[axis]);
    }
  Term result = text ? parse_term(text, __builtin_popcountll(seen & ellipsis)) : (Term){0};
  for (int label = 0; !text && label < LABEL_COUNT; label++)
    if (seen & ~repeated & bit(label)) append_label(&result, label);
  if (text && __builtin_popcountll(labels_of(&result) & seen) != result.rank)
    raise_error(TG_ERROR_FORMAT, "the result '%s' repeats a letter, or has one that no operand has", text);
  return result;
}

static char *without_spaces(Arena *arena, const char *text) {
  char *copy = arena_allocate(arena, strlen(text) + 1, 1);
  for (char *to = copy; *text; text++)
    if (*text != ' ') *to++ = *text;
  return copy;
}

// equation = term ("," term)* ["->" term]
static Term parse_equation(const char *equation, Node *const *nodes, int count, Term *operands) {
  char *rest = without_spaces(&nodes[0]->graph->arena, equation), *arrow = strstr(rest, "->");
  if (arrow) *arrow = '\0';
  int parsed = 0;
  for (; rest && parsed < count; parsed++)
    operands[parsed] = parse_operand(strsep(&rest, ","), nodes[parsed]);
  if (rest || parsed < count)
    raise_error(TG_ERROR_FORMAT, "the equation must have one term for each of the %d inputs", count);
  return parse_result(arrow ? arrow + 2 : NULL, operands, count);
}

// ---- Evaluating ----

// Reads the diagonal of axes that share a label.
static Term take_diagonals(Term term) {
  Graph *graph = term.node->graph;
  Term result = {0};
  Shape shape = {.pool = graph->pool};
  for (int axis = 0; axis < term.rank; axis++) {
    int first = axis_of(&term, term.labels[axis]);
    require(graph_conditions(graph), expr_equal(node_size(term.node, axis), node_size(term.node, first)),
            "axes %d and %d of %s share a letter, so they must be equal", first, axis,
            node_type_text(term.node));
    if (first < axis) continue;
    append_label(&result, term.labels[axis]);
    shape_append(&shape, node_size(term.node, axis));
  }
  if (result.rank == term.rank) return term;
  Node *indices[MAX_RANK];
  for (int axis = 0; axis < term.rank; axis++)
    indices[axis] = nd_iota(graph, TG_I64, &shape, axis_of(&result, term.labels[axis]));
  result.node = op_gather(term.node, indices, (int[MAX_RANK]){0});
  return result;
}

static Term sum_all_but(Term term, LabelSet kept) {
  AxisSet axes = 0;
  for (int axis = 0; axis < term.rank; axis++)
    if (!(kept & bit(term.labels[axis]))) axes |= one_axis(axis, term.rank);
  Term result = {.node = axes ? nd_reduce(OP_ADD, term.node, axes, false) : term.node};
  append_labels(&result, &term, kept);
  return result;
}

static Node *arrange(const Term *term, const Term *layout) {
  int order[MAX_RANK] = {0};
  for (int axis = 0; axis < layout->rank; axis++) order[axis] = axis_of(term, layout->labels[axis]);
  return op_permute(term->node, order);
}

// Some labels, with the size that each has in a product.
typedef struct {
  Term term;
  Shape shape;
} Group;

static Shape sizes_in(const Term *term, const Term *labels) {
  Shape shape = {.pool = term->node->graph->pool};
  for (int axis = 0; axis < labels->rank; axis++)
    shape_append(&shape, node_size(term->node, axis_of(term, labels->labels[axis])));
  return shape;
}

// Both terms have these labels; a size of 1 stretches to the other's.
static Group group_of(const Term *a, const Term *b, LabelSet labels) {
  Group group = {0};
  append_labels(&group.term, a, labels);
  Shape in_a = sizes_in(a, &group.term), in_b = sizes_in(b, &group.term);
  group.shape = shape_broadcast(graph_conditions(a->node->graph), &in_a, &in_b);
  return group;
}

static Group join(const Group *first, const Group *second, const Group *third) {
  Group all = *first;
  append_labels(&all.term, &second->term, ~(LabelSet)0);
  append_labels(&all.term, &third->term, ~(LabelSet)0);
  for (int axis = 0; axis < second->shape.rank; axis++) shape_append(&all.shape, second->shape.sizes[axis]);
  for (int axis = 0; axis < third->shape.rank; axis++) shape_append(&all.shape, third->shape.sizes[axis]);
  return all;
}

static Node *as_matrices(const Term *term, const Group *batch, const Group *rows, const Group *columns) {
  Group all = join(batch, rows, columns);
  Shape shape = batch->shape;
  shape_append(&shape, shape_count(&rows->shape));
  shape_append(&shape, shape_count(&columns->shape));
  return op_reshape(nd_broadcast_to(arrange(term, &all.term), &all.shape), &shape);
}

// Sums over every label that is not needed later.
static Term contract(Term a, Term b, LabelSet needed) {
  a = sum_all_but(a, needed | labels_of(&b));
  b = sum_all_but(b, needed | labels_of(&a));
  LabelSet shared = labels_of(&a) & labels_of(&b);
  Group batch = group_of(&a, &b, shared & needed), inner = group_of(&a, &b, shared & ~needed);
  Group rows = group_of(&a, &a, ~shared), columns = group_of(&b, &b, ~shared);
  Node *left = as_matrices(&a, &batch, &rows, &inner), *right = as_matrices(&b, &batch, &inner, &columns);
  Group result = join(&batch, &rows, &columns);
  result.term.node =
      op_reshape(inner.term.rank ? nd_matmul(left, right) : nd_mul(left, right), &result.shape);
  return result.term;
}

Node *nd_einsum(const char *equation, Node *const *tensors, int count) {
  Arena *arena = &tensors[0]->graph->arena;
  Node **nodes = COPY_ARRAY(arena, Node *, tensors, count);
  nd_promote(nodes, count);
  Term *operands = NEW_ARRAY(arena, Term, count);
  Term result = parse_equation(equation, nodes, count, operands), product = take_diagonals(operands[0]);
  for (int i = 1; i < count; i++) {
    LabelSet needed = labels_of(&result);
    for (int later = i + 1; later < count; later++) needed |= labels_of(&operands[later]);
    product = contract(product, take_diagonals(operands[i]), needed);
  }
  product = sum_all_but(product, labels_of(&result));
  return arrange(&product, &result);
}

// ---- The public operations ----

OPERATION(einsum, "Sums of products in Einstein's notation, such as \"ij,jk->ik\".", {"operands"},
          {{"equation", TG_ATTRIBUTE_TEXT}}, .is_variadic = true) {
  return nd_einsum(text_at(use, 0), use->operands, use->operand_count);
}

tg_tensor *tg_einsum(const char *equation, tg_tensor *const *operands, int count) {
  return apply_op(&einsum_row, operands, count, GIVEN(given_text(equation)));
}
