// Walks a graph in order, binds its symbols, runs its loops, and frees each value after its last use.
#include <inttypes.h>
#include <string.h>

#include "ops/reference/value.h"

typedef struct Slot Slot;
typedef LIST(Slot *) SlotList;

struct Slot {
  const Node *node;
  Strided value;
  Slot **operands;
  const Strided **operand_values;
  const Slot *last_user;
  bool is_kept;      // to the end: it is an output, or a loop reads it again and again
  int symbol;        // MEASURE, LOOP: where its symbol is bound
  uint64_t draw;     // DRAW
  SlotList body;     // LOOP
  Strided *results;  // LOOP_END, CALLBACK
};

typedef struct {
  Arena arena, scratch;
  const ReferenceCall *call;
  Map slots;
  SlotList outermost;
  uint64_t draws;
  LIST(Strided *) values;  // all that may hold memory
  ExprList symbols;
  LIST(int64_t) symbol_values;
} Evaluator;

static Bindings bindings_of(const Evaluator *evaluator) {
  return (Bindings){evaluator->symbols.items, evaluator->symbol_values.items, evaluator->symbols.count, NULL};
}

static void set_symbol(const Evaluator *evaluator, const Slot *source, int64_t value) {
  evaluator->symbol_values.items[source->symbol] = value;
  Bindings bindings = bindings_of(evaluator);
  if (evaluator->call->on_symbol) evaluator->call->on_symbol(evaluator->call->data, source->node, &bindings);
}

// ---- Planning ----

static int bind_symbol(Evaluator *evaluator, Expr symbol, int64_t value) {
  PUSH(&evaluator->arena, &evaluator->symbols, symbol);
  PUSH(&evaluator->arena, &evaluator->symbol_values, value);
  return evaluator->symbols.count - 1;
}

static Strided *new_values(Evaluator *evaluator, int count) {
  Strided *values = NEW_ARRAY(&evaluator->arena, Strided, count);
  for (int i = 0; i < count; i++) PUSH(&evaluator->arena, &evaluator->values, &values[i]);
  return values;
}

static void add_slot(Evaluator *evaluator, const Node *node) {
  Arena *arena = &evaluator->arena;
  Slot *slot = NEW(arena, Slot), *loop = node->loop ? map_get(&evaluator->slots, node->loop) : NULL;
  if (node->loop && !loop) raise_error(TG_ERROR_ARGUMENT, "an output is inside a loop");
  slot->node = node;
  slot->operands = NEW_ARRAY(arena, Slot *, node->operand_count);
  slot->operand_values = NEW_ARRAY(arena, const Strided *, node->operand_count);
  for (int i = 0; i < node->operand_count; i++) {
    Slot *operand = map_get(&evaluator->slots, node->operands[i]);
    slot->operands[i] = operand;
    slot->operand_values[i] = &operand->value;
    operand->last_user = slot;
    operand->is_kept |= operand->node->loop != node->loop || node_class(node) == CLASS_CONTROL;
  }
  if (node->op == OP_MEASURE || node->op == OP_LOOP || node->op == OP_WHILE)
    slot->symbol = bind_symbol(evaluator, node->attributes.symbol, node->op == OP_WHILE ? -1 : 0);
  if (node->op == OP_LOOP_END)
    slot->results = new_values(evaluator, node->operand_count - 1 - node->attributes.number);
  if (node->op == OP_DRAW) slot->draw = evaluator->draws++;
  if (node->op == OP_CALLBACK || node->op == OP_WHILE || node->op == OP_WHILE_END)
    slot->results = new_values(evaluator, node->operand_count);
  PUSH(arena, &evaluator->values, &slot->value);
  PUSH(arena, loop ? &loop->body : &evaluator->outermost, slot);
  map_put(arena, &evaluator->slots, node, slot);
}

static void plan(Evaluator *evaluator, Node *const *outputs, int output_count) {
  const Bindings *given = &evaluator->call->symbols;
  for (int i = 0; i < given->symbol_count; i++)
    bind_symbol(evaluator, given->symbols[i], given->symbol_values[i]);
  NodeList roots = {0};
  for (int i = 0; i < output_count; i++) PUSH(&evaluator->arena, &roots, outputs[i]);
  FOR_EACH (source, &evaluator->call->watched) PUSH(&evaluator->arena, &roots, *source);
  NodeList live = graph_live_nodes(&evaluator->arena, roots.items, roots.count);
  FOR_EACH (node, &live) add_slot(evaluator, *node);
  for (int i = 0; i < output_count; i++) {
    if (outputs[i]->loop) raise_error(TG_ERROR_ARGUMENT, "an output is inside a loop");
    ((Slot *)map_get(&evaluator->slots, outputs[i]))->is_kept = true;
  }
}

// ---- Single nodes ----

// Empties a value, and gives it the node's dtype and sizes.
static void size_like(const Evaluator *evaluator, Strided *value, const Node *node) {
  Bindings bindings = bindings_of(evaluator);
  value_release(value);
  *value = (Strided){.dtype = node->dtype, .rank = node->shape.rank};
  for (int axis = 0; axis < value->rank; axis++) {
    value->sizes[axis] = expr_evaluate(node_size(node, axis), &bindings);
    if (value->sizes[axis] < 0)
      raise_error(TG_ERROR_GUARD, "a size of %s is %" PRId64, node_type_text(node), value->sizes[axis]);
  }
}

static void replace(Strided *value, const Strided *with) {
  value_release(value);
  value_share(value, with);
}

static const void *input_elements(const ReferenceCall *call, const Node *input, const Strided *expected) {
  for (int i = 0; i < call->input_count; i++) {
    if (call->inputs[i] != input) continue;
    const Dense *given = &call->input_values[i];
    bool matches = given->dtype == expected->dtype && given->rank == expected->rank;
    for (int axis = 0; matches && axis < given->rank; axis++)
      matches = given->sizes[axis] == expected->sizes[axis];
    if (!matches)
      raise_error(TG_ERROR_SHAPE, "the value of input '%s' is not %s", input->attributes.name,
                  node_type_text(input));
    return given->data;
  }
  raise_error(TG_ERROR_ARGUMENT, "input '%s' has no value", input->attributes.name);
}

static void read_variable(Strided *value, Variable *variable) {
  value_allocate(value);
  variable_read(variable, value->data);
}

static void read_constant(Strided *value, const Node *constant) {
  Blob *deferred = deferred_elements(constant);
  if (deferred) blob_mark_evaluated(deferred);
  if (deferred && !blob_resident(deferred)) {
    value_allocate(value);
    blob_read(deferred, 0, blob_bytes(deferred), value->data);
  } else {
    value_wrap(value, deferred ? blob_resident(deferred) : constant->attributes.constant.data);
  }
}

static void evaluate_primitive(const ReferenceCall *call, const Evaluation *task) {
  const Node *node = task->node;
  switch (node->op) {
    case OP_INPUT: value_wrap(task->result, input_elements(call, node, task->result)); break;
    case OP_CONSTANT: read_constant(task->result, node); break;
    case OP_VARIABLE: read_variable(task->result, node->attributes.variable); break;
    case OP_FORMULA: evaluate_formula(task); break;
    case OP_CONCAT: evaluate_concat(task); break;
    case OP_GATHER: evaluate_gather(task); break;
    case OP_SCATTER: evaluate_scatter(task); break;
    case OP_REDUCE: evaluate_reduce(task); break;
    case OP_FOURIER: evaluate_fourier(task); break;
    case OP_SCAN: evaluate_scan(task); break;
    case OP_ARGSORT:
    case OP_SORT: evaluate_sort(task); break;
    case OP_ARG_EXTREME: evaluate_arg_extreme(task); break;
    case OP_SUPPRESS: evaluate_suppress(task); break;
    case OP_MATMUL: evaluate_matmul(task); break;
    case OP_CONV: evaluate_conv(task); break;
    case ANY_MOVEMENT: evaluate_movement(task); break;
    case ANY_ELEMENTWISE: evaluate_elementwise(task); break;
    case OP_PACKED_MATMUL:
    case ANY_CONTROL: raise_misplaced(node->op);
  }
}

static void run_primitive(Evaluator *evaluator, Slot *slot) {
  size_like(evaluator, &slot->value, slot->node);
  Evaluation task = {slot->node, slot->operand_values, &slot->value, bindings_of(evaluator),
                     &evaluator->scratch};
  evaluate_primitive(evaluator->call, &task);
  arena_free(&evaluator->scratch);
  for (int i = 0; i < slot->node->operand_count; i++) {
    Slot *operand = slot->operands[i];
    if (operand->last_user == slot && !operand->is_kept) value_release(&operand->value);
  }
}

// The results' values come first, and then row-major copies of the operands.
static void run_callback(const Evaluator *evaluator, const Slot *slot) {
  const Node *node = slot->node;
  int operand_count = node->attributes.number, result_count = node->operand_count - operand_count;
  tg_array arrays[MAX_CALLBACK_ARRAYS];
  for (int i = 0; i < node->operand_count; i++) {
    Strided *value = &slot->results[(i + result_count) % node->operand_count];
    size_like(evaluator, value, node->operands[i]);
    value_allocate(value);
    value_copy(value, slot->operand_values[i]);
    arrays[i] = tg_array_wrap(value->data, value->dtype, value->sizes, value->rank);
  }
  tg_error error;
  if (callback_run(node->attributes.callback, arrays, operand_count, &error)) raise_again(&error);
}

// ---- Loops ----

static void run_slots(Evaluator *evaluator, const SlotList *slots);

static void allocate_stack(const Evaluator *evaluator, Strided *stack, const Node *row, int64_t count) {
  size_like(evaluator, stack, row);
  for (int axis = stack->rank++; axis > 0; axis--) stack->sizes[axis] = stack->sizes[axis - 1];
  stack->sizes[0] = count;
  value_allocate(stack);
}

static void store_row(const Strided *stack, int64_t index, const Strided *row) {
  Strided to = *row;
  value_wrap(&to, stack->data + index * stack->steps[0]);
  value_copy(&to, row);
}

// Between iterations the states wait in the results, so that all of them change at once.
static void run_loop(Evaluator *evaluator, const Slot *end) {
  const Slot *loop = end->operands[0];
  int state_count = end->node->attributes.number, kept_count = end->node->operand_count - 1 - 2 * state_count;
  Slot *const *pairs = end->operands + 1, *const *kept = pairs + 2 * (ptrdiff_t)state_count;
  Strided *states = end->results, *stacks = end->results + state_count;
  Bindings bindings = bindings_of(evaluator);
  int64_t count = expr_evaluate(loop->node->attributes.symbol->symbol->extent, &bindings);
  for (ptrdiff_t i = 0; i < state_count; i++) replace(&states[i], pairs[2 * i]->operand_values[1]);
  for (int i = 0; i < kept_count; i++) allocate_stack(evaluator, &stacks[i], kept[i]->node, count);
  for (int64_t step = 0; step < count; step++) {
    evaluator->symbol_values.items[loop->symbol] = step;
    for (ptrdiff_t i = 0; i < state_count; i++) replace(&pairs[2 * i]->value, &states[i]);
    run_slots(evaluator, &loop->body);
    for (ptrdiff_t i = 0; i < state_count; i++) replace(&states[i], &pairs[2 * i + 1]->value);
    for (int i = 0; i < kept_count; i++) store_row(&stacks[i], step, &kept[i]->value);
  }
}

// Makes `pile` a vector of its elements and then those of `more`.
static void pile_up(Strided *pile, Strided *spare, const Strided *more) {
  int64_t count = 1, before = pile->sizes[0];
  for (int axis = 0; axis < more->rank; axis++) count *= more->sizes[axis];
  value_release(spare);
  *spare = (Strided){.dtype = more->dtype, .rank = 1, .sizes = {before + count}};
  value_allocate(spare);
  size_t width = (size_t)dtype_bytes(more->dtype);
  if (before) memcpy(spare->data, pile->data, (size_t)before * width);
  Strided to = *more;
  value_wrap(&to, spare->data + (size_t)before * width);
  if (count) value_copy(&to, more);
  replace(pile, spare);
}

// The values wait in the end's results, and the body reads them from the loop's.
static void run_while(Evaluator *evaluator, const Slot *end) {
  const Slot *loop = end->operands[0];
  int states = loop->node->operand_count, count = end->node->operand_count - 1;
  for (int i = 0; i < count; i++) {
    value_release(&end->results[i]);
    end->results[i] = (Strided){.dtype = end->node->operands[1 + i]->dtype, .rank = 1};
    if (i < states) replace(&end->results[i], loop->operand_values[i]);
  }
  for (int64_t step = 0; scalar_load(TG_BOOL, end->results[0].data).u; step++) {
    set_symbol(evaluator, loop, step);
    for (int i = 0; i < states; i++) replace(&loop->results[i], &end->results[i]);
    run_slots(evaluator, &loop->body);
    for (int i = 0; i < states; i++) replace(&end->results[i], end->operand_values[1 + i]);
    for (int i = states; i < count; i++)
      pile_up(&end->results[i], &end->results[count], end->operand_values[1 + i]);
  }
  evaluator->symbol_values.items[loop->symbol] = -1;
}

static void read_carried(const Evaluator *evaluator, Slot *slot) {
  size_like(evaluator, &slot->value, slot->node);
  value_reshape(&slot->value, &slot->operands[0]->results[slot->node->attributes.number]);
}

static void run_slots(Evaluator *evaluator, const SlotList *slots) {
  for (int i = 0; i < slots->count; i++) {
    Slot *slot = slots->items[i];
    switch (slot->node->op) {
      case OP_MEASURE:
        set_symbol(evaluator, slot, scalar_load(TG_I64, slot->operand_values[0]->data).i);
        break;
      case OP_MARKER:
      case OP_STOP_GRADIENT:
      case OP_KEY:
      case OP_RULED: replace(&slot->value, slot->operand_values[0]); break;
      case OP_RULE: break;
      case OP_PLACEHOLDER: refuse_placeholder(slot->node);
      case OP_DRAW:
        size_like(evaluator, &slot->value, slot->node);
        value_wrap(&slot->value, &slot->draw);
        break;
      case OP_WHILE_END: run_while(evaluator, slot); break;
      case OP_CARRIED: read_carried(evaluator, slot); break;
      case OP_WHILE:
      case OP_LOOP:

      case OP_LOOP_STATE: break;
      case OP_LOOP_END: run_loop(evaluator, slot); break;
      case OP_CALLBACK: run_callback(evaluator, slot); break;
      case OP_RETURNED:
      case OP_LOOP_RESULT:
        replace(&slot->value, &slot->operands[0]->results[slot->node->attributes.number]);
        break;
      case OP_INPUT ... OP_CONV: run_primitive(evaluator, slot);
    }
  }
}

// ---- Calls ----

static Dense take_result(Evaluator *evaluator, Arena *arena, const Node *output) {
  const Strided *value = &((const Slot *)map_get(&evaluator->slots, output))->value;
  Strided *row_major = new_values(evaluator, 1);
  size_like(evaluator, row_major, output);
  value_reshape(row_major, value);
  value_give(arena, row_major);
  Dense result = {.dtype = value->dtype, .rank = value->rank, .data = row_major->data};
  for (int axis = 0; axis < value->rank; axis++) result.sizes[axis] = value->sizes[axis];
  return result;
}

static void clean_up(Evaluator *evaluator) {
  FOR_EACH (value, &evaluator->values) value_release(*value);
  arena_free(&evaluator->scratch);
  arena_free(&evaluator->arena);
}

static void evaluate(Evaluator *evaluator, Arena *arena, Node *const *outputs, int count, Dense *results) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    clean_up(evaluator);
    raise_again(&error);
  }
  plan(evaluator, outputs, count);
  run_slots(evaluator, &evaluator->outermost);
  for (int i = 0; i < count; i++) results[i] = take_result(evaluator, arena, outputs[i]);
  trap_leave(&trap);
  clean_up(evaluator);
}

void reference_evaluate(Arena *arena, const ReferenceCall *call, Node *const *outputs, int output_count,
                        Dense *results) {
  ReferenceCall no_call = {0};
  Evaluator evaluator = {.call = call ? call : &no_call};
  evaluate(&evaluator, arena, outputs, output_count, results);
}
