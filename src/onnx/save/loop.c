// Loops become ONNX's Loop, which also stands in for the primitives that have no operator.
#include "onnx/save/writer.h"
#include "onnx/storage.h"

static void declare(Writer *w, int field, Value value, bool is_scalar) {
  OnnxPort port = {.name = value.name, .has_shape = is_scalar, .element_type = onnx_element_type(value.dtype)};
  put_message(&w->body->graph, field, encode_port(w->arena, &port));
}

static Value body_input(Writer *w, tg_dtype dtype, bool is_scalar) {
  Value input = {fresh_name(w, NULL), dtype};
  declare(w, GRAPH_INPUT, input, is_scalar);
  return input;
}

// A body's outputs must differ, and must be made inside it.
static void body_output(Writer *w, Value value, bool is_scalar) {
  Value output = {fresh_name(w, NULL), value.dtype};
  write_node(w, "Identity", NO_ATTRIBUTES, &value, 1, &output, 1);
  declare(w, GRAPH_OUTPUT, output, is_scalar);
}

void repeat_begin(Writer *w, Repetition *loop, Value count) {
  *loop = (Repetition){.body = {.outer = w->body, .graph.arena = w->arena}, .count = count};
  w->body = &loop->body;
  put_string(&loop->body.graph, GRAPH_NAME, fresh_name(w, "body"));
  loop->counter = body_input(w, TG_I64, true);
  loop->goes_on = body_input(w, TG_BOOL, true);
}

Value repeat_state(Writer *w, Repetition *loop, Value initial) {
  PUSH(w->arena, &loop->initials, initial);
  return body_input(w, initial.dtype, false);
}

Value *repeat_end(Writer *w, Repetition *loop, const Value *values, int count) {
  body_output(w, loop->goes_on, true);
  Value *results = NEW_ARRAY(w->arena, Value, count);
  for (int i = 0; i < count; i++) {
    body_output(w, values[i], false);
    results[i] = (Value){fresh_name(w, NULL), values[i].dtype};
  }
  w->body = loop->body.outer;
  ValueList inputs = {0};
  PUSH(w->arena, &inputs, loop->count);
  PUSH(w->arena, &inputs, literal_number(w, TG_BOOL, 1));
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
  Value *values = NEW_ARRAY(w->arena, Value, count);
  for (ptrdiff_t i = 0; i < state_count; i++) values[i] = value_of(w, pairs[2 * i]->operands[1]);
  Repetition loop;
  repeat_begin(w, &loop, size_value(w, head->attributes.symbol->symbol->extent));
  bind_symbol(w, head->attributes.symbol, loop.counter);
  for (ptrdiff_t i = 0; i < state_count; i++) set_value(w, pairs[2 * i], repeat_state(w, &loop, values[i]));
  write_loop_body(w, head);
  w->layer = layer;
  for (int i = 0; i < count; i++) values[i] = value_of(w, pairs[i < state_count ? 2 * i + 1 : state_count + i]);
  map_put(w->arena, &w->results, end, repeat_end(w, &loop, values, count));
}

// A stack of no rows has no shape of its own.
Value write_loop_result(Writer *w, const Node *node) {
  const Node *end = node->operands[0];
  Value result = ((const Value *)map_get(&w->results, end))[node->attributes.number];
  return node->attributes.number < end->attributes.number ? result : reshaped(w, result, &node->shape);
}
