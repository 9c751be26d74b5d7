// Finds the paths from the xs to the ys, and walks them backwards, handing each node to its rule.
#include "gradient/backward.h"

#include <limits.h>

#include "base/integer.h"
#include "control/batch.h"

static Node *same_gradient(Node *y, Node *g, int operand) {
  (void)y, (void)operand;
  return g;
}

static OperandRule *const operand_rules[OP_COUNT] = {
    [OP_MARKER] = same_gradient,     [OP_CONTIGUOUS] = same_gradient, [OP_RESHAPE] = reshape_gradient,
    [OP_PERMUTE] = permute_gradient, [OP_EXPAND] = expand_gradient,   [OP_SLICE] = slice_gradient,
    [OP_PAD] = pad_gradient,         [OP_WINDOW] = window_gradient,   [OP_GATHER] = gather_gradient,
    [OP_SCATTER] = scatter_gradient, [OP_REDUCE] = reduce_gradient,   [OP_SCAN] = scan_gradient,
    [OP_CONV] = conv_gradient,       [OP_FOURIER] = fourier_gradient,
};

void refuse_gradient(const Node *node, const char *reason) {
  char description[DESCRIPTION_BYTES];
  layer_describe(node->layer, description, sizeof description);
  raise_error(TG_ERROR_UNSUPPORTED, "%s %s", description, reason);
}

// ---- What is on the way ----

// Whether its own dtype says nothing of what passes through it. Control nodes are taken to be such unless
// they are known not to be, so that one without a rule is refused and never skipped.
static bool holds_other_values(const Node *node) {
  bool is_value = node->op == OP_MEASURE || node->op == OP_LOOP_STATE || node->op == OP_LOOP_RESULT ||
                  node->op == OP_RETURNED || node->op == OP_CARRIED;
  return node_class(node) == CLASS_CONTROL && !is_value;
}

// Integers and bools change in steps, so their gradients are truly zero.
static bool follows_an_active_node(const Backward *backward, const Node *node) {
  bool is_held_fixed = node->op == OP_STOP_GRADIENT || node->op == OP_PLACEHOLDER;
  if (is_held_fixed || !(dtype_is_float(node->dtype) || holds_other_values(node))) return false;
  for (int i = 0; i < node->operand_count; i++)
    if (is_active(backward, node->operands[i])) return true;
  return false;
}

static Gradient gradient_of(const Backward *backward, const Node *node) {
  const Gradient *gradient = map_get(&backward->gradients, node);
  return gradient ? *gradient : (Gradient){0};
}

static void set_gradient(Backward *backward, const Node *node, Gradient gradient) {
  map_put(backward->arena, &backward->gradients, node, COPY_ARRAY(backward->arena, Gradient, &gradient, 1));
}

void accumulate(Backward *backward, Node *node, Node *gradient) {
  if (!gradient || !is_active(backward, node)) return;
  gradient = op_cast(nd_conform(gradient, "a gradient", &node->shape), node->dtype);
  Gradient sum = carry_choice(backward->arena, backward->passing, gradient),
           earlier = gradient_of(backward, node);
  if (earlier.value) {
    sum.value = op_binary(OP_ADD, earlier.value, sum.value);
    sum.chosen = earlier.chosen && sum.chosen ? op_binary(OP_OR, earlier.chosen, sum.chosen) : NULL;
  }
  set_gradient(backward, node, sum);
}

// ---- Nodes with several results ----

static void hand_to_source(Backward *backward, const Node *result, Node *g) {
  const Node *source = result->operands[result->op == OP_RULED];
  Node **gradients = (Node **)map_get(&backward->result_gradients, source);
  if (!gradients) {
    gradients = NEW_ARRAY(backward->arena, Node *, source->operand_count);
    map_put(backward->arena, &backward->result_gradients, source, (void *)gradients);
  }
  // A value of a WHILE may be read in several shapes.
  Node **sum = &gradients[result->attributes.number];
  *sum = *sum ? nd_add(*sum, op_reshape(g, &(*sum)->shape)) : g;
  bool is_only_result = source->op == OP_RULE && source->operand_count == source->attributes.number + 1;
  if (is_only_result) set_gradient(backward, source, backward->passing);
}

static void pass_rule(Backward *backward, Node *node, Node **result_gradients) {
  const GradientRule *rule = &node->attributes.rule;
  int count = node->attributes.number, result_count = node->operand_count - count;
  Node **results = NEW_ARRAY(backward->arena, Node *, result_count);
  Node **gradients = NEW_ARRAY(backward->arena, Node *, count);
  bool *is_wanted = NEW_ARRAY(backward->arena, bool, count), any_is_wanted = false;
  for (int i = 0; i < result_count; i++) {
    results[i] = op_ruled(node, i);
    if (result_gradients[i]) result_gradients[i] = op_cast(result_gradients[i], results[i]->dtype);
  }
  for (int i = 0; i < count; i++) any_is_wanted |= is_wanted[i] = is_active(backward, node->operands[i]);
  if (!any_is_wanted)
    refuse_gradient(node, "has a gradient rule for its operands, and the tensor reaches it another way");
  Layer *layer = node->graph->layer;
  if (rule->at_point) {
    gradients[0] =
        rule->at_point((Point){node->operands[0], NULL, results[0], result_gradients[0], rule->parameter});
  } else {
    (rule->batch_rank ? apply_batched_rule : rule->apply)(
        &(RuleUse){rule, node->layer, node->operands, results, result_gradients, is_wanted, count,
                   result_count, differentiate},
        gradients);
  }
  node->graph->layer = layer;
  for (int i = 0; i < count; i++) accumulate(backward, node->operands[i], gradients[i]);
}

static void pass_results(Backward *backward, Node *node, Node **result_gradients) {
  switch (node->op) {
    case OP_RULE: pass_rule(backward, node, result_gradients); break;
    case OP_WHILE_END:
    case OP_LOOP_END: pass_loop(backward, node, result_gradients); break;
    default: refuse_gradient(node, "has no gradient rule");
  }
}

// ---- The pass ----

static void pass_operands(Backward *backward, Node *y, Node *g) {
  bool is_elementwise = node_class(y) == CLASS_ELEMENTWISE && y->op != OP_BITCAST;
  OperandRule *rule = is_elementwise ? elementwise_gradient : operand_rules[y->op];
  for (int i = 0; i < y->operand_count; i++) {
    if (!is_active(backward, y->operands[i])) continue;
    if (!rule) refuse_gradient(y, "has no gradient rule");
    Node *gradient = rule(y, g, i), *kinks = i == 0 ? norm_kinks(backward, y) : NULL;
    accumulate(backward, y->operands[i], kinks ? except_where(kinks, gradient) : gradient);
  }
}

// A marker keeps the rule's nodes apart from older ones, so that a choice can be followed through them.
static Node *begin_passing(Gradient *gradient, const Node *node) {
  if (!gradient->chosen && node->op == OP_WHERE)
    gradient->chosen = nd_full(node->graph, TG_BOOL, &node->shape, 1);
  if (gradient->chosen) gradient->value = op_marker(gradient->value);
  return gradient->value;
}

static void pass(Backward *backward, Node *node) {
  backward->passing = gradient_of(backward, node);
  Node **result_gradients = (Node **)map_get(&backward->result_gradients, node);
  if (result_gradients) pass_results(backward, node, result_gradients);
  if (result_gradients || !backward->passing.value) return;
  Node *g = begin_passing(&backward->passing, node);
  switch (node->op) {
    case OP_RULED:
    case OP_RETURNED:
    case OP_CARRIED:
    case OP_LOOP_RESULT: hand_to_source(backward, node, g); break;
    case OP_CONCAT: pass_concat(backward, node, g); break;
    case OP_MATMUL: pass_matmul(backward, node, g); break;
    default: pass_operands(backward, node, g);
  }
}

void differentiate(Node *const *ys, Node *const *seeds, int y_count, Node *const *xs, int x_count,
                   Node **gradients) {
  if (!x_count) return;
  Backward backward = {.arena = arena_child(&xs[0]->graph->arena)};
  int first_id = INT_MAX;
  for (int i = 0; i < x_count; i++) {
    Node *x = node_unrounded(xs[i]);
    if (x->loop && x->loop->end) refuse_gradient(x, "has another value in each iteration of a loop");
    map_add(backward.arena, &backward.active, x);
    if (x->id < first_id) first_id = x->id;
  }
  NodeList nodes = graph_nodes_since(backward.arena, ys, y_count, first_id);
  FOR_EACH (node, &nodes) {
    if (follows_an_active_node(&backward, *node)) map_add(backward.arena, &backward.active, *node);
  }
  for (int i = 0; i < y_count; i++) accumulate(&backward, ys[i], seeds[i]);
  for (int i = nodes.count; i--;) pass(&backward, nodes.items[i]);
  for (int i = 0; i < x_count; i++) {
    Node *gradient = gradient_of(&backward, node_unrounded(xs[i])).value;
    gradients[i] = gradient ? op_cast(gradient, xs[i]->dtype) : NULL;
  }
  arena_free(backward.arena);
}
