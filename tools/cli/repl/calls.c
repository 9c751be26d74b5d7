// Calls: evaluating the arguments, and matching them to parameters.
#include <stdarg.h>
#include <string.h>

#include "evaluate.h"

Arguments arguments_new(Session *session) {
  return (Arguments){value_new(session, VALUE_LIST), value_new(session, VALUE_DICT), NULL};
}

// ---- Signatures ----

static Signature function_signature(const Value *function) {
  const Node *definition = function->definition;
  Signature signature = {definition->text, .rest = -1, .takes_aliases = definition->place.source->is_prelude};
  for (; signature.count < definition->count - 1; signature.count++) {
    signature.parameters[signature.count] = definition->children[signature.count + 1]->text;
    signature.is_required[signature.count] = !definition->children[signature.count + 1]->count;
  }
  return signature;
}

// parameters = (("*" | "**")? name ("=" default)? ", "?)*
static Signature builtin_signature(Session *session, const Builtin *builtin) {
  Signature signature = {builtin->name, .rest = -1, .takes_aliases = true};
  char *text = strcpy(temporary(session, strlen(builtin->parameters) + 1, 1), builtin->parameters), *rest;
  for (char *name = strtok_r(text, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
    size_t stars = strspn(name, "*");
    if (stars == 1) signature.rest = signature.count;
    signature.takes_keywords = stars == 2;
    signature.is_required[signature.count] = !stars && !strchr(name, '=');
    name[strcspn(name, "=")] = '\0';
    signature.parameters[signature.count++] = name + stars;
  }
  return signature;
}

static int exact_parameter(const Signature *signature, const char *name) {
  for (int i = 0; i < signature->count - signature->takes_keywords; i++)
    if (i != signature->rest && strcmp(signature->parameters[i], name) == 0) return i;
  return -1;
}

int find_parameter(const Signature *signature, const char *keyword) {
  int found = exact_parameter(signature, keyword);
  for (int i = 0; found < 0 && signature->takes_aliases && tg_op_synonym(keyword, i); i++)
    found = exact_parameter(signature, tg_op_synonym(keyword, i));
  return found;
}

_Noreturn static void refuse_keyword(Session *session, const Signature *signature, const char *keyword) {
  Value *names = value_new(session, VALUE_DICT);
  for (int i = 0; i < signature->count; i++)
    container_put(names, signature->parameters[i], none_value(session));
  const char *hint = suggestion(session, keyword, keys_of(session, names));
  refuse(session, "%s has no parameter '%s'%s", signature->name, keyword,
         *hint ? hint : formatted(session, "; it has %s", keys_text(session, names)));
}

void bind_keywords(Session *session, const Signature *signature, const Value *keywords, Value **given) {
  Value *further =
      signature->takes_keywords ? given[signature->count - 1] = value_new(session, VALUE_DICT) : NULL;
  for (int i = 0; i < keywords->count; i++) {
    int parameter = find_parameter(signature, keywords->keys[i]);
    if (parameter < 0 && !further) refuse_keyword(session, signature, keywords->keys[i]);
    if (parameter >= 0 && given[parameter])
      refuse(session, "%s got '%s' twice", signature->name, keywords->keys[i]);
    if (parameter < 0)
      container_put(further, keywords->keys[i], keywords->items[i]);
    else
      given[parameter] = keywords->items[i];
  }
  for (int i = 0; i < signature->count; i++)
    if (signature->is_required[i] && !given[i])
      refuse(session, "%s needs '%s'", signature->name, signature->parameters[i]);
}

// Returns the argument of each parameter, or NULL.
static Value **bind_arguments(Session *session, const Signature *signature, Arguments arguments) {
  Value **given = temporary(session, (size_t)signature->count, sizeof(Value *));
  int most = signature->rest < 0 ? signature->count - signature->takes_keywords : signature->rest;
  if (signature->rest >= 0)
    given[signature->rest] = value_new(session, VALUE_TUPLE);
  else if (arguments.positional->count > most)
    refuse(session, "%s takes at most %d arguments, and got %d", signature->name, most,
           arguments.positional->count);
  for (int i = 0; i < arguments.positional->count; i++) {
    if (i < most) given[i] = arguments.positional->items[i];
    if (i >= most) container_add(given[most], arguments.positional->items[i]);
  }
  bind_keywords(session, signature, arguments.keywords, given);
  return given;
}

// ---- Calling ----

static Value *locals_for(Session *session, const Value *function, Arguments arguments) {
  Signature signature = function_signature(function);
  Value **given = bind_arguments(session, &signature, arguments), *locals = value_new(session, VALUE_DICT);
  for (int i = 0; i < signature.count; i++) {
    Value *value = given[i] ? given[i] : container_find(function, signature.parameters[i]);
    if (!signature.takes_aliases) note_binding(session, value, NULL);
    container_put(locals, signature.parameters[i], value);
  }
  return locals;
}

static Value *call_function(Session *session, const Value *function, Arguments arguments) {
  Activity before = session->now;
  session->now.locals = locals_for(session, function, arguments);
  session->now.is_in_prelude = function->definition->place.source->is_prelude;
  session->now.loop_target = NULL;
  session->now.is_quiet = true;
  Value *result = execute_block(session, function->definition->children[0]);
  session->now = before;
  return result ? result : none_value(session);
}

static Value **builtin_arguments(Session *session, const Builtin *builtin, Arguments arguments) {
  Signature signature = builtin_signature(session, builtin);
  return bind_arguments(session, &signature, arguments);
}

Value *call(Session *session, Value *callee, Arguments arguments) {
  switch (callee->kind) {
    case VALUE_FUNCTION: return call_function(session, callee, arguments);
    case VALUE_BUILTIN:
      return callee->builtin->call(session, builtin_arguments(session, callee->builtin, arguments));
    case VALUE_OPERATION: return call_operation(session, callee->operation, arguments);

    case VALUE_CUSTOM: return call_custom(session, callee, arguments);
    case VALUE_DTYPE:
      if (arguments.positional->count != 1 || arguments.keywords->count)
        refuse(session, "a dtype converts one value");
      return to_tensor_of(session, arguments.positional->items[0], (tg_dtype)callee->integer);
    case VALUE_TENSOR:
    case VALUE_LIST:
    case VALUE_TUPLE:
    case VALUE_DICT:
    case VALUE_MODEL: return call_tensors(session, callee, arguments);
    default: refuse(session, "%s cannot be called", kind_text(callee));
  }
}

Value *call_builtin(Session *session, const char *name, ...) {
  Arguments arguments = arguments_new(session);
  va_list list;
  va_start(list, name);
  for (Value *argument; (argument = va_arg(list, Value *));) container_add(arguments.positional, argument);
  va_end(list);
  return call(session, look_up_builtin(session, name), arguments);
}

// ---- Evaluating a call ----

// x.f(...) is f(x, ...), for every f that is always there.
static Value *evaluate_callee(Session *session, const Node *node, Value *positional) {
  if (node->kind == NODE_NAME) {
    Value *value = evaluate(session, node, AS_VALUE);
    Value *hidden = value->kind == VALUE_SYMBOLIC ? look_up_builtin(session, node->text) : NULL;
    return hidden ? hidden : value;
  }
  if (node->kind != NODE_MEMBER) return evaluate(session, node, AS_VALUE);
  Value *object = evaluate(session, node->children[0], AS_VALUE);
  stand_at(session, node);
  if (object->kind == VALUE_PLACE) return update_method(session, object, node->text, positional);
  bool is_module = object->kind == VALUE_MODULE, has_own = is_module || object->kind == VALUE_MODEL;
  Value *member = has_own ? find_member(session, object, node->text) : NULL;
  Value *method = member || is_module ? NULL : look_up_builtin(session, node->text);
  if (method) container_add(positional, object);
  if (!member) member = method ? method : find_member(session, object, node->text);
  if (member) return member;
  refuse(session, "there is no function '%s'%s", node->text,
         suggestion(session, node->text, known_names(session, true)));
}

// Where the library's and the prelude's functions take a shape.
typedef struct {
  int operands;  // the arguments before any that can be one
  int position;  // -1 if it takes none
  bool takes_rest;
} ShapePlace;

static ShapePlace shape_place(Session *session, const Value *callee) {
  Signature signature = {0};
  if (callee->kind == VALUE_OPERATION) signature = operation_signature(callee->operation);
  if (callee->kind == VALUE_FUNCTION) signature = function_signature(callee);
  if (callee->kind == VALUE_BUILTIN) signature = builtin_signature(session, callee->builtin);
  ShapePlace place = {.position = -1};
  for (int i = 0; signature.takes_aliases && i < signature.count; i++)
    if (strcmp(signature.parameters[i], "shape") == 0) place.position = i;
  if (callee->kind == VALUE_OPERATION) place.operands = tg_op_required_operands(callee->operation);
  int next = place.position + 1;
  place.takes_rest = next >= signature.count || strcmp(signature.parameters[next], "dtype") == 0;
  return place;
}

// Sizes may follow each other, as in zeros(n, 3), unless a list has given them all.
static bool is_shape(ShapePlace *place, const Node *argument, int position) {
  if (place->position < 0) return false;
  if (argument->kind == NODE_KEYWORD)
    return strcmp(argument->text, "shape") == 0 || strcmp(argument->text, "size") == 0;
  bool is_list = (argument->kind == NODE_LIST || argument->kind == NODE_TUPLE) && position >= place->operands;
  bool is_size = position == place->position || (position > place->position && place->takes_rest);
  if (is_list) place->position = -1;
  return is_list || is_size;
}

// The arguments of min and max stand where the call does.
static bool passes_use(const Node *callee) {
  return callee->kind == NODE_NAME && (strcmp(callee->text, "min") == 0 || strcmp(callee->text, "max") == 0);
}

Value *evaluate_call(Session *session, const Node *node, Use use, const char *target) {
  Arguments arguments = arguments_new(session);
  arguments.target = target;
  Value *callee = evaluate_callee(session, node->children[0], arguments.positional);
  ShapePlace place = shape_place(session, callee);
  if (!passes_use(node->children[0])) use = AS_VALUE;
  for (int i = 1; i < node->count; i++) {
    const Node *argument = node->children[i];
    bool is_keyword = argument->kind == NODE_KEYWORD;
    Value *value = evaluate(session, is_keyword ? argument->children[0] : argument,
                            is_shape(&place, argument, arguments.positional->count) ? AS_SHAPE : use);
    if (is_keyword && container_find(arguments.keywords, argument->text))
      refuse(session, "'%s' is given twice", argument->text);
    if (is_keyword) container_put(arguments.keywords, argument->text, value);
    for (int j = 0; !is_keyword && j < (argument->kind == NODE_SPREAD ? value->count : 1); j++)
      container_add(arguments.positional, argument->kind == NODE_SPREAD ? value->items[j] : value);
  }
  stand_at(session, node);
  return call(session, callee, arguments);
}
