// What an optimiser holds. optimizer.c makes it, and step.c builds its steps.
#pragma once

#include "composite/update.h"
#include "context/operation.h"

enum { MOST_STATES = 2 };

// What tells one optimiser from another.
typedef struct {
  const char *name, *op;
  bool counts_steps;
  const char *states[MOST_STATES];  // the endings of their names; NULL past the last
  double settings[MOST_SETTINGS];   // the attributes of its operation
} Method;

// Parameters that share their settings.
typedef struct {
  Method method;
  double share;  // its rate over the optimiser's
  tg_tensor *rate, *steps;
} Group;

typedef struct {
  tg_tensor *variable;
  int group;
  tg_tensor *states[MOST_STATES];
  tg_tensor *sum;  // of its weighted gradients since the last update, if those are accumulated
} Trained;

typedef LIST(tg_tensor *) TensorList;

// Lists only grow, so a change that fails is undone by putting back a copy of this.
typedef struct {
  LIST(Group) groups;
  LIST(Trained) parameters;
  TensorList variables;
  tg_step_options options;
  tg_tensor *calls, *weight;  // since the last update, if gradients are accumulated
} OptimizerState;

struct tg_optimizer {
  Arena arena;
  tg_context *context;
  double rate;
  OptimizerState state;
};

// That of a parameter's state, and of its gradients on their way.
static inline tg_dtype state_dtype(const tg_tensor *parameter) {
  return parameter->node->dtype == TG_F64 ? TG_F64 : TG_F32;
}

// Raises the error of a poisoned tensor.
static inline tg_tensor *checked(tg_tensor *tensor) {
  tensor = tensor_or_poison(tensor);
  if (tensor->error) raise_again(tensor->error);
  return tensor;
}

// What the mean over the batch in a loss divides by (batch.c). Raises unless there is exactly one such mean.
tg_tensor *batch_weight(Arena *scratch, tg_tensor *loss);
// Replaces each tensor, of f32 or f64 and of fixed sizes, by its sum over the ranks (messages.c). Raises.
void sum_in_messages(Arena *scratch, tg_ranks *ranks, TensorList *tensors);
