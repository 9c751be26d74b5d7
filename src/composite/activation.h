// Activation functions. All but nd_relu and nd_prelu convert integers to f32.
#pragma once

#include "ops/build.h"

Node *nd_relu(Node *x);
Node *nd_leaky_relu(Node *x, double slope);
Node *nd_prelu(Node *x, Node *slope);
Node *nd_sigmoid(Node *x);
Node *nd_silu(Node *x);
Node *nd_gelu(Node *x);
Node *nd_gelu_tanh(Node *x);
Node *nd_softplus(Node *x);
Node *nd_softsign(Node *x);
Node *nd_mish(Node *x);
Node *nd_elu(Node *x, double alpha);
Node *nd_celu(Node *x, double alpha);
Node *nd_selu(Node *x, double alpha, double gamma);
// clip(alpha * x + beta, 0, 1)
Node *nd_hard_sigmoid(Node *x, double alpha, double beta);
Node *nd_hard_swish(Node *x);
