// Every test becomes forks of one form, `x <= threshold` or `-x <= threshold`, which NaN fails. A fork's two
// successors lie side by side in a table of slots, so a step is two gathers and an addition. A leaf's slot
// leads to itself.
#include "onnx/operators/forest.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "onnx/operators/ml.h"

enum { MOST_DEPTH = 1 << 12, MOST_SLOTS = 1 << 28 };
enum { UNROLLED_LEVELS = 48, NARROWEST_BAND = 16, MOST_BANDS = 8, MOST_PADDING = 4 };
enum { NO_TARGET = -1, SEVERAL_TARGETS = -2 };

typedef struct {
  double threshold;
  int feature;
  bool negates;
  int successors;        // the slot for a row that fails; the next is for one that passes
  const TreeNode *leaf;  // or NULL
  // Of all that lies below:
  int depth, target;
} Fork;

typedef struct {
  Arena *arena;
  const Forest *forest;
  tg_dtype dtype;
  LIST(const Fork *) slots;
  const Fork **made;  // by node
  int features;
  bool negates;  // some fork does
} Layout;

static const Fork under_way, empty_leaf = {.threshold = NAN, .target = NO_TARGET};

static int joint_target(int a, int b) {
  return a == NO_TARGET ? b : b == NO_TARGET || a == b ? a : SEVERAL_TARGETS;
}

static const Fork *new_leaf(Layout *l, const TreeNode *node) {
  Fork *fork = COPY_ARRAY(l->arena, Fork, &empty_leaf, 1);
  fork->leaf = node;
  for (int i = 0; i < node->votes.count; i++)
    fork->target = joint_target(fork->target, node->votes.items[i].target);
  return fork;
}

static _Noreturn void refuse_depth(void) {
  raise_error(TG_ERROR_LIMIT, "a tree is more than %d levels deep", MOST_DEPTH);
}

static const Fork *new_fork(Layout *l, Fork fork, const Fork *failed, const Fork *passed) {
  fork.successors = l->slots.count;
  fork.depth = 1 + max_int(failed->depth, passed->depth);
  fork.target = joint_target(failed->target, passed->target);
  if (fork.depth > MOST_DEPTH) refuse_depth();
  if (l->slots.count > MOST_SLOTS) raise_error(TG_ERROR_LIMIT, "the trees have over %d nodes", MOST_SLOTS);
  PUSH(l->arena, &l->slots, failed);
  PUSH(l->arena, &l->slots, passed);
  l->negates |= fork.negates;
  return COPY_ARRAY(l->arena, Fork, &fork, 1);
}

// ---- Tests as forks ----

// x < bound is x <= this.
static double just_below(const Layout *l, double bound) {
  if (bound == -INFINITY) return NAN;
  return l->dtype == TG_F32 ? nextafterf((float)bound, -INFINITY) : nextafter(bound, -INFINITY);
}

typedef struct {
  int feature;
  const Fork *yes, *no;
  bool is_yes_for_nan;
} Question;

// Whether x, or -x, is at most a bound, which may be NaN.
static const Fork *ask_at_most(Layout *l, Question q, bool negates, double bound) {
  if (!q.is_yes_for_nan) return new_fork(l, (Fork){bound, q.feature, .negates = negates}, q.no, q.yes);
  return new_fork(l, (Fork){isnan(bound) ? INFINITY : just_below(l, -bound), q.feature, .negates = !negates},
                  q.yes, q.no);
}

// By binary search. NaN takes some path, and gets its answer at the end of it.
static const Fork *ask_member(Layout *l, Question q, const double *members, int count) {
  if (!count) return ask_at_most(l, q, false, NAN);
  if (count == 1) {
    q.yes = ask_at_most(l, q, true, -members[0]);
    return ask_at_most(l, q, false, members[0]);
  }
  int half = count / 2;
  const Fork *lower = ask_member(l, q, members, half),
             *upper = ask_member(l, q, members + half, count - half);
  return ask_at_most(l, (Question){q.feature, lower, upper, false}, false, members[half - 1]);
}

static const Fork *ask(Layout *l, const TreeNode *node, Question q) {
  double bound = l->dtype == TG_F32 ? (float)node->threshold : node->threshold;
  switch (node->test) {
    case TEST_AT_MOST: return ask_at_most(l, q, false, bound);
    case TEST_BELOW: return ask_at_most(l, q, false, just_below(l, bound));
    case TEST_AT_LEAST: return ask_at_most(l, q, true, -bound);
    case TEST_ABOVE: return ask_at_most(l, q, true, just_below(l, -bound));
    case TEST_EQUAL: return ask_member(l, q, &bound, 1);
    case TEST_UNEQUAL: return ask_member(l, (Question){q.feature, q.no, q.yes, false}, &bound, 1);
    case TEST_MEMBER: return ask_member(l, q, node->members, node->member_count);
    case TEST_NONE: break;
  }
  return new_leaf(l, node);
}

static const Fork *fork_of(Layout *l, int position, int depth) {
  const TreeNode *node = &l->forest->nodes[position];
  if (l->made[position] == &under_way) raise_error(TG_ERROR_FORMAT, "node %d lies on a cycle", position);
  if (l->made[position]) return l->made[position];
  if (depth > MOST_DEPTH) refuse_depth();
  l->made[position] = &under_way;
  Question q = {0};
  if (node->test != TEST_NONE) {
    if (node->feature < 0 || node->feature >= INT32_MAX / 2)
      raise_error(TG_ERROR_FORMAT, "%" PRId64 " is out of range in nodes_featureids", node->feature);
    l->features = max_int(l->features, (int)node->feature + 1);
    q = (Question){(int)node->feature, fork_of(l, node->passed, depth + 1),
                   .is_yes_for_nan = node->passes_nan};
    q.no = fork_of(l, node->failed, depth + 1);
  }
  return l->made[position] = ask(l, node, q);
}

// ---- Walkers: one for each tree and row ----

// The slots of the roots, [groups, trees]. Where each tree votes for one target alone, as in boosting, a
// group has a target's trees, and a leaf one weight. Otherwise there is one group, and a leaf has a weight a
// target.
typedef struct {
  int first, groups, trees, width;
  int *depths;  // the largest at each place in a group; they never rise
} Roots;

typedef struct {
  const Fork *fork;
  int number;
} Tree;

static int deepest_first(const void *left, const void *right) {
  const Tree *a = left, *b = right;
  return a->fork->depth != b->fork->depth ? b->fork->depth - a->fork->depth : a->number - b->number;
}

static Roots arrange(Arena *arena, const Tree *trees, int count, int targets) {
  int *sizes = NEW_ARRAY(arena, int, targets), largest = 1;
  bool is_grouped = true;
  for (int i = 0; i < count; i++) {
    is_grouped &= trees[i].fork->target != SEVERAL_TARGETS;
    largest = max_int(largest, ++sizes[max_int(trees[i].fork->target, 0)]);
  }
  if (is_grouped && (int64_t)largest * targets <= (int64_t)MOST_PADDING * count)
    return (Roots){.groups = targets, .trees = largest, .width = 1};
  return (Roots){.groups = 1, .trees = max_int(count, 1), .width = targets};
}

static Roots add_roots(Layout *l) {
  int count = l->forest->roots.count;
  Tree *trees = NEW_ARRAY(l->arena, Tree, count);
  for (int i = 0; i < count; i++) trees[i] = (Tree){fork_of(l, l->forest->roots.items[i], 0), i};
  qsort(trees, (size_t)count, sizeof *trees, deepest_first);
  Roots roots = arrange(l->arena, trees, count, l->forest->targets);
  roots.first = l->slots.count;
  roots.depths = NEW_ARRAY(l->arena, int, roots.trees);
  for (int i = 0; i < roots.groups * roots.trees; i++) PUSH(l->arena, &l->slots, &empty_leaf);
  int *filled = NEW_ARRAY(l->arena, int, roots.groups);
  for (const Tree *tree = trees; tree < trees + count; tree++) {
    int group = roots.groups > 1 ? max_int(tree->fork->target, 0) : 0, place = filled[group]++;
    l->slots.items[roots.first + group * roots.trees + place] = tree->fork;
    roots.depths[place] = max_int(roots.depths[place], tree->fork->depth);
  }
  return roots;
}

// A link is a fork's successors, and below them its column. Where a link and a threshold have 32 bits each,
// `links` has both, so that one gather fetches them.
typedef struct {
  Node *columns;  // [rows, columns]: the features, and then their negatives if a fork needs those
  Node *links, *thresholds;
  int column_bits;
} Tables;

static Node *columns_of(const Layout *l, Node *x) {
  Expr features = graph_integer(x->graph, l->features);
  require(graph_conditions(x->graph), expr_less_equal(features, node_size(x, 1)),
          "the trees read feature %d, and the input is %s", l->features - 1, node_type_text(x));
  x = nd_part(x, 1, graph_integer(x->graph, 0), features);
  return l->negates ? nd_concat((Node *[]){x, nd_unary(OP_NEG, x)}, 2, 1) : x;
}

static Tables tables_of(const Layout *l, Node *x) {
  Tables tables = {.columns = columns_of(l, x)};
  int count = l->slots.count, bytes = dtype_bytes(l->dtype);
  while (1 << tables.column_bits < l->features << l->negates) tables.column_bits++;
  bool is_packed = l->dtype == TG_F32 && (uint64_t)count << tables.column_bits <= UINT32_MAX;
  uint64_t *links = NEW_ARRAY(l->arena, uint64_t, count);
  char *thresholds = arena_allocate(l->arena, (size_t)count, (size_t)bytes);
  for (int i = 0; i < count; i++) {
    const Fork *fork = l->slots.items[i];
    char *threshold = thresholds + (size_t)i * (size_t)bytes;
    scalar_store(l->dtype, threshold, (Scalar){.f = fork->threshold});
    links[i] = (uint64_t)(fork->depth ? fork->successors : i) << tables.column_bits |
               (uint64_t)(fork->feature + fork->negates * l->features);
    if (is_packed) links[i] |= scalar_load(TG_U32, threshold).u << 32;
  }
  tables.links = ml_vector(x->graph, TG_U64, links, count);
  tables.thresholds = is_packed ? NULL : ml_vector(x->graph, l->dtype, thresholds, count);
  return tables;
}

static Node *shifted_down(Node *x, int bits) { return nd_binary(OP_SHIFT_RIGHT, x, nd_number(x, bits)); }

typedef struct {
  Node *link, *threshold;
} Place;

static Place place_at(const Tables *t, Node *slots) {
  Node *links = nd_take(t->links, slots, 0);
  if (t->thresholds) return (Place){links, nd_take(t->thresholds, slots, 0)};
  return (Place){op_cast(links, TG_U32), op_bitcast(op_cast(shifted_down(links, 32), TG_U32), TG_F32)};
}

// From slots, u32[rows or 1, groups, trees], to the next.
static Node *step_down(const Tables *t, Node *slots) {
  Place place = place_at(t, slots);
  Node *column = nd_binary(OP_AND, place.link, nd_number(place.link, (1 << t->column_bits) - 1));
  Node *passes = nd_less_equal(nd_take_along_axis(nd_insert_axis(t->columns, 1), column, 2), place.threshold);
  return nd_add(op_cast(shifted_down(place.link, t->column_bits), TG_U32), op_cast(passes, TG_U32));
}

static Node *repeat_steps(const Tables *t, Node *slots, int count) {
  Node *loop = op_loop(slots->graph, graph_integer(slots->graph, count), NULL);
  Node *state = op_loop_state(loop, slots), *next = step_down(t, state);
  op_loop_end(loop, &state, &next, 1, NULL, 0, &slots);
  return slots;
}

static Node *for_all_rows(Node *slots, const Node *x) {
  Shape shape = slots->shape;
  shape.sizes[0] = node_size(x, 0);
  return nd_broadcast_to(slots, &shape);
}

// The slots of the leaves, [rows, groups, trees]. The last trees of each group leave the walk once they have
// ended, a band at a time.
static Node *walk(const Layout *l, const Roots *roots, Node *x) {
  Graph *graph = x->graph;
  Tables tables = tables_of(l, x);
  Node *slots = nd_arange(graph, TG_U32, graph_integer(graph, roots->first),
                          graph_integer(graph, l->slots.count), graph_integer(graph, 1));
  slots = nd_with_rank(matrix_of(slots, roots->groups), 3);
  int band = (int)round_up(ceil_div(roots->trees, MOST_BANDS), NARROWEST_BAND), level = 0;
  int bands = (int)ceil_div(roots->trees, band), first = bands;
  Node *parts[MOST_BANDS];
  for (int start = (bands - 1) * band; start >= 0; start -= band) {
    int depth = roots->depths[start];
    if (start && roots->depths[start - band] == depth) continue;
    for (; level < depth && level < UNROLLED_LEVELS; level++) slots = step_down(&tables, slots);
    if (level < depth) slots = repeat_steps(&tables, slots, depth - level);
    level = depth;
    Expr cut = graph_integer(graph, start);
    parts[--first] = for_all_rows(nd_slice(slots, 2, cut, NULL, NULL), x);
    slots = nd_slice(slots, 2, NULL, cut, NULL);
  }
  return nd_concat(parts + first, bands - first, 2);
}

// ---- Votes ----

typedef struct {
  Op combine;
  tg_dtype dtype;
  double scale;  // of each weight; 0 to count the votes instead
} Counting;

// [slots, width]: each leaf's votes, combined.
static Node *leaf_table(const Layout *l, Graph *graph, int width, Counting c) {
  int64_t cells = (int64_t)l->slots.count * width;
  int bytes = dtype_bytes(c.dtype);
  graph_check_room(graph, (size_t)cells * (size_t)bytes);
  char *table = arena_allocate(l->arena, (size_t)cells, (size_t)bytes);
  Scalar *row = NEW_ARRAY(l->arena, Scalar, width), nothing = scalar_identity(c.combine, c.dtype);
  for (int slot = 0; slot < l->slots.count; slot++) {
    const TreeNode *leaf = l->slots.items[slot]->leaf;
    for (int i = 0; i < width; i++) row[i] = nothing;
    for (int i = 0; leaf && i < leaf->votes.count; i++) {
      Vote vote = leaf->votes.items[i];
      Scalar *cell = &row[vote.target % width];
      Scalar weight = scalar_cast((Scalar){.f = c.scale != 0 ? c.scale * vote.weight : 1}, TG_F64, c.dtype);
      *cell = scalar_apply(c.combine, c.dtype, c.dtype, (Scalar[]){*cell, weight});
    }
    scalars_store(c.dtype, table + (int64_t)slot * width * bytes, bytes, row, width);
  }
  return matrix_of(ml_vector(graph, c.dtype, table, cells), l->slots.count);
}

static Node *combined(const Layout *l, const Roots *roots, Node *leaves, Counting c) {
  Node *votes = nd_take(leaf_table(l, leaves->graph, roots->width, c), leaves, 0);
  return nd_flatten(nd_reduce(c.combine, votes, one_axis(2, 4), false), 1, 2);
}

// A power of two by which every weight becomes a whole number, and every sum fits an i64; or 0.
static double whole_scale(const Forest *forest) {
  double most = 0;
  for (int i = 0; i < forest->node_count; i++) {
    double sum = 0;
    FOR_EACH (vote, &forest->nodes[i].votes) sum += fabs(vote->weight);
    most = fmax(most, sum);
  }
  double scale = exp2(floor(62 - log2(most * forest->roots.count)));
  if (!isnormal((float)scale) || !isnormal((float)(1 / scale))) return 0;
  for (int i = 0; i < forest->node_count; i++) {
    FOR_EACH (vote, &forest->nodes[i].votes) {
      if (scale * vote->weight != trunc(scale * vote->weight)) return 0;
    }
  }
  return scale;
}

// Sums of integers do not depend on their order, and need no f64 of a device.
static Node *totals_of(const Layout *l, const Roots *roots, Node *leaves, Op combine) {
  double scale = l->forest->keeps_ties && combine == OP_ADD ? whole_scale(l->forest) : 0;
  if (scale == 0) return combined(l, roots, leaves, (Counting){combine, l->dtype, 1});
  return nd_times(op_cast(combined(l, roots, leaves, (Counting){OP_ADD, TG_I64, scale}), l->dtype),
                  1 / scale);
}

// Whether every target has a vote, whichever leaves are reached.
static bool always_votes(const Layout *l, const Roots *roots) {
  int *voters = NEW_ARRAY(l->arena, int, roots->width);
  for (int slot = 0; slot < l->slots.count; slot++) {
    const Fork *fork = l->slots.items[slot];
    int covered = 0;
    for (int i = 0; fork->leaf && i < fork->leaf->votes.count; i++) {
      int *voter = &voters[fork->leaf->votes.items[i].target % roots->width];
      covered += *voter != slot + 1;
      *voter = slot + 1;
    }
    if (!fork->depth && covered < roots->width) return false;
  }
  return true;
}

Poll forest_poll(Arena *arena, const Forest *forest, Node *x, Op combine) {
  Layout l = {arena, forest, x->dtype, .made = NEW_ARRAY(arena, const Fork *, forest->node_count)};
  Roots roots = add_roots(&l);
  Node *leaves = walk(&l, &roots, x), *totals = totals_of(&l, &roots, leaves, combine);
  if (always_votes(&l, &roots)) return (Poll){totals, nd_full(x->graph, TG_BOOL, &totals->shape, 1)};
  Node *has_votes = op_cast(combined(&l, &roots, leaves, (Counting){OP_ADD, TG_I32, 0}), TG_BOOL);
  return (Poll){combine == OP_ADD ? totals : nd_where(has_votes, totals, nd_number(totals, 0)), has_votes};
}
