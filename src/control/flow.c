#include "control/flow.h"

#include "composite/composite.h"
#include "control/loop.h"

static bool is_row(const Node *placeholder) { return placeholder->attributes.number == PLACEHOLDER_ROW; }

// `x` in the very sizes of `model`. `what` begins the message, as in "the branches give".
static Node *shaped_like(Node *x, const Node *model, const char *what) {
  Graph *graph = x->graph;
  Expr agrees = graph_integer(graph, x->shape.rank == model->shape.rank);
  for (int axis = 0; axis < x->shape.rank && !expr_is(agrees, 0); axis++) {
    Expr equal = expr_equal(node_size(x, axis), node_size(model, axis));
    assume(graph_conditions(graph), equal);
    agrees = expr_and(agrees, equal);
  }
  if (!expr_is(agrees, 1))
    require(graph_conditions(graph), agrees, "%s %s and %s", what, node_type_text(model), node_type_text(x));
  for (int axis = 0; axis < x->shape.rank; axis++)
    x = nd_part(x, axis, graph_integer(graph, 0), node_size(model, axis));
  return x;
}

// ---- Loops ----

Expr common_row_count(const Body *body) {
  const Node *first = NULL;
  FOR_EACH (placeholder, &body->placeholders) {
    if (!is_row(*placeholder)) continue;
    const Node *rows = (*placeholder)->operands[0];
    if (!first) first = rows;
    Expr equal = expr_equal(node_size(first, 0), node_size(rows, 0));
    require(graph_conditions(rows->graph), equal, "%s and %s must have equally many rows",
            node_type_text(first), node_type_text(rows));
    assume(graph_conditions(rows->graph), equal);
  }
  if (!first) raise_error(TG_ERROR_ARGUMENT, "there are no rows to go through");
  return node_size(first, 0);
}

Node *rows_of(const Node *placeholder, Expr count) {
  return nd_part(placeholder->operands[0], 0, graph_integer(placeholder->graph, 0), count);
}

static NodeList initial_states(const Body *body) {
  NodeList initials = {0};
  FOR_EACH (placeholder, &body->placeholders) {
    if (!is_row(*placeholder)) PUSH(body->arena, &initials, (*placeholder)->operands[0]);
  }
  return initials;
}

static NodeList next_states(const OpenLoop *open, const NodeList *results) {
  NodeList nexts = {0};
  for (int i = 0; i < open->states.count; i++)
    PUSH(open->arena, &nexts,
         shaped_like(op_widened(results->items[i]), open->states.items[i],
                     "a state must keep its shape, and its values are"));
  return nexts;
}

// A row of nothing would fold to a constant, and what depends on it would then run outside the loop.
static NodeList without_iterations(const Body *body) {
  NodeList results = initial_states(body);
  for (int i = results.count; i < body->results.count; i++) {
    const Node *row = body->results.items[i];
    Shape shape = stacked_rows(graph_integer(row->graph, 0), &row->shape);
    PUSH(body->arena, &results, nd_full(row->graph, row->dtype, &shape, 0));
  }
  return results;
}

NodeList nd_scan_body(const Body *body, bool reverse) {
  Expr count = common_row_count(body);
  if (expr_is(count, 0)) return without_iterations(body);
  NodeList initials = initial_states(body), values = {0};
  Graph *graph = body->placeholders.items[0]->graph;
  OpenLoop open = open_counted(body->arena, graph, count, &initials, has_stages(&body->nodes), body->outer);
  Expr row = reverse ? expr_sub(expr_plus(count, -1), open.counter) : open.counter;
  Node *const *state = open.states.items;
  FOR_EACH (placeholder, &body->placeholders)
    PUSH(body->arena, &values, is_row(*placeholder) ? row_at((*placeholder)->operands[0], row) : *state++);
  NodeList made = body_copy(body, &values, open.loop, row), nexts = next_states(&open, &made);
  NodeList kept = {made.items + nexts.count, .count = made.count - nexts.count};
  NodeList results = close_loop(&open, &nexts, &kept);
  for (int i = nexts.count; reverse && i < results.count; i++)
    results.items[i] = nd_flip(results.items[i], 1);
  return results;
}

static Node *test(const Body *condition, const NodeList *states, Node *host, Expr iteration) {
  return body_copy(condition, states, host, iteration).items[0];
}

NodeList nd_while(const Body *condition, const Body *body) {
  NodeList initials = initial_states(body);
  Node *runs = test(condition, &initials, NULL, graph_integer(body->placeholders.items[0]->graph, 0));
  OpenLoop open = open_conditional(body->arena, runs, &initials);
  NodeList made = body_copy(body, &open.states, open.loop, open.counter), nexts = next_states(&open, &made);
  open.goes_on = test(condition, &nexts, open.loop, expr_plus(open.counter, 1));
  return close_loop(&open, &nexts, NULL);
}

// ---- Branches ----

static Node *condition_of(const Body *branch) { return branch->placeholders.items[0]->operands[0]; }

static NodeList take_branch(const Body *branch, Node *host) {
  return body_copy(branch, &(NodeList){(Node *[]){condition_of(branch)}, .count = 1}, host, NULL);
}

// It cannot fail, and costs no more than the copies that a loop would make of its results.
static bool is_cheap(const Body *branch) {
  FOR_EACH (item, &branch->nodes) {
    const Node *node = *item;
    bool is_free = node_is_marker(node) || node->op == OP_RULE || node->op == OP_FORMULA ||
                   node->op == OP_RESHAPE || node->op == OP_EXPAND;
    if (!is_free && node_class(node) != CLASS_ELEMENTWISE) return false;
  }
  return true;
}

static Node *like_first_branch(Node *x, const Node *first) {
  return shaped_like(x, first, "the branches must give equal shapes, and give");
}

static NodeList choose_elements(const Body *then, const Body *otherwise) {
  NodeList results = take_branch(then, NULL), others = take_branch(otherwise, NULL);
  for (int i = 0; i < results.count; i++)
    results.items[i] =
        nd_where(condition_of(then), results.items[i], like_first_branch(others.items[i], results.items[i]));
  return results;
}

// A WHILE that runs at most once, and then replaces `earlier`.
static NodeList replace_if(Node *condition, const Body *branch, const NodeList *earlier) {
  OpenLoop open = open_conditional(branch->arena, condition, earlier);
  NodeList results = take_branch(branch, open.loop);
  for (int i = 0; i < earlier->count; i++)
    results.items[i] = like_first_branch(results.items[i], earlier->items[i]);
  return close_loop(&open, &results, NULL);
}

// Zeros in the shapes of the results, which must so be known outside the branch.
static NodeList blanks_for(const Body *branch) {
  NodeList blanks = {0};
  Map inside = {0};
  FOR_EACH (node, &branch->nodes) map_add(branch->arena, &inside, *node);
  FOR_EACH (result, &branch->results) {
    ExprList symbols = {0};
    for (int axis = 0; axis < (*result)->shape.rank; axis++)
      expr_collect_symbols(branch->arena, node_size(*result, axis), &symbols);
    FOR_EACH (symbol, &symbols) {
      if ((*symbol)->symbol->source && map_get(&inside, (*symbol)->symbol->source))
        raise_error(TG_ERROR_SHAPE, "the shape of a branch's result, %s, depends on values in the branch",
                    node_type_text(*result));
    }
    PUSH(branch->arena, &blanks, nd_full((*result)->graph, (*result)->dtype, &(*result)->shape, 0));
  }
  return blanks;
}

NodeList nd_branch(const Body *then, const Body *otherwise) {
  Node *condition = condition_of(then);
  Scalar known;
  if (node_uniform_value(condition, &known)) return take_branch(known.u ? then : otherwise, NULL);
  // A condition on sizes may be what makes a branch's shapes valid.
  if (!node_formula(condition) && is_cheap(then) && is_cheap(otherwise))
    return choose_elements(then, otherwise);
  NodeList blanks = blanks_for(then), first = replace_if(condition, then, &blanks);
  return replace_if(op_unary(OP_NOT, condition), otherwise, &first);
}
