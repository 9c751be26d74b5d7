// The table of public operations. A typed function only packs its arguments and applies its entry, so
// that errors, layers and scalars are dealt with in one place, apply.c.
#pragma once

#include "engine/context/tensor.h"
#include "ops/composite/composite.h"
#include "tgjit/ops.h"

// The table's rows leave out the fields that they do not use.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

enum { MAX_OPERANDS = 9, MAX_ATTRIBUTES = 8 };

// ---- Attributes ----

// As the caller gave it, unchecked.
typedef struct {
  enum {
    FORM_NONE,
    FORM_INTEGER,
    FORM_INTEGERS,
    FORM_NUMBER,
    FORM_NUMBERS,
    FORM_EXPR,
    FORM_EXPRS,
    FORM_TEXT,
    FORM_ARRAY
  } form;
  int count;
  union {
    int64_t integer;
    const int64_t *integers;
    double number;
    const double *numbers;
    const tg_expr *expr;
    tg_expr *const *exprs;
    const char *text;
    const tg_array *array;
  };
} Given;

static inline Given given_integer(int64_t value) { return (Given){FORM_INTEGER, 1, .integer = value}; }
static inline Given given_number(double value) { return (Given){FORM_NUMBER, 1, .number = value}; }
static inline Given given_exprs(tg_expr *const *values, int count) {
  return (Given){FORM_EXPRS, count, .exprs = values};
}
// With NULL, these leave the attribute out.
static inline Given given_integers(const int64_t *values, int count) {
  return (Given){values || count ? FORM_INTEGERS : FORM_NONE, count, .integers = values};
}
static inline Given given_expr(const tg_expr *value) {
  return (Given){value ? FORM_EXPR : FORM_NONE, 1, .expr = value};
}
static inline Given given_text(const char *text) {
  return (Given){text ? FORM_TEXT : FORM_NONE, 1, .text = text};
}

struct tg_attribute {
  tg_context *context;
  const char *name;
  Given given;
  const tg_error *error;  // NULL unless making it failed
};

// As the table declares it.
typedef struct {
  const char *name;
  tg_attribute_kind kind;
  enum { REQUIRED, OPTIONAL } presence;
  double fallback;             // for an optional flag, integer, number, dtype or choice
  const char *const *choices;  // ends with NULL
} Parameter;

// As a builder gets it, checked. An optional list or expression that was left out is NULL.
typedef struct {
  int count;
  union {
    int64_t integer;  // also flags, dtypes and choices
    const int64_t *integers;
    double number;
    Expr expr;
    const Expr *exprs;
    const char *text;
    const tg_array *array;
  };
} Value;

// Raises when it is missing or of the wrong kind.
Value read_attribute(tg_context *context, const Parameter *parameter, Given given);

// Adds a value that was read to the current layer's options.
void record_attribute(Graph *graph, const Parameter *parameter, Value value);

// Never raises. The option as an attribute for tg_apply.
tg_attribute *attribute_of_option(tg_context *context, const LayerOption *option);

// ---- Operations ----

// What a builder works from, in the order of its entry. An operand that was left out is NULL.
typedef struct {
  const tg_op *op;
  tg_context *context;
  Graph *graph;
  Node **operands;
  tg_tensor *const *tensors;  // the same as they were given, without those left out at the end
  int operand_count;
  Value values[MAX_ATTRIBUTES];
  NodeList further_results;
  const void *data;  // from apply_unlisted
} Application;

// What becomes of weak scalars when no other operand is there to give them a dtype.
typedef enum {
  SCALARS_SETTLE,  // they become f32 and i64
  SCALARS_STAY,    // the result is a weak scalar too
  SCALARS_REAL,    // the same, computed in f64; and beside a partner, integers become floats
} ScalarRule;

struct tg_op {
  const char *name;
  Node *(*build)(Application *application);
  const char *operands[MAX_OPERANDS];
  Parameter attributes[MAX_ATTRIBUTES];
  int optional_operands;  // the last ones
  bool is_variadic;
  unsigned apart;  // bit i: operand i, such as a condition or indices, takes no part in promotion
  ScalarRule scalars;
  // For builders that serve several entries.
  Op primitive;
  Node *(*unary)(Node *x);
  Node *(*binary)(Node *a, Node *b);
};

// The parts of the table; each ends with an entry that has no name.
extern const tg_op creation_ops[], elementwise_ops[], movement_ops[], indexing_ops[], reduction_ops[],
    network_ops[], image_ops[], variable_ops[];

int operand_name_count(const tg_op *op);
// The number of a choice list's entries.
int choice_count(const Parameter *parameter);

// The attributes come in the entry's order.
#define GIVEN(...) (Given[]){__VA_ARGS__}, (int)(sizeof((Given[]){__VA_ARGS__}) / sizeof(Given))
#define NO_ATTRIBUTES NULL, 0
tg_tensor *apply_op(const char *name, tg_tensor *const *operands, int operand_count, const Given *given,
                    int given_count);
// For an operation without attributes whose last operands come as a list.
tg_tensor *apply_op_to_list(const char *name, tg_tensor *const *first, int first_count,
                            tg_tensor *const *rest, int rest_count);
// For an operation without operands.
tg_tensor *apply_source(tg_context *context, const char *name, const Given *given, int given_count);
// For one without operands that is no entry of the table, and needs more than attributes can hold.
tg_tensor *apply_unlisted(tg_context *context, const tg_op *op, const void *data, const Given *given,
                          int given_count);
tg_tensor *apply_unlisted_to(tg_context *context, const tg_op *op, const void *data,
                             tg_tensor *const *operands, int operand_count);
// The result of an operation whose options copy_options refused.
tg_tensor *refuse_options(const char *name, const tg_tensor *operand);

// ---- For builders ----

Node *build_unary(Application *application);
Node *build_binary(Application *application);
void add_result(Application *application, Node *result);
// Raises past TG_MAX_RANK.
Shape value_shape(const Application *application, int attribute);
// Axes of the first operand; all of them when the attribute was left out.
AxisSet value_axes(const Application *application, int attribute);

// NumPy's basic indexing, from text.
Node *apply_subscripts(Node *x, const char *subscripts);
