// What a name means: a local, a global, something that is always there, or a new symbol.
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "evaluate.h"
#include "lexer.h"

static const struct {
  const char *name;
  double number;
} constants[] = {{"pi", M_PI}, {"inf", INFINITY}, {"nan", NAN}, {0}};

static const char *const modules[] = {"np", "ops", "random", "linalg", NULL};

const Builtin *builtin_at(int index) {
  const Builtin *const families[] = {general_builtins, training_builtins,   custom_builtins,
                                     file_builtins,    checkpoint_builtins, NULL};
  for (const Builtin *const *family = families; *family; family++)
    for (const Builtin *builtin = *family; builtin->name; builtin++)
      if (index-- == 0) return builtin;
  return NULL;
}

// The prelude and the builtins come first, since some give an operation NumPy's arguments.
static Value *find_function(Session *session, const char *name) {
  Value *function = container_find(session->prelude, name);
  if (function) return value_hold(session, function);
  const Builtin *builtin;
  for (int i = 0; (builtin = builtin_at(i)) && strcmp(builtin->name, name) != 0;) i++;
  const tg_op *operation = builtin ? NULL : tg_op_find(name);
  if (!builtin && !operation) return NULL;
  function = value_new(session, builtin ? VALUE_BUILTIN : VALUE_OPERATION);
  if (builtin) function->builtin = builtin;
  if (operation) function->operation = operation;
  return function;
}

Value *look_up_builtin(Session *session, const char *name) {
  Value *value = find_function(session, name);
  for (const Alias *alias = function_aliases; !value && alias->alias; alias++)
    if (strcmp(alias->alias, name) == 0) value = find_function(session, alias->name);
  for (int i = 0; !value && constants[i].name; i++)
    if (strcmp(constants[i].name, name) == 0) value = number_value(session, constants[i].number);
  for (int i = 0; !value && modules[i]; i++)
    if (strcmp(modules[i], name) == 0) value = text_value(session, VALUE_MODULE, name);
  tg_dtype dtype;
  if (value || !find_dtype(name, &dtype)) return value;
  value = value_new(session, VALUE_DTYPE);
  value->integer = dtype;
  return value;
}

Value *declare_symbol(Session *session, const char *name) {
  Value *symbol = size_value(session, tg_expr_symbol(session->context, name));
  if (name[name_length(name)] || container_find(session->globals, name)) return symbol;
  container_put(session->globals, name, symbol);
  container_put(session->new_symbols, name, symbol);
  return symbol;
}

// In a shape a function's name is free to be a symbol, so that no new operation can break a script.
Value *look_up(Session *session, const char *name, Use use) {
  Value *value = session->now.locals ? container_find(session->now.locals, name) : NULL;
  if (!value && !session->now.is_in_prelude) value = container_find(session->globals, name);
  if (value) return value_hold(session, value);
  tg_dtype dtype;
  bool is_dtype = find_dtype(name, &dtype) || strcmp(name, "int") == 0 || strcmp(name, "float") == 0;
  if (use == AS_SHAPE && !is_dtype) return declare_symbol(session, name);
  value = look_up_builtin(session, name);
  if (value) return value;
  const char *hint = suggestion(session, name, known_names(session, false));
  if (!*hint && use == AS_INDEX) hint = formatted(session, "; symbol(\"%s\") makes it a size", name);
  refuse(session, "'%s' is not defined%s", name, hint);
}

// ---- Lists of names ----

static void add_name(Session *session, Value *names, const char *name) {
  container_add(names, text_value(session, VALUE_TEXT, name));
}

static void add_keys(Session *session, Value *names, const Value *container) {
  for (int i = 0; container && container->keys && i < container->count; i++)
    add_name(session, names, container->keys[i]);
}

Value *keys_of(Session *session, const Value *container) {
  Value *names = value_new(session, VALUE_LIST);
  add_keys(session, names, container);
  return names;
}

const char *keys_text(Session *session, const Value *container) {
  Writer *writer = writer_new(session);
  for (int i = 0; container->keys && i < container->count; i++)
    fprintf(writer->stream, "%s%s", i ? ", " : "", name_text(session, container->keys[i]));
  return container->keys && container->count ? writer_text(writer) : "none";
}

Value *known_names(Session *session, bool only_builtins) {
  Value *names = keys_of(session, only_builtins ? NULL : session->now.locals);
  add_keys(session, names, only_builtins ? NULL : session->globals);
  for (int i = 0; tg_op_at(i); i++) add_name(session, names, tg_op_name(tg_op_at(i)));
  for (int i = 0; session->prelude->keys && i < session->prelude->count; i++)
    if (session->prelude->keys[i][0] != '_') add_name(session, names, session->prelude->keys[i]);
  for (int i = 0; builtin_at(i); i++) add_name(session, names, builtin_at(i)->name);
  for (const Alias *alias = function_aliases; alias->alias; alias++) add_name(session, names, alias->alias);
  for (int i = 0; constants[i].name; i++) add_name(session, names, constants[i].name);
  for (tg_dtype dtype = 0; tg_dtype_name(dtype); dtype++) {
    add_name(session, names, tg_dtype_name(dtype));
    add_name(session, names, numpy_dtype_name(dtype));
  }
  for (int i = 0; !only_builtins && keyword_at(i); i++) add_name(session, names, keyword_at(i));
  return names;
}

// ---- Suggestions ----

enum { LONGEST_COMPARED = 40 };

static int least(int a, int b) { return a < b ? a : b; }

// How many letters must be added, dropped, changed or swapped with a neighbour, whatever their case.
static int edit_distance(const char *a, const char *b) {
  int rows = (int)strlen(a), columns = (int)strlen(b), costs[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
  if (rows > LONGEST_COMPARED || columns > LONGEST_COMPARED) return LONGEST_COMPARED;
  for (int i = 0; i <= rows; i++) {
    for (int j = 0; j <= columns; j++) {
      int cost = i + j;
      if (i && j) {
        bool differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
        cost = least(costs[i - 1][j - 1] + differs, 1 + least(costs[i - 1][j], costs[i][j - 1]));
      }
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost = least(cost, costs[i - 2][j - 2] + 1);
      costs[i][j] = cost;
    }
  }
  return costs[rows][columns];
}

const char *suggestion(Session *session, const char *name, const Value *candidates) {
  const char *best = NULL;
  int bound = least(3, ((int)strlen(name) + 1) / 3) + 1;
  for (int i = 0; i < candidates->count; i++) {
    int distance = edit_distance(name, candidates->items[i]->text);
    if (distance >= bound) continue;
    bound = distance;
    best = candidates->items[i]->text;
  }
  return best ? formatted(session, "; did you mean '%s'?", best) : "";
}
