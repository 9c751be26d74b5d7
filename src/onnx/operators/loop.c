// Loop and Scan.
#include "onnx/inputs.h"
#include "onnx/iteration.h"

// A scan output of no iterations has the sizes that the body declares, and 0 for those that it leaves open.
static Node *empty_stack(const Operation *op, const OnnxPort *row) {
  DeclaredPort declared = onnx_declared_port(row);
  Shape shape = {op->graph->pool, 1, {graph_integer(op->graph, 0)}};
  for (int axis = 0; axis < declared.rank; axis++)
    shape_append(&shape, graph_integer(op->graph, max_i64(declared.sizes[axis], 0)));
  return nd_full(op->graph, declared.dtype, &shape, 0);
}

// ---- Loop ----

typedef struct {
  Operation *op;
  OnnxGraph *body;
  int carried_count;
  Form *forms, *wider_forms;  // those being tried, and those that the body has shown to be needed

  // Sequences stay outside, and the one element that each iteration adds to each is kept.
  bool only_appends;
  bool has_widened;
} Loop;

static bool is_appended_to(const Loop *loop, int i) {
  return loop->only_appends && loop->forms[i].kind >= FORM_LIST;
}

static Node *appended_item(const Loop *loop, Content content, const Sequence *start) {
  const Sequence *sequence = content.sequence;
  bool is_one_item = sequence && sequence->hidden_start == start && sequence->items.count == 1 &&
                     !shape_changes_in_open_while(loop->op->arena, sequence->items.items[0]);
  if (!is_one_item)
    raise_error(TG_ERROR_UNSUPPORTED, "an iteration does more to a sequence than add one element");
  return sequence->items.items[0];
}

static void widen_forms(Loop *loop, const Content *nexts) {
  for (int i = 0; i < loop->carried_count; i++)
    if (!is_appended_to(loop, i)) loop->has_widened |= form_widen(&loop->wider_forms[i], form_of(nexts[i]));
  if (loop->has_widened) raise_error(TG_ERROR_UNSUPPORTED, "a carried sequence changes its length");
}

// Some bodies take the counter and the condition as vectors of one element.
static Node *with_declared_rank(Node *x, const OnnxGraph *body, int input) {
  return input < body->inputs.count && body->inputs.items[input].dimensions.count == 1 ? nd_insert_axis(x, 0)
                                                                                       : x;
}

static Round loop_round(void *data, Expr counter, Node *const *states) {
  Loop *loop = data;
  Operation *op = loop->op;
  int count = loop->carried_count, output_count = loop->body->outputs.count;
  Content *inputs = NEW_ARRAY(op->arena, Content, 2 + count);
  Sequence *hidden = NEW_ARRAY(op->arena, Sequence, count);
  inputs[0].tensor = nd_size_value(op->graph, TG_I64, counter);
  inputs[1].tensor = nd_scalar(op->graph, TG_BOOL, 1);
  for (int i = 0; i < count; i++) {
    hidden[i].hidden_start = &hidden[i];
    inputs[2 + i] = is_appended_to(loop, i) ? (Content){.sequence = &hidden[i]}
                                            : content_unpack(op->arena, loop->forms[i], &states);
  }
  for (int i = 0; i < 2; i++) inputs[i].tensor = with_declared_rank(inputs[i].tensor, loop->body, i);
  const Content *outputs = import_subgraph(op, loop->body, inputs, 2 + count, output_count);
  widen_forms(loop, outputs + 1);
  Round round = {.goes_on = as_condition(tensor_of(outputs[0], "the condition"))};
  for (int i = 1 + count; i < output_count; i++)
    PUSH(op->arena, &round.kept, tensor_of(outputs[i], "a scan output"));
  for (int i = 0; i < count; i++) {
    if (is_appended_to(loop, i))
      PUSH(op->arena, &round.kept, appended_item(loop, outputs[1 + i], &hidden[i]));
    else
      content_pack(op->arena, op->graph, outputs[1 + i], loop->forms[i], &round.nexts);
  }
  return round;
}

static bool build_loop(void *data) {
  Loop *loop = data;
  Operation *op = loop->op;
  if (op->input_sequences[0] || (op->input_count > 1 && op->input_sequences[1]))
    raise_error(TG_ERROR_DTYPE, "the count and the condition must be tensors");
  loop->forms = COPY_ARRAY(op->arena, Form, loop->wider_forms, loop->carried_count);
  Node *count = scalar_input(op, 0), *condition = optional_input(op, 1);
  Iteration iteration = {op, count ? op_cast(count, TG_I64) : NULL,
                         condition ? as_condition(condition) : NULL, .build = loop_round, .data = loop};
  for (int i = 0; i < loop->carried_count; i++)
    if (!is_appended_to(loop, i))
      content_pack(op->arena, op->graph, input_content(op, 2 + i), loop->forms[i], &iteration.initials);
  Node *const *results = iterate(&iteration).items;
  for (int i = 0; i < loop->carried_count; i++)
    if (!is_appended_to(loop, i)) set_content(op, i, content_unpack(op->arena, loop->forms[i], &results));
  for (int i = loop->carried_count; i < loop->body->outputs.count - 1; i++) set_output(op, i, *results++);
  for (int i = 0; i < loop->carried_count; i++)
    if (is_appended_to(loop, i))
      set_content(
          op, i,
          (Content){.sequence = sequence_extend(op->arena, input_content(op, 2 + i).sequence, *results++)});
  return true;
}

static void skip_invalid_loop(const Loop *loop, const tg_error *error) {
  Operation *op = loop->op;
  Node *count = scalar_input(op, 0), *condition = optional_input(op, 1);
  Expr turns = condition ? op_measure(as_condition(condition)) : graph_integer(op->graph, 1);
  if (count)
    turns = expr_and(turns, expr_less(graph_integer(op->graph, 0), op_measure(op_cast(count, TG_I64))));
  fail_where_reached(op, turns, error);
  for (int i = 0; i < loop->carried_count; i++) set_content(op, i, input_content(op, 2 + i));
  for (int i = loop->carried_count; i < op->output_count; i++)
    set_output(op, i, empty_stack(op, &loop->body->outputs.items[1 + i]));
}

Node *onnx_loop(Operation *op) {
  Loop loop = {op, required_attribute(op, "body", ATTRIBUTE_GRAPH)->graph,
               .carried_count = max_int(op->input_count - 2, 0)};
  if (loop.body->outputs.count <= max_int(loop.carried_count, op->output_count))
    raise_error(TG_ERROR_FORMAT, "its body has too few outputs");
  loop.wider_forms = NEW_ARRAY(op->arena, Form, loop.carried_count);
  for (int i = 0; i < loop.carried_count; i++) {
    loop.wider_forms[i] = form_of(input_content(op, 2 + i));
    loop.only_appends |= loop.wider_forms[i].kind >= FORM_LIST;
  }
  for (tg_error error; !attempt(op, build_loop, &loop, &error);
       loop.only_appends = loop.has_widened = false) {
    if (loop.only_appends || loop.has_widened) continue;
    skip_invalid_loop(&loop, &error);
    break;
  }
  return op->outputs[0];
}

// ---- Scan ----

typedef struct {
  Operation *op;
  OnnxGraph *body;
  int state_count, scanned_count;
  Node **scanned;  // with the axis to scan first, in the order of scanning
} Scan;

static Round scan_round(void *data, Expr counter, Node *const *states) {
  const Scan *scan = data;
  Operation *op = scan->op;
  int count = scan->state_count + scan->scanned_count;
  Content *inputs = NEW_ARRAY(op->arena, Content, count);
  for (int i = 0; i < count; i++)
    inputs[i].tensor =
        i < scan->state_count ? states[i] : row_at(scan->scanned[i - scan->state_count], counter);
  const Content *outputs = import_subgraph(op, scan->body, inputs, count, scan->body->outputs.count);
  Round round = {0};
  for (int i = 0; i < scan->body->outputs.count; i++)
    PUSH(op->arena, i < scan->state_count ? &round.nexts : &round.kept,
         tensor_of(outputs[i], "an output of the body"));
  return round;
}

static int64_t entry_of(const Operation *op, const char *attribute, int index) {
  IntegerList list = integers_attribute(op, attribute);
  if (list.count && index >= list.count) raise_error(TG_ERROR_FORMAT, "'%s' is too short", attribute);
  return list.count ? list.items[index] : 0;
}

static Node *with_length(Node *x, Expr length) {
  Shape shape = x->shape;
  shape.sizes[0] = length;
  return nd_conform(x, "a scanned input", &shape);
}

typedef struct {
  const Iteration *iteration;
  NodeList results;
} Scanning;

static bool build_scan(void *data) {
  Scanning *scanning = data;
  scanning->results = iterate(scanning->iteration);
  return true;
}

static NodeList scan_unless_invalid(const Scan *scan, const Iteration *iteration) {
  Operation *op = scan->op;
  Scanning scanning = {.iteration = iteration};
  tg_error error;
  if (attempt(op, build_scan, &scanning, &error)) return scanning.results;
  fail_where_reached(op, expr_less(graph_integer(op->graph, 0), node_size(scan->scanned[0], 0)), &error);
  NodeList results = iteration->initials;
  for (int i = scan->state_count; i < scan->body->outputs.count; i++)
    PUSH(op->arena, &results, empty_stack(op, &scan->body->outputs.items[i]));
  return results;
}

// `inputs` are the states, and then what is scanned. `length` may be NULL for all of it.
static NodeList run_scan(Scan scan, Node *const *inputs, Expr length) {
  Operation *op = scan.op;
  Iteration iteration = {op, .build = scan_round, .data = &scan};
  for (int i = 0; i < scan.state_count; i++) PUSH(op->arena, &iteration.initials, inputs[i]);
  scan.scanned = NEW_ARRAY(op->arena, Node *, scan.scanned_count);
  for (int i = 0; i < scan.scanned_count; i++) {
    Node *x = nd_move_axis(inputs[scan.state_count + i], entry_of(op, "scan_input_axes", i), 0);
    if (length) x = nd_slice(x, 0, NULL, length, NULL);
    if (i) x = with_length(x, node_size(scan.scanned[0], 0));
    scan.scanned[i] =
        nd_flip(x, entry_of(op, op->opset < 9 ? "directions" : "scan_input_directions", i) != 0);
  }
  iteration.count = nd_size_value(op->graph, TG_I64, node_size(scan.scanned[0], 0));
  return scan_unless_invalid(&scan, &iteration);
}

// Before opset 9, everything has a batch axis, and each row may have its own length.
static Round scan_batch_row(void *data, Expr row, Node *const *states) {
  (void)states;
  const Scan *scan = data;
  Operation *op = scan->op;
  Node **inputs = NEW_ARRAY(op->arena, Node *, op->input_count - 1);
  for (int i = 1; i < op->input_count; i++) inputs[i - 1] = row_at(op->inputs[i], row);
  Node *first = inputs[scan->state_count];
  require_rank(first, "a scanned input", 1, MAX_RANK);
  Expr zero = graph_integer(op->graph, 0), longest = node_size(first, 0);
  Expr length = op->inputs[0] ? expr_max(op_measure(row_at(op->inputs[0], row)), zero) : NULL;
  Round round = {.kept = run_scan(*scan, inputs, length)};
  for (int i = scan->state_count; length && i < round.kept.count; i++) {
    Node **stack = &round.kept.items[i];
    *stack =
        nd_part(nd_pad_axis(*stack, 0, zero, expr_sub(longest, node_size(*stack, 0)), PAD_CONSTANT, NULL), 0,
                zero, longest);
  }
  return round;
}

static NodeList run_batched_scan(Scan *scan) {
  Operation *op = scan->op;
  for (int i = op->input_count - 1; i >= 0; i--) {
    if (!op->inputs[i]) continue;
    require_rank(op->inputs[i], "an input", 1, MAX_RANK);
    op->inputs[i] = with_length(op->inputs[i], node_size(op->inputs[op->input_count - 1], 0));
  }
  Node *batch = nd_size_value(op->graph, TG_I64, node_size(op->inputs[1], 0));
  return iterate(&(Iteration){op, batch, .build = scan_batch_row, .data = scan});
}

Node *onnx_scan(Operation *op) {
  int first = op->opset < 9;
  int64_t scanned = required_attribute(op, "num_scan_inputs", ATTRIBUTE_INT)->integer;
  if (scanned < 1 || scanned > op->input_count - first)
    raise_error(TG_ERROR_FORMAT, "num_scan_inputs does not fit its inputs");
  for (int i = first; i < op->input_count; i++)
    if (!op->inputs[i]) raise_error(TG_ERROR_FORMAT, "input %d is required, and is omitted", i);
  Scan scan = {op, required_attribute(op, "body", ATTRIBUTE_GRAPH)->graph,
               op->input_count - first - (int)scanned, .scanned_count = (int)scanned};
  if (scan.body->outputs.count < max_int(scan.state_count, op->output_count))
    raise_error(TG_ERROR_FORMAT, "its body has too few outputs");
  NodeList results = first ? run_batched_scan(&scan) : run_scan(scan, op->inputs, NULL);
  for (int i = 0; i < op->output_count; i++) {
    Node *y = results.items[i];
    int number = i - scan.state_count;
    if (number >= 0)
      y = nd_move_axis(nd_flip(y, entry_of(op, "scan_output_directions", number) != 0), 0,
                       entry_of(op, "scan_output_axes", number));
    op->outputs[i] = y;
  }
  return op->outputs[0];
}
