// The public operations. Each is defined once, by an OPERATION beside its composition. Its typed function
// only packs the arguments and applies that row, so that errors, layers and scalars are dealt with in
// apply.c.
#pragma once

#include "base/integer.h"
#include "context/tensor.h"
#include "ops/build.h"
#include "tgjit/lazy.h"
#include "tgjit/training.h"

// Rows leave out the fields that they do not use.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

enum { MAX_OPERANDS = 9, MAX_ATTRIBUTES = 8 };

// ---- Rows ----

// The declaration of an attribute.
typedef struct {
  const char *name;
  tg_attribute_kind kind;
  enum { REQUIRED, OPTIONAL } presence;
  double fallback;             // for an optional flag, integer, number, dtype or choice
  const char *const *choices;  // ends with NULL
} Parameter;

#define FLAG(name, fallback) {name, TG_ATTRIBUTE_FLAG, OPTIONAL, fallback}
#define INTEGER(name, fallback) {name, TG_ATTRIBUTE_INTEGER, OPTIONAL, fallback}
#define NUMBER(name, fallback) {name, TG_ATTRIBUTE_NUMBER, OPTIONAL, fallback}
#define CHOICE(name, choices) {name, TG_ATTRIBUTE_CHOICE, OPTIONAL, 0, choices}
#define AXIS(fallback) INTEGER("axis", fallback)
#define DTYPE(fallback) {"dtype", TG_ATTRIBUTE_DTYPE, OPTIONAL, fallback}
#define AXES {"axes", TG_ATTRIBUTE_INTEGERS, OPTIONAL}
#define KEEP FLAG("keep", false)
#define SHAPE {"shape", TG_ATTRIBUTE_EXPRS}

// What a builder works from, in the order of its row. An operand that was left out is NULL.
typedef struct {
  const tg_op *op;
  tg_context *context;
  Graph *graph;
  Node **operands;
  tg_tensor *const *tensors;  // the same as they were given, without those left out at the end
  int operand_count;
  Attribute values[MAX_ATTRIBUTES];  // of the declared kinds; flags, dtypes and choices are integers
  NodeList further_results;
  const void *data;  // from apply_with
} Application;

// What becomes of weak scalars.
typedef enum {
  SCALARS_SETTLE,  // they take their partner's dtype, and without one become f32 and i64
  SCALARS_STAY,    // without one, the result is a weak scalar too
  SCALARS_REAL,    // the same, computed in f64; and beside a partner, integers become floats
  SCALARS_APART,   // they are left as f64 and i64
  SCALARS_MAKE,    // the result is one, whatever the operands are
} ScalarRule;

struct tg_op {
  const char *name, *summary;
  Node *(*build)(Application *use);
  const char *operands[MAX_OPERANDS];
  Parameter attributes[MAX_ATTRIBUTES];
  int optional_operands;  // the last ones
  bool is_variadic;
  unsigned apart;  // bit i: operand i, such as a condition or indices, takes no part in promotion
  ScalarRule scalars;
  tg_flattening flattening;
  bool yields_name;  // to a registered operation: it came after the first release, so a user's may be older
};

// Defines `name##_row`, whose builder's body follows. The linker gathers the rows into the table.
//
//   OPERATION(elu, "x where it is positive, else ...", {"x"}, {NUMBER("alpha", 1)}, .scalars = SCALARS_REAL)
//   {
//     return nd_elu(use->operands[0], number_at(use, 0));
//   }
#define OPERATION(name, summary, ...)                                                                 \
  static Node *build_##name(Application *use);                                                        \
  static const tg_op name##_row = {#name, summary, build_##name, __VA_ARGS__};                        \
  __attribute__((used, retain, section("tgjit_operations"))) static const tg_op *const name##_entry = \
      &name##_row;                                                                                    \
  static Node *build_##name(Application *use)

// An operation without attributes, with its typed function. `composition` uses the operands' names.
// NOLINTBEGIN(bugprone-macro-parentheses): these are names to declare
#define UNARY(name, rule, composition, summary, ...)              \
  OPERATION(name, summary, {"x"}, .scalars = rule, __VA_ARGS__) { \
    Node *x = use->operands[0];                                   \
    return composition;                                           \
  }                                                               \
  tg_tensor *tg_##name(tg_tensor *x) { return apply_op(&name##_row, TG_LIST(x), NO_ATTRIBUTES); }

#define BINARY(name, a, b, rule, composition, summary, ...)          \
  OPERATION(name, summary, {#a, #b}, .scalars = rule, __VA_ARGS__) { \
    Node *a = use->operands[0], *b = use->operands[1];               \
    return composition;                                              \
  }                                                                  \
  tg_tensor *tg_##name(tg_tensor *a, tg_tensor *b) {                 \
    return apply_op(&name##_row, TG_LIST(a, b), NO_ATTRIBUTES);      \
  }
// NOLINTEND(bugprone-macro-parentheses)

int operand_name_count(const tg_op *op);
// Whether it has a default that is a number.
bool has_fallback(const Parameter *parameter);
// -1 when it has no attribute of that name.
int find_parameter(const tg_op *op, const char *name);

// ---- For builders ----

static inline int64_t integer_at(const Application *use, int i) { return use->values[i].integers[0]; }
static inline double number_at(const Application *use, int i) { return use->values[i].numbers[0]; }
static inline tg_dtype dtype_at(const Application *use, int i) { return (tg_dtype)integer_at(use, i); }
// These two are NULL when it was left out, as are the values of a list.
static inline Expr expr_at(const Application *use, int i) {
  return use->values[i].count ? use->values[i].exprs[0] : NULL;
}
static inline const char *text_at(const Application *use, int i) {
  return use->values[i].count ? use->values[i].texts[0] : NULL;
}
// Raises past TG_MAX_RANK.
Shape shape_at(const Application *use, int i);
// Axes of the first operand; all of them when the attribute was left out.
AxisSet axes_at(const Application *use, int i);
// Raises unless it is from 0 to 1.
double fraction_at(const Application *use, int i);
// Raises unless the operand is a variable, or was left out.
Node *variable_operand(const Application *use, int operand);
// Named by the first attribute.
Node *new_variable(Application *use, tg_dtype dtype, const Shape *shape);
void add_result(Application *use, Node *result);

// ---- For typed functions ----

// Attributes as they are given, unchecked. With NULL, the last three leave the attribute out.
#define ONE_VALUE(holds, field, type, is_given, value) \
  ((Attribute){.kind = (holds),                        \
               .count = (is_given),                    \
               .field = (type[]){value}})  // NOLINT(bugprone-macro-parentheses)
#define given_integer(value) ONE_VALUE(HOLDS_INTEGERS, integers, int64_t, 1, value)
#define given_number(value) ONE_VALUE(HOLDS_NUMBERS, numbers, double, 1, value)
#define given_array(address) ((Attribute){.kind = HOLDS_ARRAY, .count = 1, .array = (address)})
#define given_exprs(values, length) ((Attribute){NULL, HOLDS_HANDLES, true, length, .handles = (values)})
#define given_expr(value) ONE_VALUE(HOLDS_HANDLES, handles, tg_expr *, (value) != NULL, value)
#define given_text(value) ONE_VALUE(HOLDS_TEXTS, texts, const char *, is_present(value), value)
static inline Attribute given_integers(const int64_t *values, int count) {
  return (Attribute){NULL, HOLDS_INTEGERS, values || count, count, .integers = values};
}
static inline bool is_present(const void *pointer) { return pointer != NULL; }

// The attributes come in the row's order.
#define GIVEN(...) (Attribute[]){__VA_ARGS__}, (int)(sizeof((Attribute[]){__VA_ARGS__}) / sizeof(Attribute))
#define NO_ATTRIBUTES NULL, 0
tg_tensor *apply_op(const tg_op *op, tg_tensor *const *operands, int operand_count, const Attribute *given,
                    int given_count);
// For an operation whose last operands come as a list.
tg_tensor *apply_op_to_list(const tg_op *op, tg_tensor *const *first, int first_count, tg_tensor *const *rest,
                            int rest_count, const Attribute *given, int given_count);
// For an operation without operands.
tg_tensor *apply_source(tg_context *context, const tg_op *op, const Attribute *given, int given_count);
// For one that is in no table, and needs more than attributes can hold.
tg_tensor *apply_with(tg_context *context, const tg_op *op, const void *data, tg_tensor *const *operands,
                      int operand_count, const Attribute *given, int given_count);
// tg_apply, for the library's own.
tg_tensor *apply_named(tg_context *context, const char *name, tg_tensor *const *operands, int operand_count,
                       tg_attribute *const *attributes, int attribute_count);
// The result of an operation whose options copy_options refused.
tg_tensor *refuse_options(const tg_op *op, const tg_tensor *operand);

// ---- Attributes (attributes.c) ----

struct tg_attribute {
  tg_context *context;
  Attribute value;
  const tg_error *error;  // NULL unless making it failed
};

static inline bool is_left_out(Attribute given) { return !given.is_list && !given.count; }
// Never raises. A layer's attribute, for tg_apply.
tg_attribute *attribute_handle(tg_context *context, const Attribute *attribute);
// Raises the error of a faulty one.
Attribute unwrap_attribute(const tg_context *context, const tg_attribute *attribute);
// As the declared kind. Raises when it is missing, or cannot be that.
Attribute read_attribute(tg_context *context, const Parameter *parameter, Attribute given);
// Adds one that has been read to the current layer.
void record_attribute(Graph *graph, const Parameter *parameter, Attribute value);

// ---- An axis of None (numpy.c) ----

bool is_no_axis(const Parameter *parameter, Attribute given);
// The builder's result for flattened operands. The axis has been set to 0.
Node *build_flattened(Application *use);
