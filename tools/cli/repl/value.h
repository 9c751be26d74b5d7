// The values of the language. They are counted by references, and a new one's only reference is deferred.
#pragma once

#include "session.h"
#include "syntax.h"

typedef enum {
  VALUE_NONE,
  VALUE_BOOL,
  VALUE_INTEGER,
  VALUE_NUMBER,
  VALUE_SYMBOLIC,  // a size that depends on symbols
  VALUE_TEXT,
  VALUE_DTYPE,
  VALUE_TENSOR,
  VALUE_LIST,
  VALUE_TUPLE,  // its items may have keys, as a model's outputs do
  VALUE_DICT,
  VALUE_RANGE,  // items: start, stop, step
  VALUE_SLICE,  // the same
  VALUE_ELLIPSIS,
  VALUE_PLACE,     // items: the x of x.at, and then the subscripts of x.at[...]
  VALUE_FUNCTION,  // items: the defaults, by their parameters' names
  VALUE_BUILTIN,
  VALUE_OPERATION,
  VALUE_CUSTOM,  // items: a function, its gradient
  VALUE_MODEL,   // items: tuples of its inputs, outputs and variables
  VALUE_OPTIMIZER,
  VALUE_MODULE,  // "np", one of its parts, or "ops"
} ValueKind;

// What a tensor descends from; history.c keeps it.
typedef struct {
  bool is_open;  // on inputs or symbols, so it has no values until it is called
  bool reads_variables, assigns, is_random, from_named;
  bool is_stale;   // on something that was computed from variables, and has lost that history
  int64_t cut_at;  // when the last of its ancestors lost its history
  int depth;       // operations since values were last at hand
  // When a state, a row or a branch was begun; and the earliest of those on which it depends, or 0.
  int64_t begun_at, in_body_since;
} Lineage;

static inline bool can_compute(Lineage lineage) { return !lineage.is_open && !lineage.in_body_since; }

typedef struct {
  tg_program *program;
  tg_call *call;
  int64_t born;
} Compiled;

typedef struct Builtin Builtin;

struct Value {
  ValueKind kind;
  int references;
  union {
    int64_t integer;  // also a bool and a dtype
    double number;
    tg_expr *expr;
    char *text;  // also a module's name
    tg_tensor *tensor;
    const Node *definition;
    const Builtin *builtin;
    const tg_op *operation;
    tg_model *model;
    tg_optimizer *optimizer;
  };
  bool is_typed;  // a list as it was written between brackets
  bool is_named;  // a name has held it, or a container of it

  Value **items;
  char **keys;  // NULL, or one for each item
  int count, capacity;
  Compiled compiled;  // for tensors, alone or in a container, that have been called

  Lineage lineage;
  int64_t born;
  bool is_cut, is_differentiated;
  Session *session;
  Value *previous, *next;  // among the session's tensors, or else those that are being freed
};

Value *value_new(Session *session, ValueKind kind);
Value *value_retain(Value *value);
void value_release(void *value);
// Has a value last until the deferred things are freed, whatever happens to its owner. Returns it.
Value *value_hold(Session *session, Value *value);
// Frees all that was deferred since the mark, but for the value, which it returns.
Value *unwind_but(Session *session, int mark, Value *value);

Value *none_value(Session *session);
Value *bool_value(Session *session, bool truth);
Value *integer_value(Session *session, int64_t integer);
Value *number_value(Session *session, double number);
Value *text_value(Session *session, ValueKind kind, const char *text);
// These two raise the error of what is poisoned. A constant size becomes an integer.
Value *size_value(Session *session, tg_expr *expr);
Value *tensor_value(Session *session, tg_tensor *tensor, Lineage lineage);
// Gives a tensor's value another handle, which it checks.
void value_replace_tensor(Value *value, tg_tensor *tensor);
void compiled_free(Compiled *compiled);

// ---- Containers ---- They retain their items, and copy their keys.

// Returns the container.
Value *container_add(Value *container, Value *item);
// Replaces the item that has this key, if there is one.
void container_put(Value *container, const char *key, Value *item);
// NULL when it lacks the key.
Value *container_find(const Value *container, const char *key);
bool container_remove(Value *container, const char *key);
void container_clear(Value *container);

static inline bool is_whole(const Value *value) {
  return value->kind == VALUE_BOOL || value->kind == VALUE_INTEGER;
}
static inline bool is_numeric(const Value *value) { return is_whole(value) || value->kind == VALUE_NUMBER; }
static inline bool is_integral(const Value *value) {
  return is_whole(value) || value->kind == VALUE_SYMBOLIC;
}
static inline bool is_scalar(const Value *value) {
  return is_numeric(value) || value->kind == VALUE_SYMBOLIC;
}
static inline bool is_sequence(const Value *value) {
  return value->kind == VALUE_LIST || value->kind == VALUE_TUPLE;
}
static inline bool is_given(const Value *value) { return value && value->kind != VALUE_NONE; }
static inline bool is_variable(const Value *value) {
  return value->kind == VALUE_TENSOR && tg_is_variable(value->tensor);
}

// ---- Conversions (convert.c) ---- Each raises when the value is nothing of the kind.

bool to_truth(Session *session, Value *value);
int64_t to_integer(Session *session, Value *value);
double to_number(Session *session, Value *value);
tg_expr *to_expr(Session *session, Value *value);
const char *to_text(Session *session, const Value *value);
tg_dtype to_dtype(Session *session, const Value *value);
// False for a name that is no dtype's, in the library's spelling or NumPy's.
bool find_dtype(const char *name, tg_dtype *dtype);
const char *numpy_dtype_name(tg_dtype dtype);
static inline bool dtype_is_float(tg_dtype dtype) { return dtype >= TG_F16; }

// A tensor's value. Numbers become scalars that take their partner's dtype.
Value *to_tensor(Session *session, Value *value);
// The same in a dtype of the caller's choice, in which a list's numbers are stored directly.
Value *to_tensor_of(Session *session, Value *value, tg_dtype dtype);
// Whether it is a list or tuple that holds nothing but numbers and such lists, and something.
bool is_literal(Session *session, const Value *value);
// The elements of a tensor that is not open; the array is deferred.
const tg_array *to_array(Session *session, Value *value);
Value *array_element(Session *session, const tg_array *array, int64_t position);
// The only element of a tensor, as a number. Any other value is returned as it is.
// The same values, from which reading assigns nothing.
Value *to_shown(Session *session, Value *value);
Value *to_item(Session *session, Value *value);

// The handles of a container's items.
tg_tensor **tensors_in(Session *session, const Value *container);

// What `for` goes through.
int64_t item_count(Session *session, Value *sequence);
Value *item_at(Session *session, Value *sequence, int64_t index);
// A new list or tuple of them.
Value *to_items(Session *session, Value *sequence, ValueKind kind);

// ---- Text (value_text.c) ---- It is deferred.

// "a list", for errors.
const char *kind_text(const Value *value);
// "f32[batch, 8]" for a tensor; for other values, as little as tells them apart.
const char *type_text(Session *session, Value *value);
// What print writes; with `as_typed`, strings have quotes.
const char *value_text(Session *session, Value *value, bool as_typed);
// The name itself if it could be typed as one, else in quotes.
const char *name_text(Session *session, const char *name);
// By the part of Python's format specifications that is for numbers and alignment.
const char *format_text(Session *session, Value *value, const char *specification);
