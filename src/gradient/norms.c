// A norm or a deviation has a kink at 0, where the chain rule multiplies the root's infinite slope by the 0
// of the squares under it. It is least there, so 0 is the gradient to give. Such a root is told from any
// other by what lies under it, however that was written.
#include <math.h>
#include <string.h>

#include "gradient/backward.h"

enum { MOST_VISITS = 512, MOST_FACTORS = 8 };

typedef struct {
  const Backward *backward;
  int visits;
} Search;

static bool may_go_on(Search *search) { return search->visits++ < MOST_VISITS; }

// What has the same elements, in another shape or dtype.
static Node *source_of(Node *node) {
  while (node_is_marker(node) || node->op == OP_RESHAPE || node->op == OP_PERMUTE || node->op == OP_EXPAND ||
         (node->op == OP_CAST && dtype_is_float(node->dtype)))
    node = node->operands[0];
  return node;
}

bool known_number(Node *node, double *number) {
  Node *source = source_of(node);
  Scalar value;
  if (!node_uniform_value(source, &value)) return false;
  *number = scalar_cast(value, source->dtype, TG_F64).f;
  return true;
}

// Markers keep equal values from being one node.
static bool are_equal(Search *search, Node *a, Node *b) {
  a = node_unmarked(a);
  b = node_unmarked(b);
  if (a == b) return true;
  if (!may_go_on(search) || a->op != b->op || a->dtype != b->dtype || node_class(a) == CLASS_SOURCE ||
      node_class(a) == CLASS_CONTROL || a->operand_count != b->operand_count ||
      !shape_equal(&a->shape, &b->shape))
    return false;
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a draft is cleared whole
  bool is_equal = memcmp(&a->attributes, &b->attributes, sizeof a->attributes) == 0;
  for (int i = 0; is_equal && i < a->operand_count; i++)
    is_equal = are_equal(search, a->operands[i], b->operands[i]);
  return is_equal;
}

// A tensor whose gradient is asked for is an end, whatever it was made of.
static bool is_end(const Search *search, const Node *node) {
  if (!is_active(search->backward, node)) return false;
  for (int i = 0; i < node->operand_count; i++)
    if (is_active(search->backward, node->operands[i])) return false;
  return true;
}

static bool is_magnitude(Search *search, Node *node);

typedef struct {
  int count;
  Node *items[MOST_FACTORS];
} Factors;

static void collect_factors(Search *search, Node *node, Factors *factors) {
  Node *inner = node;
  while ((node_is_marker(inner) || inner->op == OP_EXPAND) && !is_end(search, inner))
    inner = inner->operands[0];
  if (inner->op == OP_MUL && may_go_on(search)) {
    for (int i = 0; i < 2; i++) collect_factors(search, inner->operands[i], factors);
  } else if (factors->count < MOST_FACTORS) {
    factors->items[factors->count++] = node;
  }
}

// A square, or a magnitude, with any weights.
static bool is_weighted_magnitude(Search *search, Node *product) {
  Factors factors = {0};
  collect_factors(search, product, &factors);
  bool varies = is_active(search->backward, product);
  for (int i = 0; i < factors.count; i++) {
    if (varies && !is_active(search->backward, factors.items[i])) continue;
    for (int j = 0; j < i; j++)
      if (are_equal(search, factors.items[i], factors.items[j])) return true;
    if (is_magnitude(search, factors.items[i])) return true;
  }
  return false;
}

static bool is_own_dot_product(Search *search, const Node *product) {
  return expr_is(node_size(product, -1), 1) && expr_is(node_size(product, -2), 1) &&
         are_equal(search, source_of(product->operands[0]), source_of(product->operands[1]));
}

static bool are_magnitudes(Search *search, const Node *node) {
  for (int i = 0; i < node->operand_count; i++)
    if (dtype_is_float(node->operands[i]->dtype) && !is_magnitude(search, node->operands[i])) return false;
  return true;
}

// Whether a node is made of squares or absolute values, and so is least where it is 0.
static bool is_magnitude(Search *search, Node *node) {
  double number = 0;
  if (!may_go_on(search) || is_end(search, node) || !dtype_is_float(node->dtype)) return false;
  if (!is_active(search->backward, node) && known_number(node, &number)) return number >= 0;
  switch (node->op) {
    case OP_ABS: return true;
    case OP_MUL: return is_weighted_magnitude(search, node);
    case OP_MATMUL: return is_own_dot_product(search, node);
    case OP_POW:
      return (known_number(node->operands[1], &number) && number > 0 && fmod(number, 2) == 0) ||
             is_magnitude(search, node->operands[0]);
    case OP_CAST:
    case OP_DIV:
    case OP_SQRT:
    case OP_CONV:
    case OP_MARKER:
    case OP_STOP_GRADIENT:
    case OP_RULED: return is_magnitude(search, node->operands[0]);
    case OP_ADD:
    case OP_MIN:
    case OP_MAX:
    case OP_WHERE:
    case OP_REDUCE:
    case OP_SCAN: return are_magnitudes(search, node);
    default:
      return (node_class(node) == CLASS_MOVEMENT || node_class(node) == CLASS_INDEXING) &&
             are_magnitudes(search, node);
  }
}

// The part of a sum that varies, where the other is such as an epsilon. Else NULL.
static Node *varying_term(const Search *search, Node *sum) {
  while (node_is_marker(sum) && !is_end(search, sum)) sum = sum->operands[0];
  if (sum->op != OP_ADD) return NULL;
  bool first_varies = is_active(search->backward, sum->operands[0]);
  return first_varies == is_active(search->backward, sum->operands[1]) ? NULL : sum->operands[!first_varies];
}

static Node *is_zero(Node *x) { return nd_equal(x, nd_number(x, 0)); }

Node *norm_kinks(const Backward *backward, Node *y) {
  double exponent = 0;
  if (y->op != OP_SQRT && (y->op != OP_POW || (known_number(y->operands[1], &exponent) && exponent >= 1)))
    return NULL;
  Search search = {backward, 0};
  Node *base = y->operands[0], *term = varying_term(&search, base);
  if (!is_magnitude(&search, term ? term : base)) return NULL;
  Node *kinks = is_zero(base);
  if (term) kinks = op_binary(OP_AND, kinks, is_zero(term));
  if (y->op == OP_SQRT) return kinks;
  Node *is_root = nd_greater(y->operands[1], nd_number(y, 0));
  is_root = op_binary(OP_AND, is_root, nd_less(y->operands[1], nd_number(y, 1)));
  return op_binary(OP_AND, kinks, is_root);
}
