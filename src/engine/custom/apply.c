// Applies a registered operation. The user's functions build with the public builders, and one layer then
// takes the place of all those that they made.
#include "engine/custom/custom.h"

#include "base/float_mode.h"
#include "composite/movement.h"
#include "context/expr.h"
#include "context/operation.h"
#include "ops/marker.h"
#include "tgjit/lazy.h"

// ---- One layer for many ----

// The ids that the next layer and node will get.
typedef struct {
  int layer, node;
} Mark;

static Mark mark_of(const Graph *graph) { return (Mark){graph->layer_count, graph->node_count}; }

static bool is_leaf(const Layer *layer) {
  const Node *node = layer->results.count ? layer->results.items[0].node : NULL;
  return node && (node->op == OP_INPUT || node->op == OP_VARIABLE) && node->layer == layer;
}

static void add_input_once(Graph *graph, Layer *layer, LayerInput input) {
  FOR_EACH (known, &layer->inputs) {
    if (known->layer == input.layer && known->result == input.result) return;
  }
  layer_add_input(graph, layer, input);
}

static void take_conditions(Graph *graph, Layer *layer, const Layer *inner) {
  FOR_EACH (guard, &inner->conditions.guards) PUSH(&graph->arena, &layer->conditions.guards, *guard);
  FOR_EACH (ceiling, &inner->conditions.ceilings) PUSH(&graph->arena, &layer->conditions.ceilings, *ceiling);
  FOR_EACH (fact, &inner->conditions.assumptions) PUSH(&graph->arena, &layer->conditions.assumptions, *fact);
}

static void take_over(Graph *graph, Layer *layer, const Layer *inner) {
  layer->origin.is_random |= inner->origin.is_random;
  FOR_EACH (assignment, &inner->assignments) PUSH(&graph->arena, &layer->assignments, *assignment);
}

// Gives `layer` the nodes, conditions and assignments of the layers since `mark` that `made` descend
// from. Whatever else those used becomes a further input.
static void absorb(tg_context *context, Layer *layer, Mark mark, tg_tensor *const *made, int count) {
  Arena *arena = &context->arena;
  LIST(LayerInput) pending = {0};
  NodeList roots = {0};
  LayerList ends = {0};
  for (int i = 0; i < count; i++) {
    if (made[i]) PUSH(arena, &pending, tensor_source(made[i]));
    if (made[i]) PUSH(arena, &roots, made[i]->node);
    if (made[i]) PUSH(arena, &ends, made[i]->layer);
  }
  Map absorbed = {0};

  for (int i = 0; i < pending.count; i++) {
    Layer *inner = pending.items[i].layer;
    if (inner && (inner->id < mark.layer || is_leaf(inner))) {
      add_input_once(context->graph, layer, pending.items[i]);
    } else if (inner && map_add(arena, &absorbed, inner)) {
      take_over(context->graph, layer, inner);
      FOR_EACH (input, &inner->inputs) PUSH(arena, &pending, *input);
    }
  }

  LayerList checked = graph_checked_layers(arena, ends.items, ends.count, mark.layer);
  FOR_EACH (inner, &checked) {
    if (map_get(&absorbed, *inner)) take_conditions(context->graph, layer, *inner);
  }
  NodeList nodes = graph_nodes_since(arena, roots.items, roots.count, mark.node);
  FOR_EACH (node, &nodes) {
    if (map_get(&absorbed, (*node)->layer)) (*node)->layer = layer;
  }
}

// ---- What the user's functions give ----

static void check_tensor(const tg_context *context, const tg_tensor *tensor, const char *function,
                         int index) {
  if (!tensor) raise_error(TG_ERROR_ARGUMENT, "its `%s` gave no result %d", function, index);
  if (tensor->error) raise_again(tensor->error);
  if (tensor->context != context)
    raise_error(TG_ERROR_ARGUMENT, "its `%s` gave a tensor of another context", function);
}

typedef void Maker(const tg_op_arguments *arguments, tg_tensor **results);

static tg_tensor **results_of(Maker *make, const char *function, const tg_op_arguments *arguments,
                              int count) {
  tg_tensor **results = NEW_ARRAY(&arguments->context->arena, tg_tensor *, count);
  IN_CALLERS_MODE(make(arguments, results));
  for (int i = 0; i < count; i++) check_tensor(arguments->context, results[i], function, i);
  return results;
}

static void check_arguments(const tg_op_definition *definition, const tg_op_arguments *arguments) {
  check_list(arguments->attributes, arguments->attribute_count, "attributes");
  if (arguments->operand_count != definition->operand_count)
    raise_error(TG_ERROR_ARGUMENT, "expected %d operands, got %d", definition->operand_count,
                arguments->operand_count);
  tg_error error = {TG_OK, "its arguments are refused"};
  if (definition->check) IN_CALLERS_MODE(error.code = definition->check(arguments, &error));
  error.message[sizeof error.message - 1] = 0;
  if (error.code) raise_again(&error);
}

// ---- Gradients ----

// The data of a gradient rule.
typedef struct {
  const CustomOp *op;
  tg_context *context;
} Binding;

static const Binding *binding_of(const RuleUse *use) { return use->rule->data; }

static tg_tensor *wrap_node(tg_context *context, Layer *holder, Node *node) {
  int result = layer_add_result(context->graph, holder, (LayerResult){.node = node});
  return tensor_new(context, (LayerInput){holder, result}, NULL);
}

static tg_op_arguments arguments_of(tg_context *context, Layer *holder, const RuleUse *use) {
  const CustomOp *op = binding_of(use)->op;
  const Layer *layer = use->layer;
  tg_tensor **operands = NEW_ARRAY(&context->arena, tg_tensor *, use->operand_count);
  for (int i = 0; i < use->operand_count; i++) operands[i] = wrap_node(context, holder, use->operands[i]);
  tg_attribute **attributes = NEW_ARRAY(&context->arena, tg_attribute *, layer->attributes.count);
  for (int i = 0; i < layer->attributes.count; i++)
    attributes[i] = attribute_handle(context, &layer->attributes.items[i]);
  return (tg_op_arguments){op->definition.data, context,    operands,
                           use->operand_count,  attributes, layer->attributes.count};
}

static void call_gradient(tg_context *context, const RuleUse *use, Node **gradients) {
  Graph *graph = context->graph;
  Mark mark = mark_of(graph);
  Layer *layer = graph->layer, *holder = graph_begin_layer(graph, use->layer->op, NULL, use->layer->position);
  tg_op_arguments arguments = arguments_of(context, holder, use);
  tg_tensor *results[MAX_CALLBACK_ARRAYS], *given[MAX_CALLBACK_ARRAYS], *made[MAX_CALLBACK_ARRAYS] = {0};
  for (int i = 0; i < use->result_count; i++) {
    Node *result = use->results[i], *gradient = use->result_gradients[i];
    results[i] = wrap_node(context, holder, result);
    given[i] = wrap_node(context, holder,
                         gradient ? gradient : op_full(graph, result->dtype, &result->shape, (Scalar){0}));
  }
  IN_CALLERS_MODE(binding_of(use)->op->definition.gradient(&arguments, results, given, made));
  for (int i = 0; i < use->operand_count; i++) {
    if (!use->is_wanted[i]) made[i] = NULL;
    if (made[i]) check_tensor(context, made[i], "gradient", i);
  }
  absorb(context, layer, mark, made, use->operand_count);
  graph->layer = layer;
  for (int i = 0; i < use->operand_count; i++)
    gradients[i] = made[i] ? nd_broadcast_to(made[i]->node, &use->operands[i]->shape) : NULL;
}

static void apply_gradient(const RuleUse *use, Node **gradients) {
  tg_context *context = binding_of(use)->context;
  tg_scope_begin(context);
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    tg_scope_end(context);
    prefix_error(&error, "the gradient of %s", use->layer->op);
    raise_again(&error);
  }
  call_gradient(context, use, gradients);
  trap_leave(&trap);
  tg_scope_end(context);
}

static void attach_gradient(const Application *a, const CustomOp *op, Node **results) {
  Blob *owner = blob_allocate(&a->context->arena, sizeof(Binding));
  *(Binding *)blob_data(owner) = (Binding){op, a->context};
  op_with_rule(&(GradientRule){apply_gradient, .owner = owner, .data = blob_data(owner)}, a->operands,
               a->operand_count, results, op->definition.result_count);
}

// ---- The layer ----

typedef struct {
  const CustomOp *op;
  tg_op_arguments arguments;
  Mark mark;
  uint64_t seed, draw;  // before the user's functions drew
  tg_tensor **shapes, **composed;
} Use;

static void record_attributes(tg_context *context, const tg_op_arguments *arguments) {
  for (int i = 0; i < arguments->attribute_count; i++) {
    Attribute given = unwrap_attribute(context, arguments->attributes[i]);
    if (given.kind == HOLDS_ARRAY)
      raise_error(TG_ERROR_ARGUMENT, "'%s' is an array, which must be given as an operand", given.name);
    tg_attribute_kind of_handles = given.is_list ? TG_ATTRIBUTE_EXPRS : TG_ATTRIBUTE_EXPR;
    Parameter parameter = {given.name, given.kind == HOLDS_HANDLES ? of_handles : TG_ATTRIBUTE_NONE};
    record_attribute(context->graph, &parameter, read_attribute(context, &parameter, given));
  }
}

static Node *as_promised(Node *result, const Node *promise, int index) {
  if (result->dtype != promise->dtype)
    raise_error(TG_ERROR_DTYPE, "result %d is %s, and its `shape` says %s", index, node_type_text(result),
                node_type_text(promise));
  return nd_conform(result, "a result", &promise->shape);
}

static Node *build_custom(Application *a) {
  const Use *use = a->data;
  const CustomOp *op = use->op;
  int count = op->definition.result_count;
  Layer *layer = a->graph->layer;
  layer->origin = (LayerOrigin){.custom_op = op, .seed = use->seed, .draw = use->draw};
  record_attributes(a->context, &use->arguments);
  if (use->shapes) absorb(a->context, layer, use->mark, use->shapes, count);
  if (use->composed) absorb(a->context, layer, use->mark, use->composed, count);
  Node *results[MAX_CALLBACK_ARRAYS] = {0};
  for (int i = 0; i < count; i++) {
    Node *promise = use->shapes ? use->shapes[i]->node : NULL;
    results[i] = use->composed ? use->composed[i]->node : promise;
    if (use->composed && promise) results[i] = as_promised(results[i], promise, i);
  }
  if (!use->composed) op_callback(a->graph, &op->callback, a->operands, a->operand_count, results, count);
  if (op->definition.gradient) attach_gradient(a, op, results);
  for (int i = 1; i < count; i++) add_result(a, results[i]);
  return results[0];
}

static Node *build_settled(Application *a) {
  for (int i = 1; i < a->operand_count; i++) add_result(a, a->operands[i]);
  return a->operands[0];
}

// The user's functions must see the dtypes that scalars take beside the other operands.
static tg_tensor *const *settled_operands(const tg_op_arguments *arguments) {
  static const tg_op settle = {"operands", NULL, build_settled, {"operand"}, .is_variadic = true};
  bool has_scalars = false;
  for (int i = 0; i < arguments->operand_count; i++) has_scalars |= arguments->operands[i]->is_weak;
  if (!has_scalars) return arguments->operands;
  tg_context *context = arguments->context;
  tg_tensor **settled = NEW_ARRAY(&context->arena, tg_tensor *, arguments->operand_count);
  tg_tensor *first =
      apply_with(context, &settle, NULL, arguments->operands, arguments->operand_count, NO_ATTRIBUTES);
  if (first->error) raise_again(first->error);
  for (int i = 0; i < arguments->operand_count; i++)
    settled[i] = arguments->operands[i]->is_weak ? tg_result(first, i) : arguments->operands[i];
  return settled;
}

static bool expand(Use *use, tg_error *error) {
  const tg_op_definition *definition = &use->op->definition;
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  tg_op_arguments arguments = use->arguments;
  check_list(arguments.operands, arguments.operand_count, "operands");
  if (arguments.operand_count &&
      check_same_context(arguments.operands, arguments.operand_count, "operand") != arguments.context)
    raise_error(TG_ERROR_ARGUMENT, "the operands belong to another context");
  arguments.operands = settled_operands(&arguments);
  check_arguments(definition, &arguments);
  if (definition->shape)
    use->shapes = results_of(definition->shape, "shape", &arguments, definition->result_count);
  if (definition->compose)
    use->composed = results_of(definition->compose, "compose", &arguments, definition->result_count);
  trap_leave(&trap);
  return true;
}

// A failure goes through a builder too, so that it is reported like any other.
static Node *build_failure(Application *a) { raise_again(a->data); }

tg_tensor *custom_op_apply(tg_context *context, const CustomOp *op, tg_tensor *const *operands,
                           int operand_count, tg_attribute *const *attributes, int attribute_count) {
  Use use = {op,
             {op->definition.data, context, operands, operand_count, attributes, attribute_count},
             mark_of(context->graph),
             context->seed,
             context->draws};
  context->builders++;
  tg_scope_begin(context);
  tg_error error;
  bool is_valid = expand(&use, &error);
  tg_op entry = {op->definition.name,
                 NULL,
                 is_valid ? build_custom : build_failure,
                 {operand_count ? "operand" : NULL},
                 .is_variadic = operand_count > 0};
  tg_tensor *result = apply_with(context, &entry, is_valid ? (const void *)&use : &error, operands,
                                 operand_count, NO_ATTRIBUTES);
  context->builders--;
  bool awaits_position = result->awaits_position;
  if (result->context == context) {
    tg_scope_return(result);
  } else {
    tg_scope_end(context);
  }
  if (awaits_position) result->awaits_position = true;
  return result;
}

tg_tensor *tg_apply(tg_context *context, const char *op, tg_tensor *const *operands, int operand_count,
                    tg_attribute *const *attributes, int attribute_count) {
  const CustomOp *custom = custom_op_find(context, op);
  return custom ? custom_op_apply(context, custom, operands, operand_count, attributes, attribute_count)
                : apply_named(context, op, operands, operand_count, attributes, attribute_count);
}
