// ai.onnx.ml's ensembles of trees: reads their two encodings, and makes scores of the votes.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "onnx/operators/forest.h"
#include "onnx/operators/ml.h"

enum { MOST_TARGETS = 1 << 24 };
// In the order of TreeEnsemble's numbers.
typedef enum { AVERAGE, SUM, MINIMUM, MAXIMUM, AGGREGATE_COUNT } Aggregate;

typedef struct {
  double *items;
  int count;
} Numbers;

static Numbers tensor_numbers(const Operation *op, const char *name) {
  const OnnxAttribute *attribute = find_attribute(op, name, ATTRIBUTE_TENSOR);
  if (!attribute) return (Numbers){0};
  const Node *vector = vector_attribute(op, name);
  if (width_of(vector) > INT32_MAX) raise_error(TG_ERROR_LIMIT, "%s is too long", name);
  Numbers numbers = {NEW_ARRAY(op->arena, double, width_of(vector)), (int)width_of(vector)};
  Scalar value;
  bool is_uniform = numbers.count && node_uniform_value(vector, &value);
  while (vector->op == OP_RESHAPE) vector = vector->operands[0];
  if (numbers.count && !is_uniform && vector->op != OP_CONSTANT)
    raise_error(TG_ERROR_UNSUPPORTED, "%s cannot be of %s", name, dtype_name(vector->dtype));
  const char *elements = is_uniform || !numbers.count ? NULL : constant_elements(op->arena, vector);
  for (int64_t i = 0; i < numbers.count; i++) {
    if (elements) value = scalar_load(vector->dtype, elements + i * dtype_bytes(vector->dtype));
    numbers.items[i] = scalar_cast(value, vector->dtype, TG_F64).f;
  }
  return numbers;
}

// A list of floats, or the tensor that may stand for it.
static Numbers listed_numbers(const Operation *op, const char *name) {
  Numbers tensor = tensor_numbers(op, arena_format(op->arena, "%s_as_tensor", name));
  FloatList floats = floats_attribute(op, name);
  if (!floats.count) return tensor;
  if (tensor.count) raise_error(TG_ERROR_FORMAT, "it has both %s and %s_as_tensor", name, name);
  Numbers numbers = {NEW_ARRAY(op->arena, double, floats.count), floats.count};
  for (int i = 0; i < floats.count; i++) numbers.items[i] = floats.items[i];
  return numbers;
}

static const int64_t *counted_integers(const Operation *op, const char *name, int count, const char *each) {
  IntegerList values = integers_attribute(op, name);
  require_count(name, values.count, count, each);
  return values.items;
}

static int in_range(int64_t value, int64_t first, int64_t end, const char *name) {
  if (value < first || value >= end)
    raise_error(TG_ERROR_FORMAT, "%s has %" PRId64 ", which is not from %" PRId64 " to %" PRId64, name, value,
                first, end - 1);
  return (int)value;
}

static int target_count(const Operation *op) {
  return in_range(required_attribute(op, "n_targets", ATTRIBUTE_INT)->integer, 1, MOST_TARGETS, "n_targets");
}

// What both encodings say in the same way. There is room for `more` nodes after these.
static Forest begin_forest(const Operation *op, Numbers thresholds, int targets, int more) {
  int count = thresholds.count;
  Forest forest = {NEW_ARRAY(op->arena, TreeNode, (int64_t)count + more), count + more, .targets = targets};
  const int64_t *features = counted_integers(op, "nodes_featureids", count, "node");
  const char *missing = "nodes_missing_value_tracks_true";
  const int64_t *passes =
      integers_attribute(op, missing).count ? counted_integers(op, missing, count, "node") : NULL;
  for (int i = 0; i < count; i++)
    forest.nodes[i] = (TreeNode){
        .passes_nan = passes && passes[i], .feature = features[i], .threshold = thresholds.items[i]};
  return forest;
}

// ---- Opsets 1 to 3: a node goes by its tree's number and its own ----

typedef struct {
  int64_t tree, id;
  int position;
} NodeKey;

static int compare_keys(const void *left, const void *right) {
  const NodeKey *a = left, *b = right;
  return a->tree != b->tree ? (a->tree > b->tree) - (a->tree < b->tree) : (a->id > b->id) - (a->id < b->id);
}

static NodeKey *sorted_keys(const Operation *op, int count) {
  const int64_t *trees = counted_integers(op, "nodes_treeids", count, "node");
  const int64_t *ids = counted_integers(op, "nodes_nodeids", count, "node");
  NodeKey *keys = NEW_ARRAY(op->arena, NodeKey, count);
  for (int i = 0; i < count; i++) keys[i] = (NodeKey){trees[i], ids[i], i};
  qsort(keys, (size_t)count, sizeof *keys, compare_keys);
  for (int i = 1; i < count; i++)
    if (!compare_keys(&keys[i - 1], &keys[i]))
      raise_error(TG_ERROR_FORMAT, "tree %" PRId64 " has node %" PRId64 " twice", keys[i].tree, keys[i].id);
  return keys;
}

static int position_of(const Forest *forest, const NodeKey *keys, NodeKey wanted, const char *name) {
  const NodeKey *key = bsearch(&wanted, keys, (size_t)forest->node_count, sizeof *keys, compare_keys);
  if (!key)
    raise_error(TG_ERROR_FORMAT, "%s names node %" PRId64 ", which tree %" PRId64 " lacks", name, wanted.id,
                wanted.tree);
  return key->position;
}

static TreeTest test_named(Arena *arena, const Field *mode) {
  static const char *const names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",        "BRANCH_GT",
                                      "BRANCH_EQ",  "BRANCH_NEQ", [TEST_NONE] = "LEAF"};
  size_t length = wire_bytes(mode->payload);
  for (int i = 0; i < COUNT_OF(names); i++)
    if (names[i] && strlen(names[i]) == length && !memcmp(names[i], mode->payload.at, length))
      return (TreeTest)i;
  raise_error(TG_ERROR_FORMAT, "nodes_modes has the unknown mode '%.100s'", field_string(arena, mode));
}

// A tree's root is its node that comes first.
static void link_nodes(const Operation *op, Forest *forest, const NodeKey *keys) {
  int count = forest->node_count;
  const OnnxAttribute *modes = required_attribute(op, "nodes_modes", ATTRIBUTE_STRINGS);
  require_count("nodes_modes", modes->strings.count, count, "node");
  const int64_t *passed = counted_integers(op, "nodes_truenodeids", count, "node");
  const int64_t *failed = counted_integers(op, "nodes_falsenodeids", count, "node");
  for (const NodeKey *key = keys; key < keys + count; key++) {
    int at = key->position;
    if (key == keys || key->tree != key[-1].tree) PUSH(op->arena, &forest->roots, at);
    int *root = &forest->roots.items[forest->roots.count - 1];
    if (at < *root) *root = at;
    TreeNode *node = &forest->nodes[at];
    node->test = test_named(op->arena, &modes->strings.items[at]);
    if (node->test == TEST_NONE) continue;
    node->passed = position_of(forest, keys, (NodeKey){key->tree, .id = passed[at]}, "nodes_truenodeids");
    node->failed = position_of(forest, keys, (NodeKey){key->tree, .id = failed[at]}, "nodes_falsenodeids");
  }
}

// `stem` begins the names of the votes' attributes.
static Forest listed_forest(const Operation *op, const char *stem, int targets) {
  Arena *arena = op->arena;
  Forest forest = begin_forest(op, listed_numbers(op, "nodes_values"), targets, 0);
  if (!forest.node_count) raise_error(TG_ERROR_FORMAT, "it has no nodes");
  const NodeKey *keys = sorted_keys(op, forest.node_count);
  link_nodes(op, &forest, keys);
  Numbers weights = listed_numbers(op, arena_format(arena, "%s_weights", stem));
  const char *nodes_name = arena_format(arena, "%s_nodeids", stem),
             *ids_name = arena_format(arena, "%s_ids", stem);
  const int64_t *trees =
      counted_integers(op, arena_format(arena, "%s_treeids", stem), weights.count, "weight");
  const int64_t *nodes = counted_integers(op, nodes_name, weights.count, "weight");
  const int64_t *ids = counted_integers(op, ids_name, weights.count, "weight");
  for (int i = 0; i < weights.count; i++) {
    TreeNode *node =
        &forest.nodes[position_of(&forest, keys, (NodeKey){trees[i], .id = nodes[i]}, nodes_name)];
    PUSH(arena, &node->votes, (Vote){in_range(ids[i], 0, targets, ids_name), weights.items[i]});
  }
  return forest;
}

// ---- Opset 5: a node goes by its position among the branches, or the leaves ----

static int compare_numbers(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

// The sets follow each other, each ended by a NaN.
static void take_members(TreeNode *node, Numbers *rest) {
  if (!rest->count) raise_error(TG_ERROR_FORMAT, "membership_values has fewer sets than the nodes need");
  int count = 0;
  while (count < rest->count && !isnan(rest->items[count])) count++;
  qsort(rest->items, (size_t)count, sizeof *rest->items, compare_numbers);
  node->members = rest->items;
  node->member_count = count;
  count += count < rest->count;
  *rest = (Numbers){rest->items + count, rest->count - count};
}

// `side` is "true" or "false".
static const int *successors(const Operation *op, const char *side, int branches, int leaves) {
  const char *name = arena_format(op->arena, "nodes_%snodeids", side);
  const int64_t *ids = counted_integers(op, name, branches, "node");
  const int64_t *is_leaf =
      counted_integers(op, arena_format(op->arena, "nodes_%sleafs", side), branches, "node");
  int *positions = NEW_ARRAY(op->arena, int, branches);
  for (int i = 0; i < branches; i++)
    positions[i] =
        is_leaf[i] ? branches + in_range(ids[i], 0, leaves, name) : in_range(ids[i], 0, branches, name);
  return positions;
}

static Forest indexed_forest(const Operation *op) {
  Numbers splits = tensor_numbers(op, "nodes_splits"), weights = tensor_numbers(op, "leaf_weights");
  Numbers modes = tensor_numbers(op, "nodes_modes"), members = tensor_numbers(op, "membership_values");
  int branches = splits.count, leaves = weights.count;
  Forest forest = begin_forest(op, splits, target_count(op), leaves);
  require_count("nodes_modes", modes.count, branches, "node");
  const int *passed = successors(op, "true", branches, leaves),
            *failed = successors(op, "false", branches, leaves);
  for (int i = 0; i < branches; i++) {
    TreeNode *node = &forest.nodes[i];
    int64_t mode = scalar_cast((Scalar){.f = modes.items[i]}, TG_F64, TG_I64).i;
    node->test = (TreeTest)in_range(mode, 0, TEST_NONE, "nodes_modes");
    node->passed = passed[i];
    node->failed = failed[i];
    if (node->test == TEST_MEMBER) take_members(node, &members);
  }
  const int64_t *targets = counted_integers(op, "leaf_targetids", leaves, "leaf");
  for (int i = 0; i < leaves; i++) {
    TreeNode *leaf = &forest.nodes[branches + i];
    leaf->test = TEST_NONE;
    PUSH(op->arena, &leaf->votes,
         (Vote){in_range(targets[i], 0, forest.targets, "leaf_targetids"), weights.items[i]});
  }
  IntegerList roots = required_attribute(op, "tree_roots", ATTRIBUTE_INTS)->integers;
  FOR_EACH (root, &roots) PUSH(op->arena, &forest.roots, in_range(*root, 0, branches, "tree_roots"));
  return forest;
}

// ---- Scores ----

static Poll poll_trees(const Operation *op, const Forest *forest, Aggregate aggregate) {
  Node *x = ml_rows(op, op->inputs[0]->dtype == TG_F64 ? TG_F64 : TG_F32);
  Op combine = aggregate == MINIMUM ? OP_MIN : aggregate == MAXIMUM ? OP_MAX : OP_ADD;
  Poll poll = forest_poll(op->arena, forest, x, combine);
  if (aggregate == AVERAGE) poll.totals = nd_div(poll.totals, nd_number(x, forest->roots.count));
  return poll;
}

// One base value serves all targets.
static Node *with_bases(Node *totals, Numbers bases) {
  if (!bases.count) return totals;
  if (bases.count > 1) require_count("base_values", bases.count, width_of(totals), "class or target");
  return nd_add(totals, op_cast(ml_vector(totals->graph, TG_F64, bases.items, bases.count), totals->dtype));
}

Node *onnx_tree_ensemble(Operation *op) {
  tg_dtype dtype = op->inputs[0]->dtype;
  if (!dtype_is_float(dtype))
    raise_error(TG_ERROR_DTYPE, "expected floats, got %s", node_type_text(op->inputs[0]));
  int aggregate =
      in_range(integer_attribute(op, "aggregate_function", SUM), 0, AGGREGATE_COUNT, "aggregate_function");
  int transform = in_range(integer_attribute(op, "post_transform", 0), 0, TRANSFORM_COUNT, "post_transform");
  Forest forest = indexed_forest(op);
  return op_cast(ml_transformed(poll_trees(op, &forest, (Aggregate)aggregate).totals, (Transform)transform),
                 dtype);
}

Node *onnx_tree_regressor(Operation *op) {
  static const Aggregate aggregates[] = {SUM, AVERAGE, MINIMUM, MAXIMUM};
  Aggregate aggregate = aggregates[choice_attribute(op, "aggregate_function", "SUM AVERAGE MIN MAX")];
  Forest forest = listed_forest(op, "target", target_count(op));
  Node *scores = with_bases(poll_trees(op, &forest, aggregate).totals, listed_numbers(op, "base_values"));
  return op_cast(ml_transformed(scores, ml_transform(op)), TG_F32);
}

// Where the votes for two classes all name one, they are the second's: a probability, or if any is negative a
// margin.
typedef struct {
  int named;  // -1 where that is not so
  bool is_probability;
} SharedScore;

// Has such a forest vote for one target.
static SharedScore share_score(Forest *forest) {
  bool is_named[2] = {false, false}, is_probability = true;
  for (int i = 0; forest->targets == 2 && i < forest->node_count; i++) {
    FOR_EACH (vote, &forest->nodes[i].votes) {
      is_named[vote->target] = true;
      is_probability &= vote->weight >= 0;
    }
  }
  if (is_named[0] == is_named[1]) return (SharedScore){-1, false};
  forest->targets = 1;
  for (int i = 0; i < forest->node_count; i++)
    FOR_EACH (vote, &forest->nodes[i].votes) vote->target = 0;
  return (SharedScore){is_named[1], is_probability};
}

// Exporters name the first class, and give at most one base value. Otherwise the other class scores 0.
static Node *classify_by_shared_score(Operation *op, const Forest *forest, SharedScore shared,
                                      Numbers bases) {
  bool has_both_bases = bases.count == 2;
  if (has_both_bases) bases = (Numbers){bases.items + shared.named, 1};
  Node *score = with_bases(poll_trees(op, forest, SUM).totals, bases), *both;
  if (shared.named || has_both_bases) {
    Expr before = graph_integer(op->graph, shared.named), after = graph_integer(op->graph, !shared.named);
    both = ml_transformed(nd_pad_axis(score, 1, before, after, PAD_CONSTANT, NULL), ml_transform(op));
  } else {
    both = ml_both_scores(score, ml_transform(op), shared.is_probability);
  }
  set_output(op, 1, op_cast(both, TG_F32));
  return ml_exceeds(score, shared.is_probability ? 0.5 : 0);
}

// A class with neither a vote nor a base value cannot win.
static Node *classify_by_best_score(Operation *op, const Forest *forest, Numbers bases) {
  Poll votes = poll_trees(op, forest, SUM);
  Node *scores = with_bases(votes.totals, bases);
  set_output(op, 1, op_cast(ml_transformed(scores, ml_transform(op)), TG_F32));
  return ml_best(bases.count ? scores : nd_where(votes.has_votes, scores, nd_number(scores, -INFINITY)));
}

Node *onnx_tree_classifier(Operation *op) {
  tg_labels labels = onnx_class_labels(op->arena, op->node);
  Forest forest = listed_forest(op, "class", labels.count);
  forest.keeps_ties = true;
  Numbers bases = listed_numbers(op, "base_values");
  SharedScore shared = share_score(&forest);
  return ml_labels_at(&labels, shared.named < 0 ? classify_by_best_score(op, &forest, bases)
                                                : classify_by_shared_score(op, &forest, shared, bases));
}
