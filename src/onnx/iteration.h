// Turns a loop whose body can be built at will into the cheapest primitives that can run it.
#pragma once

#include "control/loop.h"
#include "onnx/operator.h"

// What one iteration makes.
typedef struct {
  Node *goes_on;  // a bool scalar, or NULL for always
  NodeList nexts, kept;
} Round;

// May be called several times, and all but the last result are dropped.
typedef Round BodyBuilder(void *data, Expr counter, Node *const *states);

typedef struct {
  Operation *op;
  Node *count;      // the most iterations, as an i64 scalar; or NULL
  Node *condition;  // for the first iteration; or NULL
  NodeList initials;
  BodyBuilder *build;
  void *data;
} Iteration;

// The last states, and then each kept value stacked along a new first axis.
NodeList iterate(const Iteration *iteration);

// `x` as a bool scalar, and the tensor that a value is. Both raise for anything else.
Node *as_condition(Node *x);
Node *tensor_of(Content content, const char *role);

// For a subgraph that `error` shows to be invalid at the sizes that it would get. Has the calls fail that get
// there, which are those in which `is_reached` holds. Raises the error if all do, or if it is of another
// kind.
void fail_where_reached(const Operation *op, Expr is_reached, const tg_error *error);

// Runs `build`. If that raises, or returns false, the operation is left as it was and the result is false;
// `error` then has the cause, or TG_OK. Lack of memory and the need for a variant are raised on.
bool attempt(Operation *op, bool (*build)(void *data), void *data, tg_error *error);
