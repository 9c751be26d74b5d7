// Evaluates expressions.
#include "evaluate.h"

#include <string.h>

void stand_at(Session *session, const Node *node) {
  if (!node->place.source->is_prelude) session->now.place = node->place;
}

// ---- Containers and strings ----

static Value *evaluate_items(Session *session, const Node *node, ValueKind kind, Use use) {
  Value *container = value_new(session, kind);
  container->is_typed = kind == VALUE_LIST;
  for (int i = 0; i < node->count; i++) {
    const Node *child = node->children[i];
    int mark = deferred_mark(session);
    Value *item = child ? evaluate(session, child, use) : none_value(session);
    bool is_spread = child && child->kind == NODE_SPREAD;
    for (int j = 0; is_spread && j < item->count; j++) container_add(container, item->items[j]);
    if (!is_spread) container_add(container, item);
    unwind(session, mark);
  }
  return container;
}

static Value *evaluate_dict(Session *session, const Node *node) {
  Value *dict = value_new(session, VALUE_DICT);
  for (int i = 0; i < node->count; i += 2) {
    const char *key = to_text(session, evaluate(session, node->children[i], AS_VALUE));
    container_put(dict, key, evaluate(session, node->children[i + 1], AS_VALUE));
  }
  return dict;
}

// Its names are its own, so it works on a copy of the locals.
static Value *evaluate_comprehension(Session *session, const Node *node) {
  Value *sequence = evaluate(session, node->children[2], AS_VALUE), *list = value_new(session, VALUE_LIST);
  Value *outer = session->now.locals, *locals = value_new(session, VALUE_DICT);
  for (int i = 0; outer && i < outer->count; i++) container_put(locals, outer->keys[i], outer->items[i]);
  session->now.locals = locals;
  for (int64_t i = 0; i < item_count(session, sequence); i++) {
    int mark = deferred_mark(session);
    assign(session, node->children[1], item_at(session, sequence, i));
    if (!node->children[3] || to_truth(session, evaluate(session, node->children[3], AS_VALUE)))
      container_add(list, evaluate(session, node->children[0], AS_VALUE));
    unwind(session, mark);
  }
  session->now.locals = outer;
  return list;
}

static Value *evaluate_format(Session *session, const Node *node) {
  Writer *writer = writer_new(session);
  for (int i = 0; i < node->count; i++) {
    const Node *part = node->children[i];
    bool is_field = part->kind == NODE_FIELD;
    Value *value = evaluate(session, is_field ? part->children[0] : part, AS_VALUE);
    fputs(format_text(session, value, is_field ? part->text : ""), writer->stream);
  }
  return text_value(session, VALUE_TEXT, writer_text(writer));
}

// ---- Operators ----

static Value *evaluate_unary(Session *session, const Node *node, Use use) {
  Value *operand = evaluate(session, node->children[0], use);
  stand_at(session, node);
  return apply_unary(session, node->text, operand);
}

static Value *evaluate_binary(Session *session, const Node *node, Use use) {
  Value *left = evaluate(session, node->children[0], use), *right = evaluate(session, node->children[1], use);
  stand_at(session, node);
  return apply_binary(session, node->op, left, right, use);
}

// Whether `left` settles "left and ..." or "left or ...". A condition on symbols never does.
static bool settles(Session *session, Value *left, bool is_and) {
  return left->kind != VALUE_SYMBOLIC && to_truth(session, left) != is_and;
}

static Value *joined(Session *session, Value *left, Value *right, bool is_and) {
  if (left->kind != VALUE_SYMBOLIC) return right;
  return size_value(session, (is_and ? tg_expr_and : tg_expr_or)(left->expr, to_expr(session, right)));
}

static Value *evaluate_logic(Session *session, const Node *node, Use use) {
  Value *left = evaluate(session, node->children[0], use);
  if (settles(session, left, node->kind == NODE_AND)) return left;
  return joined(session, left, evaluate(session, node->children[1], use), node->kind == NODE_AND);
}

static Value *evaluate_comparison(Session *session, const Node *node, Use use) {
  if (use == AS_INDEX) use = AS_VALUE;  // it makes a mask, and no position: x[x > 1 / 2]

  Value *left = evaluate(session, node->children[0], use), *result = bool_value(session, true);
  for (int i = 1; i < node->count && !settles(session, result, true); i++) {
    const Node *link = node->children[i];
    Value *right = evaluate(session, link->children[1], use);
    stand_at(session, link);
    Value *answer = apply_binary(session, link->op, left, right, use);
    result = joined(session, result, link->is_negated ? apply_unary(session, "not", answer) : answer, true);
    left = right;
  }
  return result;
}

static Value *evaluate_conditional(Session *session, const Node *node, Use use) {
  Value *condition = evaluate(session, node->children[1], use);
  if (condition->kind != VALUE_SYMBOLIC)
    return evaluate(session, node->children[to_truth(session, condition) ? 0 : 2], use);
  Value *then = evaluate(session, node->children[0], use),
        *otherwise = evaluate(session, node->children[2], use);
  stand_at(session, node);
  if (!is_integral(then) || !is_integral(otherwise))
    return operate(session, "where", condition, then, otherwise, NULL);
  return size_value(session,
                    tg_expr_select(condition->expr, to_expr(session, then), to_expr(session, otherwise)));
}

// ---- Members and subscripts ----

static Value *evaluate_member(Session *session, const Node *node) {
  Value *object = evaluate(session, node->children[0], AS_VALUE);
  stand_at(session, node);
  Value *member = find_member(session, object, node->text);
  if (member) return member;
  if (object->kind != VALUE_MODULE && look_up_builtin(session, node->text))
    refuse(session, "'%s' is a method; call it as .%s()", node->text, node->text);
  refuse(session, "%s has no '%s'%s", kind_text(object), node->text,
         suggestion(session, node->text, member_names(session, object)));
}

Value *evaluate_subscripts(Session *session, const Node *node) {
  Value *subscripts = value_new(session, VALUE_TUPLE);
  for (int i = 1; i < node->count; i++)
    container_add(subscripts, evaluate(session, node->children[i], AS_INDEX));
  stand_at(session, node);
  bool is_packed = subscripts->count == 1 && subscripts->items[0]->kind == VALUE_TUPLE;
  return is_packed ? subscripts->items[0] : subscripts;
}

static Value *evaluate_index(Session *session, const Node *node) {
  Value *object = evaluate(session, node->children[0], AS_VALUE);
  return apply_index(session, object, evaluate_subscripts(session, node));
}

// ---- Functions ----

static Value *evaluate_function(Session *session, const Node *node) {
  if (session->now.locals)
    refuse(session,
           "a function sees only its own names and the global ones, so it cannot be made inside another or "
           "in a comprehension");
  Value *function = value_new(session, VALUE_FUNCTION);
  function->definition = node;
  source_retain(node->place.source);
  for (int i = 1; i < node->count; i++) {
    const Node *parameter = node->children[i];
    if (parameter->count)
      container_put(function, parameter->text, evaluate(session, parameter->children[0], AS_VALUE));
  }
  return function;
}

// ---- Any expression ----

static Value *evaluate_node(Session *session, const Node *node, Use use, const char *target) {
  switch (node->kind) {
    case NODE_ELLIPSIS: return value_new(session, VALUE_ELLIPSIS);
    case NODE_BOOL: return bool_value(session, node->integer);
    case NODE_INTEGER: return integer_value(session, node->integer);
    case NODE_NUMBER: return number_value(session, node->number);
    case NODE_STRING: return text_value(session, VALUE_TEXT, node->text);
    case NODE_NAME: return look_up(session, node->text, use);
    case NODE_FORMAT: return evaluate_format(session, node);
    case NODE_LIST: return evaluate_items(session, node, VALUE_LIST, use);
    case NODE_TUPLE: return evaluate_items(session, node, VALUE_TUPLE, use);
    case NODE_SLICE: return evaluate_items(session, node, VALUE_SLICE, use);
    case NODE_DICT: return evaluate_dict(session, node);
    case NODE_COMPREHENSION: return evaluate_comprehension(session, node);
    case NODE_SPREAD: return to_items(session, evaluate(session, node->children[0], AS_VALUE), VALUE_LIST);
    case NODE_UNARY: return evaluate_unary(session, node, use);
    case NODE_BINARY: return evaluate_binary(session, node, use);
    case NODE_COMPARISON: return evaluate_comparison(session, node, use);
    case NODE_AND:
    case NODE_OR: return evaluate_logic(session, node, use);
    case NODE_CONDITIONAL: return evaluate_conditional(session, node, use);
    case NODE_CALL: return evaluate_call(session, node, use, target);
    case NODE_MEMBER: return evaluate_member(session, node);
    case NODE_INDEX: return evaluate_index(session, node);
    case NODE_DEF: return evaluate_function(session, node);
    default: return none_value(session);
  }
}

// Only the result outlives its expression, so the live tensors are those that the program can still reach.
static Value *evaluate_as(Session *session, const Node *node, Use use, const char *target) {
  int mark = deferred_mark(session);
  stand_at(session, node);
  descend(session);
  Value *value = evaluate_node(session, node, use, target);
  ascend(session);
  stand_at(session, node);
  return unwind_but(session, mark, value);
}

Value *evaluate(Session *session, const Node *node, Use use) { return evaluate_as(session, node, use, NULL); }

Value *evaluate_for(Session *session, const Node *node, const char *name) {
  return evaluate_as(session, node, AS_VALUE, name);
}
