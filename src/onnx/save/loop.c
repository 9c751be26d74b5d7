// Loops become ONNX's Loop, which also stands in for the primitives that have no operator.
#include "onnx/save/writer.h"
#include "onnx/storage.h"

static void declare(Writer *w, int field, SavedTensor value, bool is_scalar) {
  OnnxPort port = {
      .name = value.name, .has_shape = is_scalar, .element_type = onnx_element_type(value.dtype)};
  put_message(&w->body->graph, field, encode_port(w->arena, &port));
}

static SavedTensor body_input(Writer *w, tg_dtype dtype, bool is_scalar) {
  SavedTensor input = {fresh_name(w, NULL), dtype};
  declare(w, GRAPH_INPUT, input, is_scalar);
  return input;
}

// A body's outputs must differ, and must be made inside it.
static void body_output(Writer *w, SavedTensor value, bool is_scalar) {
  declare(w, GRAPH_OUTPUT, write_copy(w, value, fresh_name(w, NULL)), is_scalar);
}

void repeat_begin(Writer *w, Repetition *loop, SavedTensor count) {
  *loop = (Repetition){.body = {.outer = w->body, .graph.arena = w->arena}, .count = count};
  loop->begins = literal_number(w, TG_BOOL, 1);
  w->body = &loop->body;
  put_string(&loop->body.graph, GRAPH_NAME, fresh_name(w, "body"));
  loop->counter = body_input(w, TG_I64, true);
  loop->goes_on = body_input(w, TG_BOOL, true);
}

SavedTensor repeat_state(Writer *w, Repetition *loop, SavedTensor initial) {
  PUSH(w->arena, &loop->initials, initial);
  return body_input(w, initial.dtype, false);
}

SavedTensor *repeat_end(Writer *w, Repetition *loop, const SavedTensor *values, int count) {
  body_output(w, loop->goes_on, true);
  SavedTensor *results = NEW_ARRAY(w->arena, SavedTensor, count);
  for (int i = 0; i < count; i++) {
    body_output(w, values[i], false);
    results[i] = (SavedTensor){fresh_name(w, NULL), values[i].dtype};
  }
  w->body = loop->body.outer;
  SavedTensors inputs = {0};
  PUSH(w->arena, &inputs, loop->count);
  PUSH(w->arena, &inputs, loop->begins);
  FOR_EACH (initial, &loop->initials) PUSH(w->arena, &inputs, *initial);
  write_node(w, "Loop", encode_graph(w->arena, "body", loop->body.graph), inputs.items, inputs.count, results,
             count);
  return results;
}

void write_loop(Writer *w, const Node *end) {
  const char *layer = w->layer;
  const Node *head = end->operands[0];
  Node *const *pairs = end->operands + 1;
  int state_count = end->attributes.number, count = end->operand_count - 1 - state_count;
  SavedTensor *values = NEW_ARRAY(w->arena, SavedTensor, count);
  for (ptrdiff_t i = 0; i < state_count; i++) values[i] = value_of(w, pairs[2 * i]->operands[1]);
  Repetition loop;
  repeat_begin(w, &loop, size_value(w, head->attributes.symbol->symbol->extent));
  bind_symbol(w, head->attributes.symbol, loop.counter);
  for (ptrdiff_t i = 0; i < state_count; i++) set_value(w, pairs[2 * i], repeat_state(w, &loop, values[i]));
  write_loop_body(w, head);
  w->layer = layer;
  for (int i = 0; i < count; i++)
    values[i] = value_of(w, pairs[i < state_count ? 2 * i + 1 : state_count + i]);
  map_put(w->arena, &w->results, end, repeat_end(w, &loop, values, count));
}

// A stack of no rows has no shape of its own.
SavedTensor write_loop_result(Writer *w, const Node *node) {
  const Node *end = node->operands[0];
  SavedTensor result = ((const SavedTensor *)map_get(&w->results, end))[node->attributes.number];
  return node->attributes.number < end->attributes.number ? result : reshaped(w, result, &node->shape);
}

// ---- Loops with a condition ----
// Only elements are carried, so every value is a state, and those that pile up or change their shape are
// flat.

static SavedTensor carried_value(Writer *w, const Node *end, int number, const Node *node) {
  const Node *head = end->operands[0];
  bool keeps_shape = number < head->operand_count &&
                     shape_equal(&head->operands[number]->shape, &end->operands[1 + number]->shape);
  return keeps_shape ? value_of(w, node) : flattened(w, value_of(w, node), &node->shape);
}

void write_while(Writer *w, const Node *end) {
  const char *layer = w->layer;
  const Node *head = end->operands[0];
  int count = end->operand_count - 1;
  SavedTensor *states = NEW_ARRAY(w->arena, SavedTensor, count),
              *nexts = NEW_ARRAY(w->arena, SavedTensor, count);
  for (int i = 0; i < count; i++)
    states[i] = i < head->operand_count
                    ? carried_value(w, end, i, head->operands[i])
                    : literal(w, end->operands[1 + i]->dtype, (IntegerList){(int64_t[]){0}, 1, 1}, "");
  Repetition loop;
  repeat_begin(w, &loop, (SavedTensor){"", TG_I64});
  loop.begins = states[0];
  bind_symbol(w, head->attributes.symbol, loop.counter);
  for (int i = 0; i < count; i++) states[i] = repeat_state(w, &loop, states[i]);
  map_put(w->arena, &w->results, head, states);
  write_loop_body(w, head);
  w->layer = layer;
  for (int i = 0; i < count; i++) {
    nexts[i] = carried_value(w, end, i, end->operands[1 + i]);
    if (i >= head->operand_count) nexts[i] = apply_along(w, "Concat", 0, states[i], nexts[i]);
  }
  loop.goes_on = guarded(w, head, nexts[0]);
  map_put(w->arena, &w->results, end, repeat_end(w, &loop, nexts, count));
}

SavedTensor write_carried(Writer *w, const Node *node) {
  const SavedTensor *values = map_get(&w->results, node->operands[0]);
  return reshaped(w, values[node->attributes.number], &node->shape);
}
