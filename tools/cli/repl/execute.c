// Executes statements.
#include <inttypes.h>
#include <string.h>

#include "../terminal.h"
#include "commands.h"
#include "evaluate.h"

typedef enum { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN } Flow;

// `returned` gets a reference of its own.
static Flow execute(Session *session, const Node *node, Value **returned);

static Value *present_names(const Session *session) {
  return session->now.locals ? session->now.locals : session->globals;
}

// ---- What a statement shows ----

const char *announce_symbols(Session *session) {
  Value *symbols = session->new_symbols;
  if (!symbols->count) return "";
  const char *note =
      formatted(session, "(new symbol%s: %s)", symbols->count > 1 ? "s" : "", keys_text(session, symbols));
  container_clear(symbols);
  return note;
}

// Shows the text, if there is any, and the symbols that are new.
static void show(Session *session, const char *text) {
  const char *note = announce_symbols(session);
  if (!*text && !*note) return;
  write_text(stdout, text);
  if (*note)
    printf("%s%s%s%s", *text ? "   " : "", colour(stdout, COLOUR_FAINT), note, colour(stdout, COLOUR_NONE));
  putchar('\n');
  fflush(stdout);
}

static bool has_tall_item(const Value *tuple) {
  for (int i = 0; i < tuple->count; i++) {
    const Value *item = tuple->items[i];
    if (item->kind == VALUE_TENSOR && !item->lineage.is_open && tg_tensor_rank(item->tensor) > 1) return true;
  }
  return false;
}

// Several results are shown one below the other, where one line will not do.
static void show_value(Session *session, Value *value) {
  if (value->kind != VALUE_TUPLE || !has_tall_item(value)) {
    show(session, is_given(value) ? value_text(session, value, true) : "");
    return;
  }
  for (int i = 0; i < value->count; i++) {
    const char *label = value->keys ? name_text(session, value->keys[i]) : formatted(session, "[%d]", i);
    show(session, formatted(session, "%s:\n%s", label, value_text(session, value->items[i], true)));
  }
}

// A name that holds no values yet shows its type.
static void show_target(Session *session, const Node *target) {
  if (target->kind == NODE_INDEX) return;
  for (int i = 0; i < target->count; i++) show_target(session, target->children[i]);
  Value *value = target->kind == NODE_NAME ? container_find(session->globals, target->text) : NULL;
  if (value && (value->kind == VALUE_MODEL || (value->kind == VALUE_TENSOR && value->lineage.is_open)))
    show(session, formatted(session, "%s: %s", target->text, type_text(session, value)));
}

static bool is_shown(const Session *session, const Node *statement) {
  return !session->now.is_quiet && !statement->is_quiet;
}

// ---- Assignments ----

static void bind_name(Session *session, const char *name, Value *value) {
  note_binding(session, value, session->now.locals ? NULL : name);
  container_put(present_names(session), name, value);
}

static bool mentions(const Node *targets, const Node *name) {
  if (!targets || name->kind != NODE_NAME) return false;
  bool is_found = targets->kind == NODE_NAME && strcmp(targets->text, name->text) == 0;
  for (int i = 0; i < targets->count; i++) is_found |= mentions(targets->children[i], name);
  return is_found;
}

static void update_variable(Session *session, Value *variable, Value *value) {
  if (value->lineage.is_open)
    refuse(session, "this update depends on inputs; write step = assign(variable, value), and call step");
  operate(session, "assign", variable, value, NULL);
}

// Where NumPy would change what another name sees, giving this one a new tensor would be a silent difference.
static bool is_sole_holder(const Session *session, const Node *name, const Value *tensor) {
  enum { NAME_AND_STATEMENT = 2 };
  return name->kind == NODE_NAME && container_find(present_names(session), name->text) == tensor &&
         tensor->references <= NAME_AND_STATEMENT && !mentions(session->now.loop_target, name) &&
         strcmp(tg_tensor_op(tensor->tensor), "index") != 0;
}

static void assign_elements(Session *session, const Node *target, Value *tensor, Value *value) {
  if (!is_variable(tensor) && !is_sole_holder(session, target->children[0], tensor))
    refuse(session,
           "these elements are shared, and only a variable changes in place; assign to a copy, as after b = "
           "a.copy()");
  Value *changed = with_elements(session, tensor, evaluate_subscripts(session, target), value, "replace");
  if (is_variable(tensor))
    update_variable(session, tensor, changed);
  else
    bind_name(session, target->children[0]->text, changed);
}

static void assign_item(Session *session, const Node *target, Value *value) {
  Value *container = evaluate(session, target->children[0], AS_VALUE);
  stand_at(session, target);
  if (container->kind == VALUE_TENSOR) {
    assign_elements(session, target, container, value);
    return;
  }
  Value *key = evaluate(session, target->children[1], AS_INDEX);
  stand_at(session, target);
  if (target->count > 2) refuse(session, "%s takes one subscript", kind_text(container));
  store_item(session, container, key, value);
}

void assign(Session *session, const Node *target, Value *value) {
  if (target->kind == NODE_NAME) {
    bind_name(session, target->text, value);
  } else if (target->kind == NODE_INDEX) {
    assign_item(session, target, value);
  } else {
    stand_at(session, target);
    int64_t count = item_count(session, value);
    if (count != target->count)
      refuse(session, "there are %d names for %" PRId64 " values", target->count, count);
    Value *items = to_items(session, value, VALUE_TUPLE);
    for (int i = 0; i < target->count; i++) assign(session, target->children[i], items->items[i]);
  }
}

// In "a, b = input(...), input(...)" each input gets its own name.
static Value *evaluate_assigned(Session *session, const Node *target, const Node *node) {
  bool is_paired = target->kind == NODE_TUPLE && node->kind == NODE_TUPLE && target->count == node->count;
  for (int i = 0; is_paired && i < node->count; i++) is_paired = node->children[i]->kind != NODE_SPREAD;
  if (!is_paired) return evaluate_for(session, node, target->kind == NODE_NAME ? target->text : NULL);
  Value *tuple = value_new(session, VALUE_TUPLE);
  for (int i = 0; i < node->count; i++)
    container_add(tuple, evaluate_assigned(session, target->children[i], node->children[i]));
  return tuple;
}

static void execute_assignment(Session *session, const Node *node) {
  Value *value = evaluate_assigned(session, node->children[0], node->children[node->count - 1]);
  for (int i = 0; i < node->count - 1; i++) assign(session, node->children[i], value);
  for (int i = 0; is_shown(session, node) && i < node->count - 1; i++)
    show_target(session, node->children[i]);
}

// A variable changes in place; any other value is replaced.
static void execute_update(Session *session, const Node *node) {
  const Node *target = node->children[0];
  Value *old = evaluate(session, target, AS_VALUE);
  int mark = deferred_mark(session);
  Value *change = evaluate(session, node->children[1], AS_VALUE);
  stand_at(session, node);
  if (old->kind == VALUE_TENSOR && !is_variable(old) && mentions(session->now.loop_target, target))
    refuse(session,
           "only a variable changes in place, so this would not change the loop's item; make it with "
           "variable(...), or write '%s = ...' for a new tensor",
           target->text);
  Value *longer = old->kind == VALUE_LIST ? on_sequences(session, node->op, old, change) : NULL;
  Value *value =
      unwind_but(session, mark, longer ? longer : apply_binary(session, node->op, old, change, AS_VALUE));
  if (!is_variable(old)) {
    assign(session, target, value);
    if (is_shown(session, node)) show_target(session, target);
  } else {
    update_variable(session, old, value);
  }
}

// ---- Control ----

static Flow execute_if(Session *session, const Node *node, Value **returned) {
  int i = 0;
  while (i + 1 < node->count && !to_truth(session, evaluate(session, node->children[i], AS_VALUE))) i += 2;
  const Node *block = node->children[i + 1 < node->count ? i + 1 : i];
  return block ? execute(session, block, returned) : FLOW_ON;
}

// Returns whether there is another pass.
static bool begin_pass(Session *session, const Node *loop, Value *sequence, int64_t pass) {
  if (!sequence) return to_truth(session, evaluate(session, loop->children[0], AS_VALUE));
  stand_at(session, loop->children[1]);
  if (pass >= item_count(session, sequence)) return false;
  assign(session, loop->children[0], item_at(session, sequence, pass));
  return true;
}

static Flow execute_loop(Session *session, const Node *node, Value **returned) {
  Value *sequence = node->kind == NODE_FOR ? evaluate(session, node->children[1], AS_VALUE) : NULL;
  Activity before = session->now;
  LoopSigns outer = session->loop;
  session->now.is_quiet = true;
  if (sequence) session->now.loop_target = node->children[0];
  session->loop = (LoopSigns){0};
  Flow flow = FLOW_ON;
  for (int64_t pass = 0; flow == FLOW_ON || flow == FLOW_CONTINUE; pass++) {
    int mark = deferred_mark(session);
    int64_t start = session->clock;
    flow = begin_pass(session, node, sequence, pass)
               ? execute(session, node->children[node->count - 1], returned)
               : FLOW_BREAK;
    unwind(session, mark);
    if (flow == FLOW_ON || flow == FLOW_CONTINUE) end_pass(session, start);
  }
  session->now = before;
  session->loop = outer;
  return flow == FLOW_RETURN ? flow : FLOW_ON;
}

static void execute_assert(Session *session, const Node *node) {
  if (to_truth(session, evaluate(session, node->children[0], AS_VALUE))) return;
  Value *message = node->children[1] ? evaluate(session, node->children[1], AS_VALUE) : NULL;
  stand_at(session, node->children[0]);
  refuse(session, "%s", message ? value_text(session, message, false) : "this assertion failed");
}

static void execute_del(Session *session, const Node *node) {
  for (int i = 0; i < node->count; i++) {
    stand_at(session, node->children[i]);
    if (!container_remove(present_names(session), node->children[i]->text))
      refuse(session, "'%s' is not defined", node->children[i]->text);
  }
}

// ---- Any statement ----

static void execute_expression(Session *session, const Node *node) {
  Value *value = evaluate(session, node->children[0], AS_VALUE);
  // At Python's prompt exit, quit and help need no brackets.
  bool is_word = node->children[0]->kind == NODE_NAME && value->kind == VALUE_BUILTIN &&
                 (strcmp(value->builtin->name, "exit") == 0 || strcmp(value->builtin->name, "help") == 0);
  if (is_word) value = call(session, value, arguments_new(session));
  if (is_shown(session, node)) show_value(session, value);
}

static Flow execute_statement(Session *session, const Node *node, Value **returned) {
  switch (node->kind) {
    case NODE_EXPRESSION: execute_expression(session, node); break;
    case NODE_ASSIGN: execute_assignment(session, node); break;
    case NODE_UPDATE: execute_update(session, node); break;
    case NODE_DEF: bind_name(session, node->text, evaluate(session, node, AS_VALUE)); break;
    case NODE_ASSERT: execute_assert(session, node); break;
    case NODE_DEL: execute_del(session, node); break;
    case NODE_COMMAND: execute_command(session, node); break;
    case NODE_IF: return execute_if(session, node, returned);
    case NODE_WHILE:
    case NODE_FOR: return execute_loop(session, node, returned);
    case NODE_BREAK: return FLOW_BREAK;
    case NODE_CONTINUE: return FLOW_CONTINUE;
    case NODE_RETURN:
      *returned = value_retain(node->children[0] ? evaluate(session, node->children[0], AS_VALUE)
                                                 : none_value(session));
      return FLOW_RETURN;
    default: break;
  }
  return FLOW_ON;
}

static Flow execute(Session *session, const Node *node, Value **returned) {
  Flow flow = FLOW_ON;
  for (int i = 0; i < node->count && flow == FLOW_ON; i++) {
    int mark = deferred_mark(session);
    stand_at(session, node->children[i]);
    descend(session);
    flow = execute_statement(session, node->children[i], returned);
    ascend(session);
    if (!session->now.is_quiet) show(session, "");
    unwind(session, mark);
    renew_scope(session);
  }
  return flow;
}

Value *execute_block(Session *session, const Node *block) {
  Value *returned = NULL;
  execute(session, block, &returned);
  return returned ? defer(session, value_release, returned) : NULL;
}
