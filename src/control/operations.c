// The public operations that begin and end loops, branches and maps.
#include "base/integer.h"
#include "composite/composite.h"
#include "context/expr.h"
#include "context/operation.h"
#include "control/batch.h"
#include "control/flow.h"
#include "tgjit/control.h"

// ---- Beginnings ----

static Node *as_condition(Node *x) {
  Graph *graph = x->graph;
  require(graph_conditions(graph), expr_equal(shape_count(&x->shape), graph_integer(graph, 1)),
          "a condition must have one element, and is %s", node_type_text(x));
  return op_cast(op_reshape(x, &(Shape){.pool = graph->pool}), TG_BOOL);
}

OPERATION(loop_state, "Stands for a state in each iteration of a scan or a while_loop.", {"initial"},
          .yields_name = true) {
  return op_placeholder(PLACEHOLDER_STATE, use->operands[0]);
}

OPERATION(each_row, "Stands for each row of x in a scan or a vmap.", {"x"}, .yields_name = true) {
  return op_placeholder(PLACEHOLDER_ROW, use->operands[0]);
}

OPERATION(branch_on, "Begins the branches of a cond, which are what is built after it.", {"condition"},
          .yields_name = true) {
  return op_placeholder(PLACEHOLDER_BRANCH, as_condition(use->operands[0]));
}

tg_tensor *tg_loop_state(tg_tensor *initial) {
  return apply_op(&loop_state_row, TG_LIST(initial), NO_ATTRIBUTES);
}

tg_tensor *tg_each_row(tg_tensor *x) { return apply_op(&each_row_row, TG_LIST(x), NO_ATTRIBUTES); }

tg_tensor *tg_branch_on(tg_tensor *condition) {
  return apply_op(&branch_on_row, TG_LIST(condition), NO_ATTRIBUTES);
}

// ---- From operands to a body ----

static const char *const BEGINNINGS[] = {
    [PLACEHOLDER_STATE] = "loop_state", [PLACEHOLDER_ROW] = "each_row", [PLACEHOLDER_BRANCH] = "branch_on"};

static Node *placeholder_at(const Application *use, int operand, PlaceholderKind kind) {
  Node *node = node_unmarked(node_unrounded(use->operands[operand]));
  if (!layer_is_placeholder(use->tensors[operand]->layer) || node->attributes.number != (int)kind)
    raise_error(TG_ERROR_ARGUMENT, "operand %d must come from %s", operand, BEGINNINGS[kind]);
  return node;
}

// The first `count` operands, of which the first `states` are states. `rest` is the kind of the others.
static Body begin_body(Application *use, int states, int count, PlaceholderKind rest) {
  Body body = {.arena = &use->context->arena};
  for (int i = 0; i < count; i++)
    PUSH(body.arena, &body.placeholders, placeholder_at(use, i, i < states ? PLACEHOLDER_STATE : rest));
  use->graph->layer->origin.placeholder_count = count;
  return body;
}

// It would be made once, whether the body runs or not.
static void refuse_assignments(const Layer *layer) {
  char description[DESCRIPTION_BYTES];
  FOR_EACH (assignment, &layer->assignments) {
    if (assignment->advances_generator) continue;
    layer_describe(layer, description, sizeof description);
    raise_error(TG_ERROR_UNSUPPORTED,
                "%s assigns a variable inside a loop, a branch or a map: assign the result instead",
                description);
  }
}

// The body's results are those of `count` operands from `first` on.
static void find_body(const Application *use, Body *body, int first, int count) {
  int first_id = layer_body_start(use->graph->layer);
  Layer **roots = NEW_ARRAY(body->arena, Layer *, count);
  for (int i = 0; i < count; i++) {
    roots[i] = use->tensors[first + i]->layer;
    if (roots[i]->id < first_id) PUSH(body->arena, &body->given, use->tensors[first + i]->node);
  }
  LayerList layers = graph_layers_since(body->arena, roots, count, first_id);
  FOR_EACH (layer, &layers) {
    refuse_assignments(*layer);
    FOR_EACH (input, &(*layer)->inputs) {
      if (input->layer && input->layer->id < first_id)
        PUSH(body->arena, &body->given, input->layer->results.items[input->result].node);
    }
  }
  body->layers = graph_checked_layers(body->arena, roots, count, first_id);
  body_find(body);
}

static bool is_scalar_for(const Application *use, int operand, tg_dtype dtype) {
  tg_dtype own = use->operands[operand]->dtype;
  return use->tensors[operand]->is_weak && dtype != TG_BOOL &&
         (dtype_is_float(dtype) || !dtype_is_float(own));
}

// As it would be on its own.
static Node *settled_at(const Application *use, int operand) {
  return is_scalar_for(use, operand, TG_F32) && dtype_is_float(use->operands[operand]->dtype)
             ? op_cast(use->operands[operand], TG_F32)
             : use->operands[operand];
}

static Node *next_state_at(const Application *use, int operand, int state) {
  Node *next = use->operands[operand];
  tg_dtype dtype = use->operands[state]->dtype;
  if (next->dtype != dtype && !is_scalar_for(use, operand, dtype))
    raise_error(TG_ERROR_DTYPE, "a state must keep its dtype, and goes from %s to %s",
                node_type_text(use->operands[state]), node_type_text(next));
  return op_cast(next, dtype);
}

// Halves have been widened on the way.
static Node *give_results(Application *use, NodeList results, const NodeList *like) {
  for (int i = 0; i < results.count; i++) {
    results.items[i] = op_cast(results.items[i], like->items[i]->dtype);
    if (i) add_result(use, results.items[i]);
  }
  return results.items[0];
}

// ---- Ends ----

static int count_at(const Application *use, int attribute, int least, int most) {
  int64_t count = integer_at(use, attribute);
  if (count < least || count > most)
    raise_error(TG_ERROR_ARGUMENT, "'%s' does not fit the %d operands", use->op->attributes[attribute].name,
                use->operand_count);
  return (int)count;
}

OPERATION(scan, "Ends a loop over rows: each state's last value, and then the other results, stacked.",
          {"tensors"}, {INTEGER("states", 1), INTEGER("rows", 1), FLAG("reverse", false)},
          .is_variadic = true, .scalars = SCALARS_APART, .yields_name = true) {
  int states = count_at(use, 0, 0, use->operand_count / 2);
  int first = states + count_at(use, 1, 1, use->operand_count - states - max_int(states, 1));
  Body body = begin_body(use, states, first, PLACEHOLDER_ROW);
  for (int i = first; i < use->operand_count; i++)
    PUSH(body.arena, &body.results,
         i - first < states ? next_state_at(use, i, i - first) : settled_at(use, i));
  find_body(use, &body, first, body.results.count);
  return give_results(use, nd_scan_body(&body, integer_at(use, 2)), &body.results);
}

OPERATION(while_loop,
          "Ends a loop, given its states, its condition and their next values: their last values.",
          {"tensors"}, .is_variadic = true, .scalars = SCALARS_APART, .yields_name = true) {
  int states = use->operand_count / 2;
  if (!states || use->operand_count % 2 == 0)
    raise_error(TG_ERROR_ARGUMENT, "expected states, a condition, and a next value for each state");
  Body condition = begin_body(use, states, states, PLACEHOLDER_STATE), body = condition;
  PUSH(body.arena, &condition.results, as_condition(use->operands[states]));
  for (int i = 0; i < states; i++) PUSH(body.arena, &body.results, next_state_at(use, states + 1 + i, i));
  find_body(use, &condition, states, 1);
  find_body(use, &body, states + 1, states);
  return give_results(use, nd_while(&condition, &body), &body.results);
}

static tg_dtype dtype_of_both(const Application *use, int a, int b) {
  if (is_scalar_for(use, a, settled_at(use, b)->dtype)) return settled_at(use, b)->dtype;
  if (is_scalar_for(use, b, settled_at(use, a)->dtype)) return settled_at(use, a)->dtype;
  return promote_dtypes(settled_at(use, a)->dtype, settled_at(use, b)->dtype);
}

OPERATION(cond,
          "Ends two branches, given their branch_on and the results of each: those of the one that runs.",
          {"tensors"}, .is_variadic = true, .scalars = SCALARS_APART, .yields_name = true) {
  int count = use->operand_count / 2;
  if (!count || use->operand_count % 2 == 0)
    raise_error(TG_ERROR_ARGUMENT, "expected a branch_on, and equally many results of each branch");
  Body then = begin_body(use, 0, 1, PLACEHOLDER_BRANCH), otherwise = then;
  for (int i = 1; i <= count; i++) {
    tg_dtype dtype = dtype_of_both(use, i, count + i);
    PUSH(then.arena, &then.results, op_cast(use->operands[i], dtype));
    PUSH(then.arena, &otherwise.results, op_cast(use->operands[count + i], dtype));
  }
  find_body(use, &then, 1, count);
  find_body(use, &otherwise, 1 + count, count);
  return give_results(use, nd_branch(&then, &otherwise), &then.results);
}

OPERATION(vmap, "Ends a map, given its rows and their results: those of all rows, computed at once.",
          {"tensors"}, {INTEGER("rows", 1)}, .is_variadic = true, .scalars = SCALARS_APART,
          .yields_name = true) {
  int rows = count_at(use, 0, 1, use->operand_count - 1);
  Body body = begin_body(use, 0, rows, PLACEHOLDER_ROW);
  for (int i = rows; i < use->operand_count; i++) PUSH(body.arena, &body.results, settled_at(use, i));
  find_body(use, &body, rows, body.results.count);
  return give_results(use, nd_map(&body), &body.results);
}

// ---- Typed functions ----

typedef struct {
  tg_tensor *const *items;
  int count;
} Tensors;

static bool join(tg_context *context, const Tensors *lists, int count, Tensors *all, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  LIST(tg_tensor *) joined = {0};
  for (const Tensors *list = lists; list < lists + count; list++) {
    check_list(list->items, list->count, "operands");
    for (int i = 0; i < list->count; i++) PUSH(&context->arena, &joined, list->items[i]);
  }
  *all = (Tensors){joined.items, joined.count};
  trap_leave(&trap);
  return true;
}

// `leader` is a list that may not be empty, and has the context.
static tg_tensor *apply_to_lists(const tg_op *op, Tensors leader, const Tensors *lists, int count,
                                 const Attribute *given, int given_count) {
  tg_tensor *first = leader.items && leader.count > 0 ? leader.items[0] : NULL;
  if (!first || first->error) return tensor_pass_on(first);
  tg_error error;
  Tensors all;
  return join(first->context, lists, count, &all, &error)
             ? apply_op(op, all.items, all.count, given, given_count)
             : tensor_poisoned(first->context, &error);
}

tg_tensor *tg_scan(tg_tensor *const *states, tg_tensor *const *nexts, int state_count, tg_tensor *const *rows,
                   int row_count, tg_tensor *const *outputs, int output_count, bool reverse) {
  Tensors lists[] = {{states, state_count}, {rows, row_count}, {nexts, state_count}, {outputs, output_count}};
  return apply_to_lists(&scan_row, lists[1], lists, COUNT_OF(lists),
                        GIVEN(given_integer(state_count), given_integer(row_count), given_integer(reverse)));
}

tg_tensor *tg_while_loop(tg_tensor *condition, tg_tensor *const *states, tg_tensor *const *nexts, int count) {
  Tensors lists[] = {{states, count}, {&condition, 1}, {nexts, count}};
  return apply_to_lists(&while_loop_row, lists[1], lists, COUNT_OF(lists), NO_ATTRIBUTES);
}

tg_tensor *tg_cond(tg_tensor *branch, tg_tensor *const *then, tg_tensor *const *otherwise, int count) {
  Tensors lists[] = {{&branch, 1}, {then, count}, {otherwise, count}};
  return apply_to_lists(&cond_row, lists[0], lists, COUNT_OF(lists), NO_ATTRIBUTES);
}

tg_tensor *tg_vmap(tg_tensor *const *rows, int row_count, tg_tensor *const *outputs, int output_count) {
  Tensors lists[] = {{rows, row_count}, {outputs, output_count}};
  return apply_to_lists(&vmap_row, lists[0], lists, COUNT_OF(lists), GIVEN(given_integer(row_count)));
}
