// One step of an optimiser for one parameter, as PyTorch defines it. Each has the current layer assign the
// parameter and its state, which are all variables, and gives the parameter's new value.
#pragma once

#include "ops/build.h"

typedef struct {
  Node *parameter, *gradient;
  Node *rate;  // one element
  double weight_decay;
  Node *when;  // a scalar: unless it is true, nothing changes. Or NULL
} Update;

// `velocity` may be NULL when there is no momentum.
Node *nd_sgd_update(const Update *update, Node *velocity, double momentum, bool nesterov);

typedef struct {
  Node *steps;  // an integer scalar, which several updates may share: how many have been taken
  Node *mean, *mean_square;
  double beta1, beta2, epsilon;
  bool decoupled;  // AdamW: the decay shrinks the parameter, and is no part of the gradient
} Adam;

Node *nd_adam_update(const Update *update, const Adam *adam);

// The attributes of the two public operations, in order.
enum { WEIGHT_DECAY, MOMENTUM, NESTEROV };
enum { BETA1 = 1, BETA2, EPSILON_SETTING, DECOUPLED, MOST_SETTINGS };
// Each raises for settings that make no sense.
void check_sgd(double weight_decay, double momentum, bool nesterov);
void check_adam(double weight_decay, double beta1, double beta2, double epsilon);
