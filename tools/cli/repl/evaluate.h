// The parts of the evaluator. Every value that they return is deferred, and every fault is raised.
#pragma once

#include "value.h"

// ---- Expressions (evaluate.c) and statements (execute.c) ----

// Where an expression stands.
typedef enum {
  AS_VALUE,
  AS_INDEX,  // "/" of integers floors
  AS_SHAPE,  // so it does here, lists join and repeat as in Python, and a new name is a symbol
} Use;

Value *evaluate(Session *session, const Node *node, Use use);
// The same for a value that is about to get this name, which an input or a variable takes.
Value *evaluate_for(Session *session, const Node *node, const char *name);
// Those of a NODE_INDEX, in a tuple.
Value *evaluate_subscripts(Session *session, const Node *node);
// Returns what a `return` gave, else NULL.
Value *execute_block(Session *session, const Node *block);
// Gives a value to a name or an item, or its items to several.
void assign(Session *session, const Node *target, Value *value);
// Errors point here from now on, unless it lies in the prelude.
void stand_at(Session *session, const Node *node);
// "(new symbol: batch)", or "" if there is none since the last time.
const char *announce_symbols(Session *session);

// ---- Names (names.c) ----

Value *look_up(Session *session, const char *name, Use use);
// Only among what is always there; NULL if it is not.
Value *look_up_builtin(Session *session, const char *name);
// Also gives it to the name, if that is free and could be typed.
Value *declare_symbol(Session *session, const char *name);
// A list of every name that has a meaning; with `only_builtins`, but for the user's and the keywords.
Value *known_names(Session *session, bool only_builtins);
// "; did you mean 'relu'?", or "".
const char *suggestion(Session *session, const char *name, const Value *candidates);
// The keys as a list of strings, and as "a, b".
Value *keys_of(Session *session, const Value *container);
const char *keys_text(Session *session, const Value *container);

// ---- Operators (operators.c), members (members.c) and subscripts (indexing.c) ----

Value *apply_unary(Session *session, const char *spelling, Value *operand);
Value *apply_binary(Session *session, Operator op, Value *left, Value *right, Use use);
// Python's + and * of lists and tuples; NULL for any other operands.
Value *on_sequences(Session *session, Operator op, Value *left, Value *right);
// NULL when it has none of that name, which may then be a method.
Value *find_member(Session *session, Value *object, const char *name);
// A list of the names that find_member knows for it.
Value *member_names(Session *session, const Value *object);
Value *shape_of(Session *session, const Value *tensor);
// `subscripts` is a tuple.
Value *apply_index(Session *session, Value *object, Value *subscripts);
void store_item(Session *session, Value *container, Value *key, Value *item);
// A copy of the tensor, with the value broadcast to where the subscripts point. The mode is that of put_at.
Value *with_elements(Session *session, Value *tensor, Value *subscripts, Value *value, const char *mode);
// The method of x.at[...] that has this name, whose first arguments it adds.
Value *update_method(Session *session, Value *place, const char *name, Value *arguments);
// Raises if the item holds the container.
void check_no_cycle(Session *session, const Value *container, const Value *item);

// ---- Calls (calls.c) ----

typedef struct {
  Value *positional;   // a list
  Value *keywords;     // a dict
  const char *target;  // the name that the result is about to get, or NULL
} Arguments;

Arguments arguments_new(Session *session);
Value *evaluate_call(Session *session, const Node *node, Use use, const char *target);
Value *call(Session *session, Value *callee, Arguments arguments);
// A function that is always there, on arguments that end with NULL.
__attribute__((sentinel)) Value *call_builtin(Session *session, const char *name, ...);

// The parameters of anything that can be called, in the order of positional arguments.
enum { PARAMETER_LIMIT = 104 };

typedef struct {
  const char *name;
  const char *parameters[PARAMETER_LIMIT];
  bool is_required[PARAMETER_LIMIT];
  int count;
  int rest;             // the parameter that takes a list of further positional arguments, or -1
  bool takes_keywords;  // the last parameter takes a dict of further keywords
  bool takes_aliases;   // NumPy's and PyTorch's keywords stand for its own
} Signature;

// -1 when it has none.
int find_parameter(const Signature *signature, const char *keyword);
// Fills `given`, by parameter, from keywords and then checks that nothing is missing.
void bind_keywords(Session *session, const Signature *signature, const Value *keywords, Value **given);

// A function in C. The parameters are as :help shows them, and one that was left out is NULL.
struct Builtin {
  const char *name, *parameters;
  Value *(*call)(Session *session, Value **given);
  const char *summary;
};

// Each ends with an entry that has no name.
extern const Builtin general_builtins[], training_builtins[], custom_builtins[], file_builtins[],
    checkpoint_builtins[];
// NULL past the last.
const Builtin *builtin_at(int index);

// ---- The library's operations (operations.c) and NumPy's names for them (aliases.c) ----

Signature operation_signature(const tg_op *op);
// The attribute of this name, or -1.
int find_attribute(const tg_op *op, const char *name);
Value *call_operation(Session *session, const tg_op *op, Arguments arguments);
// On arguments in the order of its signature, which end with NULL.
__attribute__((sentinel)) Value *operate(Session *session, const char *name, ...);
// One value for each result of a tensor from the library, in a tuple.
Value *results_of(Session *session, tg_tensor *first, Lineage lineage);

typedef struct {
  const char *alias, *name;
} Alias;

extern const Alias function_aliases[];

// ---- Histories (history.c) ----

// That of a tensor made from these values, of any kind.
Lineage lineage_of(Session *session, Value *const *operands, int count);
// The same for a tensor with the values of that one, and no history.
Lineage lineage_after_cut(Session *session, Lineage lineage);
// Call when a name takes a value. A global's name becomes that of the tensor's layer.
void note_binding(Session *session, Value *value, const char *global_name);
// Raises for an open tensor; call before its values are computed.
void note_reading(Session *session, Value *tensor);
// Computes a tensor that is not open, with whatever it assigns, into a constant.
Value *compute(Session *session, Value *tensor);
// Call before these tensors' variables change.
void preserve_readers(Session *session, tg_tensor *const *changing, int count);
// Call after each pass of a loop, with the clock at its start.
void end_pass(Session *session, int64_t start);
// Raises if the gradient of `y` might pass through a cut on its way to `x`.
void check_history(Session *session, const Value *y, Value *x);

// ---- Programs (programs.c) ----

// The outputs of a tensor, a model or a container of tensors, and the inputs that they need.
typedef struct {
  tg_tensor **inputs, **outputs;
  int input_count, output_count;
  Value *values;  // the outputs, in a tuple
} Ports;

Ports ports_of(Session *session, Value *subject);
// Compiles on first need, and keeps the program with the value.
Compiled *compiled_of(Session *session, Value *subject);
// Sets the input or the symbol of this name; returns an input's array, or NULL.
const tg_array *bind_argument(Session *session, const Compiled *compiled, const char *name, Value *value);
bool has_symbol(const tg_program *program, const char *name);
// So that Ctrl-C can stop it. It is no longer watched once the deferred things are freed.
void watch_call(Session *session, tg_call *call);
Value *call_tensors(Session *session, Value *subject, Arguments arguments);

// ---- Custom gradients (custom.c) ----

Value *call_custom(Session *session, Value *custom, Arguments arguments);
