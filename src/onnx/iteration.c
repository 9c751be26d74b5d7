// A counted LOOP is tried first. Failing that a WHILE is built, on the guess that no state changes its sizes.
// Where the body shows otherwise it is built again with those sizes as symbols, until the guess holds.
#include "onnx/iteration.h"

// Each guess builds the loops inside again, so deeper ones make none.
enum { DEEPEST_GUESS = 4 };

static bool run_trapped(bool (*build)(void *data), void *data, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  bool succeeded = build(data);
  trap_leave(&trap);
  return succeeded;
}

bool attempt(Operation *op, bool (*build)(void *data), void *data, tg_error *error) {
  Graph *graph = op->graph;
  Layer *layer = graph->layer, before = *layer;
  Node *open_while = graph->open_while;
  error->code = TG_OK;
  if (run_trapped(build, data, error)) return true;
  graph->layer = layer;
  graph->open_while = open_while;
  layer->inputs.count = before.inputs.count;
  layer->conditions.guards.count = before.conditions.guards.count;
  layer->conditions.ceilings.count = before.conditions.ceilings.count;
  layer->conditions.assumptions.count = before.conditions.assumptions.count;
  if (error->code == TG_ERROR_MEMORY || error->code == TG_ERROR_VARIANT) raise_again(error);
  return false;
}

void fail_where_reached(const Operation *op, Expr is_reached, const tg_error *error) {
  bool is_of_sizes =
      error->code == TG_ERROR_SHAPE || error->code == TG_ERROR_INDEX || error->code == TG_ERROR_ARGUMENT;
  if (!is_of_sizes || expr_is(is_reached, 1)) raise_again(error);
  require(graph_conditions(op->graph), expr_not(is_reached), "%s", error->message);
}

Node *as_condition(Node *x) {
  if (x->dtype != TG_BOOL)
    raise_error(TG_ERROR_DTYPE, "the condition must be a bool, not %s", node_type_text(x));
  return op_reshape(x, &(Shape){.pool = x->graph->pool});
}

Node *tensor_of(Content content, const char *role) {
  if (!content.tensor) raise_error(TG_ERROR_DTYPE, "%s must be a tensor", role);
  if (content.narrow)
    raise_error(TG_ERROR_UNSUPPORTED, "element type %s is not supported for %s", content.narrow->name, role);
  return content.tensor;
}

// What the guesses so far say of one axis of a state.
typedef struct {
  int state, number;
  int group;  // axes of one group have one size in any iteration; 0 for one that never changes
  Expr initial, next;
} Axis;

typedef struct {
  const Iteration *iteration;
  Arena *arena;
  Graph *graph;
  LIST(Axis) axes;  // of all states, in order
  int group_count;
  NodeList results;
} Looper;

static bool is_always(const Node *condition) {
  Scalar value;
  return !condition || (node_uniform_value(condition, &value) && value.u);
}

static Round build_round(const Looper *l, Expr counter, Node *const *states) {
  Round round = l->iteration->build(l->iteration->data, counter, states);
  for (int i = 0; i < round.nexts.count; i++) {
    const Node *next = round.nexts.items[i];
    if (next->dtype != states[i]->dtype || next->shape.rank != states[i]->shape.rank)
      raise_error(TG_ERROR_UNSUPPORTED,
                  "a carried value must keep its dtype and rank, and goes from %s to %s",
                  node_type_text(states[i]), node_type_text(next));
  }
  return round;
}

// ---- Counted loops ----

// A LOOP checks its guards once, and moves out what does not change, even if it is to run no iteration.
// It would move out random numbers too, whose layers count the calls in a variable.
static bool is_safe_without_iterations(const Looper *l, const Node *loop) {
  Layer *own = l->graph->layer;
  LayerList layers = graph_live_layers(l->arena, &own, 1);
  FOR_EACH (layer, &layers) {
    if ((*layer)->id > own->id && ((*layer)->conditions.guards.count || (*layer)->assignments.count))
      return false;
  }
  NodeList nodes = graph_nodes_since(l->arena, l->results.items, l->results.count, loop->id);
  FOR_EACH (node, &nodes) {
    bool checks_indices = ((*node)->op == OP_GATHER || (*node)->op == OP_SCATTER) && (*node)->attributes.axes;
    if (checks_indices && (*node)->loop == loop->loop) return false;
  }
  return true;
}

static bool build_counted(void *subject) {
  Looper *l = subject;
  const NodeList *initials = &l->iteration->initials;
  Expr count = op_measure(l->iteration->count);
  Node *loop = op_loop(l->graph, count, NULL), **states = NEW_ARRAY(l->arena, Node *, initials->count);
  for (int i = 0; i < initials->count; i++) states[i] = op_loop_state(loop, initials->items[i]);
  Round round = build_round(l, loop->attributes.symbol, states);
  for (int i = 0; i < initials->count; i++)
    if (!shape_equal(&round.nexts.items[i]->shape, &states[i]->shape)) return false;
  if (!is_always(round.goes_on)) return false;
  l->results.count = l->results.capacity = initials->count + round.kept.count;
  l->results.items = NEW_ARRAY(l->arena, Node *, l->results.count);
  op_loop_end(loop, states, round.nexts.items, initials->count, round.kept.items, round.kept.count,
              l->results.items);
  return is_safe_without_iterations(l, loop);
}

// ---- Guessing which sizes change ----

// Splits the groups by the sizes that the body gave. False when the guess has held.
static bool refine_groups(Looper *l, const NodeList *nexts) {
  FOR_EACH (axis, &l->axes) axis->next = node_size(nexts->items[axis->state], axis->number);
  Axis *old = COPY_ARRAY(l->arena, Axis, l->axes.items, l->axes.count);
  int count = 0;
  for (int i = 0; i < l->axes.count; i++) {
    if (!old[i].group && old[i].next == old[i].initial) continue;
    int twin = 0;
    while (old[twin].group != old[i].group || old[twin].initial != old[i].initial ||
           old[twin].next != old[i].next)
      twin++;
    l->axes.items[i].group = twin == i ? ++count : l->axes.items[twin].group;
  }
  bool has_split = count > l->group_count;
  l->group_count = count;
  // Unless a group has split, the numbers are as before: both follow the order of the axes.
  return has_split;
}

static void assume_all_change(Looper *l) {
  l->group_count = 0;
  FOR_EACH (axis, &l->axes) axis->group = ++l->group_count;
}

// ---- Loops with a condition ----
// The states of the WHILE are the condition, the counter, the size of each group, and the loop's own.

enum { CONDITION, COUNTER, FIRST_GROUP };

static Node *size_value(const Looper *l, Expr size) { return nd_size_value(l->graph, TG_I64, size); }

static Expr carried_size(Node *source, int number) {
  return op_measure_size(op_carried(source, number, &(Shape){.pool = source->graph->pool}));
}

static Node *condition_at(const Looper *l, Node *condition, Expr counter) {
  Node *count = l->iteration->count;
  if (!condition) condition = nd_scalar(l->graph, TG_BOOL, 1);
  return count ? op_binary(OP_AND, condition, nd_less(size_value(l, counter), count)) : condition;
}

static NodeList while_values(const Looper *l, Node *condition, Expr counter, const NodeList *states,
                             bool is_next) {
  NodeList values = {0};
  PUSH(l->arena, &values, condition_at(l, condition, counter));
  PUSH(l->arena, &values, size_value(l, counter));
  FOR_EACH (axis, &l->axes) {
    if (axis->group == values.count - FIRST_GROUP + 1)
      PUSH(l->arena, &values, size_value(l, is_next ? axis->next : axis->initial));
  }
  FOR_EACH (state, states) PUSH(l->arena, &values, *state);
  return values;
}

static NodeList carried_states(const Looper *l, Node *source) {
  Expr *sizes = NEW_ARRAY(l->arena, Expr, l->group_count);
  for (int i = 0; i < l->group_count; i++) sizes[i] = carried_size(source, FIRST_GROUP + i);
  int count = l->iteration->initials.count;
  Shape *shapes = NEW_ARRAY(l->arena, Shape, count);
  for (int i = 0; i < count; i++) shapes[i] = l->iteration->initials.items[i]->shape;
  FOR_EACH (axis, &l->axes) {
    if (axis->group) shapes[axis->state].sizes[axis->number] = sizes[axis->group - 1];
  }
  NodeList states = {NEW_ARRAY(l->arena, Node *, count), count, count};
  for (int i = 0; i < count; i++)
    states.items[i] = op_carried(source, FIRST_GROUP + l->group_count + i, &shapes[i]);
  return states;
}

// A kept value's size that only the body knows is kept too, and must turn out the same in all iterations.
static Expr agreed_size(const Looper *l, Node *end, int number, Expr count) {
  Node *sizes = op_carried(end, number, &(Shape){l->graph->pool, 1, {count}});
  Expr largest = op_measure_size(nd_maximum(nd_reduce(OP_MAX, sizes, 1, false), nd_number(sizes, 0)));
  require(graph_conditions(l->graph),
          expr_less_equal(largest, op_measure_size(nd_reduce(OP_MIN, sizes, 1, false))),
          "a scan output must have one shape in all iterations");
  return largest;
}

static void end_while(Looper *l, Node *loop, const Round *round) {
  NodeList values = while_values(l, round->goes_on, expr_plus(while_counter(loop), 1), &round->nexts, true);
  int first_kept = values.count;
  Map inner_sizes = {0};  // to their numbers among the values
  FOR_EACH (row, &round->kept) PUSH(l->arena, &values, *row);
  FOR_EACH (row, &round->kept) {
    for (int axis = 0; axis < (*row)->shape.rank; axis++) {
      if (!changes_in_open_while(l->arena, l->graph, node_size(*row, axis))) continue;
      map_put(l->arena, &inner_sizes, node_size(*row, axis), COPY_ARRAY(l->arena, int, &values.count, 1));
      PUSH(l->arena, &values, size_value(l, node_size(*row, axis)));
    }
  }
  Node *end = op_while_end(loop, values.items, values.count), *most = l->iteration->count;
  l->results = carried_states(l, end);
  if (!round->kept.count) return;
  Expr zero = graph_integer(l->graph, 0);
  bool runs_to_the_end = most && is_always(l->iteration->condition) && is_always(round->goes_on);
  Expr count = runs_to_the_end ? expr_max(op_measure(most), zero) : carried_size(end, COUNTER);
  for (int i = 0; i < round->kept.count; i++) {
    Shape shape = {l->graph->pool, 1, {count}};
    for (int axis = 0; axis < round->kept.items[i]->shape.rank; axis++) {
      Expr size = node_size(round->kept.items[i], axis);
      const int *number = map_get(&inner_sizes, size);
      shape_append(&shape, number ? agreed_size(l, end, *number, count) : expr_max(size, zero));
    }
    PUSH(l->arena, &l->results, op_carried(end, first_kept + i, &shape));
  }
}

static bool build_while(void *subject) {
  Looper *l = subject;
  NodeList initials =
      while_values(l, l->iteration->condition, graph_integer(l->graph, 0), &l->iteration->initials, false);
  Node *loop = op_while(initials.items, initials.count);
  Round round = build_round(l, while_counter(loop), carried_states(l, loop).items);
  if (refine_groups(l, &round.nexts)) return false;
  end_while(l, loop, &round);
  return true;
}

NodeList iterate(const Iteration *iteration) {
  Operation *op = iteration->op;
  Looper l = {iteration, op->arena, op->graph, .group_count = 0};
  FOR_EACH (initial, &iteration->initials) {
    for (int axis = 0; axis < (*initial)->shape.rank; axis++)
      PUSH(op->arena, &l.axes,
           (Axis){(int)(initial - iteration->initials.items), axis, .initial = node_size(*initial, axis)});
  }
  tg_error error;
  bool guesses = op->graph->layer->origin.depth < DEEPEST_GUESS;
  if (guesses && iteration->count && is_always(iteration->condition) &&
      attempt(op, build_counted, &l, &error))
    return l.results;
  if (!guesses) assume_all_change(&l);
  while (!attempt(op, build_while, &l, &error)) {
    // A body may be invalid at its first sizes, where a branch keeps it from running.
    if (error.code && (error.code != TG_ERROR_SHAPE || l.group_count == l.axes.count)) raise_again(&error);
    if (error.code) assume_all_change(&l);
  }
  return l.results;
}
