// Sequences and optionals.
#include "onnx/iteration.h"

// A split into more parts than this stays one tensor.
enum { LONGEST_LIST = 256 };

static const Sequence *sequence_input(const Operation *op, int index) {
  const Sequence *sequence = input_content(op, index).sequence;
  if (!sequence) raise_error(TG_ERROR_DTYPE, "input %d must be a sequence", index);
  return sequence;
}

static Expr position_input(const Operation *op, int index) {
  if (index >= op->input_count || !*op->node->inputs.items[index]) return NULL;
  return size_of(op, tensor_of(input_content(op, index), "the position"), "the position");
}

static Node *give(Operation *op, const Sequence *sequence) {
  set_content(op, 0, (Content){.sequence = sequence});
  return NULL;
}

Node *onnx_sequence_construct(Operation *op) {
  if (op->input_count) require_one_dtype(op, 0, op->input_count);
  return give(op, sequence_of_list(op->arena, (NodeList){op->inputs, op->input_count, op->input_count}));
}

Node *onnx_sequence_length(Operation *op) {
  return nd_size_value(op->graph, TG_I64, sequence_length(op->graph, sequence_input(op, 0)));
}

Node *onnx_sequence_at(Operation *op) {
  return sequence_at(op->arena, op->graph, sequence_input(op, 0), position_input(op, 1));
}

Node *onnx_sequence_insert(Operation *op) {
  Node *item = tensor_of(input_content(op, 1), "the element");
  return give(op, sequence_insert(op->arena, sequence_input(op, 0), item, position_input(op, 2)));
}

Node *onnx_sequence_erase(Operation *op) {
  return give(op, sequence_erase(op->arena, op->graph, sequence_input(op, 0), position_input(op, 1)));
}

Node *onnx_concat_from_sequence(Operation *op) {
  return sequence_join(op->arena, sequence_input(op, 0),
                       required_attribute(op, "axis", ATTRIBUTE_INT)->integer,
                       integer_attribute(op, "new_axis", 0));
}

// ---- Splitting ----

static const Sequence *split_into_list(const Operation *op, Node *x, int axis, const ExprList *sizes,
                                       bool keeps_axis) {
  NodeList parts = {NEW_ARRAY(op->arena, Node *, sizes->count), sizes->count, sizes->count};
  if (parts.count) nd_split(x, axis, sizes->items, sizes->count, parts.items);
  for (int i = 0; !keeps_axis && i < parts.count; i++)
    parts.items[i] = nd_squeeze(parts.items[i], (AxisSet)bit(axis));
  return sequence_of_list(op->arena, parts);
}

// Parts of `width`, of which the last may be shorter.
static const Sequence *split_into_stack(const Operation *op, Node *x, int axis, Expr width, Expr count) {
  Expr length = node_size(x, axis), zero = graph_integer(op->graph, 0),
       missing = expr_sub(expr_mul(count, width), length);
  Node *padded = nd_pad_axis(x, axis, zero, missing, PAD_CONSTANT, NULL);
  Node *stack = nd_move_axis(nd_unflatten(padded, axis, count, width), axis, 0);
  if (expr_is(missing, 0)) return sequence_of_stack(op->arena, stack, NULL);
  Shape column = {op->graph->pool, 2, {count, graph_integer(op->graph, 1)}};
  Expr own = expr_min(width, expr_sub(length, expr_mul(shape_index(&column, 0), width)));
  Node *columns[MAX_RANK];
  for (int i = 0; i < x->shape.rank; i++)
    columns[i] = op_formula(op->graph, TG_I64, &column, i == axis ? own : node_size(x, i));
  return sequence_of_stack(op->arena, stack, op_concat(columns, x->shape.rank, 1));
}

static ExprList listed_sizes(const Operation *op, Node *split) {
  require_rank(split, "the sizes", 1, 1);
  int64_t count = known_size(op, node_size(split, 0), "the number of parts");
  ExprList sizes = {0};
  for (int64_t i = 0; i < count; i++)
    PUSH(op->arena, &sizes, size_of(op, nd_pick(split, 0, graph_integer(op->graph, i)), "the sizes"));
  return sizes;
}

Node *onnx_split_to_sequence(Operation *op) {
  Node *x = op->inputs[0], *split = optional_input(op, 1);
  int axis = resolve_axis(integer_attribute(op, "axis", 0), x->shape.rank);

  ExprList sizes = {0};
  if (split && split->shape.rank) {
    sizes = listed_sizes(op, split);
    return give(op, split_into_list(op, x, axis, &sizes, true));
  }
  Expr length = node_size(x, axis),
       width = split ? size_of(op, split, "the size") : graph_integer(op->graph, 1);
  require(graph_conditions(op->graph), expr_less(graph_integer(op->graph, 0), width),
          "the parts' size must be positive");
  // The specification ignores keepdims beside a size, but PyTorch writes unbind with a size of 1.
  bool keeps_axis = integer_attribute(op, "keepdims", 1) ||
                    !known_size(op, expr_equal(width, graph_integer(op->graph, 1)), "the size");
  Expr count = expr_div(expr_plus(expr_add(length, width), -1), width);
  if (!expr_is_constant(count) || count->value > LONGEST_LIST)
    return give(op, keeps_axis ? split_into_stack(op, x, axis, width, count)
                               : sequence_of_stack(op->arena, nd_move_axis(x, axis, 0), NULL));
  for (int64_t i = 0; i < count->value; i++)
    PUSH(op->arena, &sizes, expr_min(width, expr_sub(length, expr_times(width, i))));
  return give(op, split_into_list(op, x, axis, &sizes, keeps_axis));
}

// ---- Mapping ----

static NodeList map_element(Operation *op, Expr position) {
  Content *inputs = NEW_ARRAY(op->arena, Content, op->input_count);
  for (int i = 0; i < op->input_count; i++) {
    Content given = input_content(op, i);
    inputs[i].tensor =
        given.sequence ? sequence_at(op->arena, op->graph, given.sequence, position) : given.tensor;
  }
  OnnxGraph *body = required_attribute(op, "body", ATTRIBUTE_GRAPH)->graph;
  const Content *outputs = import_subgraph(op, body, inputs, op->input_count, op->output_count);
  NodeList items = {0};
  for (int i = 0; i < op->output_count; i++)
    PUSH(op->arena, &items, tensor_of(outputs[i], "an output of the body"));
  return items;
}

static void map_list(Operation *op, int64_t length) {
  Sequence *results = NEW_ARRAY(op->arena, Sequence, op->output_count);
  for (int64_t position = 0; position < length; position++) {
    NodeList items = map_element(op, graph_integer(op->graph, position));
    for (int i = 0; i < items.count; i++) PUSH(op->arena, &results[i].items, items.items[i]);
  }
  for (int i = 0; i < op->output_count; i++) set_content(op, i, (Content){.sequence = &results[i]});
}

static Round map_round(void *data, Expr counter, Node *const *states) {
  (void)states;
  Operation *op = data;
  Round round = {.kept = map_element(op, counter)};
  FOR_EACH (item, &round.kept) {
    if (shape_changes_in_open_while(op->arena, *item))
      raise_error(TG_ERROR_UNSUPPORTED,
                  "the results' sizes may differ, so the sequence's length must be fixed");
  }
  return round;
}

static bool map_in_loop(void *data) {
  Operation *op = data;
  Node *count = nd_size_value(op->graph, TG_I64, sequence_length(op->graph, sequence_input(op, 0)));
  NodeList stacks = iterate(&(Iteration){op, count, .build = map_round, .data = op});
  for (int i = 0; i < stacks.count; i++)
    set_content(op, i, (Content){.sequence = sequence_of_stack(op->arena, stacks.items[i], NULL)});
  return true;
}

Node *onnx_sequence_map(Operation *op) {
  Expr length = sequence_length(op->graph, sequence_input(op, 0));
  for (int i = 1; i < op->input_count; i++)
    if (op->input_sequences[i])
      require(graph_conditions(op->graph),
              expr_equal(length, sequence_length(op->graph, op->input_sequences[i])),
              "the sequences must have one length");
  tg_error error;
  if (sequence_input(op, 0)->stack && attempt(op, map_in_loop, op, &error)) return NULL;
  map_list(op, known_size(op, length, "the length of the sequence"));
  return NULL;
}

// ---- Optionals ----

Node *onnx_optional(Operation *op) {
  set_content(op, 0, input_content(op, 0));
  return op->outputs[0];
}

Node *onnx_optional_has_element(Operation *op) {
  return nd_scalar(op->graph, TG_BOOL, form_of(input_content(op, 0)).kind != FORM_NOTHING);
}

Node *onnx_optional_get_element(Operation *op) {
  if (form_of(input_content(op, 0)).kind == FORM_NOTHING)
    raise_error(TG_ERROR_SHAPE, "the optional is empty");
  return onnx_optional(op);
}
