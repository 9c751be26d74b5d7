// Variables, optimisers and checkpoints.
#include "convert.h"

static PyObject *write_variable(Visit *visit) {
  tg_tensor *variable;
  tg_array values;
  tg_status status;
  if (!ARGUMENTS(visit, "ta", &variable, &values)) return NULL;
  WITHOUT_GIL(status = tg_variable_write(variable, values, &visit->error));
  return from_status(status);
}

static PyObject *from_optimizer(Visit *visit, tg_optimizer *optimizer) {
  return optimizer ? handle_new(visit->owner, (Owned){.optimizer = optimizer}) : NULL;
}

static PyObject *sgd(Visit *visit) {
  Tensors parameters;
  double rate;
  tg_sgd_options options = {.size = sizeof options};
  if (!ARGUMENTS(visit, "Tdddb", &parameters, &rate, &options.momentum, &options.weight_decay,
                 &options.nesterov))
    return NULL;
  return from_optimizer(visit, tg_sgd(parameters.items, parameters.count, rate, &options, &visit->error));
}

static PyObject *adam(Visit *visit) {
  Tensors parameters;
  double rate;
  bool decouples;
  tg_adam_options options = {.size = sizeof options};
  if (!ARGUMENTS(visit, "Tdddddb", &parameters, &rate, &options.beta1, &options.beta2, &options.epsilon,
                 &options.weight_decay, &decouples))
    return NULL;
  return from_optimizer(visit, (decouples ? tg_adamw : tg_adam)(parameters.items, parameters.count, rate,
                                                                &options, &visit->error));
}

static PyObject *minimize(Visit *visit) {
  tg_optimizer *optimizer;
  tg_tensor *loss;
  bool has_gradients;
  Tensors given;
  Position position;
  if (!ARGUMENTS(visit, "otbTp", &optimizer, &loss, &has_gradients, &given, &position)) return NULL;
  return from_results(visit,
                      has_gradients ? tg_minimize_with(optimizer, loss, given.items, given.count)
                                    : tg_minimize(optimizer, loss),
                      position);
}

static PyObject *set_rate(Visit *visit) {
  tg_optimizer *optimizer;
  double rate;
  tg_status status;
  if (!ARGUMENTS(visit, "od", &optimizer, &rate)) return NULL;
  WITHOUT_GIL(status = tg_optimizer_set_rate(optimizer, rate, &visit->error));
  return from_status(status);
}

static PyObject *optimizer_variables(Visit *visit) {
  tg_optimizer *optimizer;
  if (!ARGUMENTS(visit, "o", &optimizer)) return NULL;
  return from_tensors(visit, tg_optimizer_variables(optimizer), tg_optimizer_variable_count(optimizer));
}

static PyObject *checkpoint(Visit *visit) {
  const char *path;
  Tensors variables;
  bool saves;
  tg_status status;
  if (!ARGUMENTS(visit, "sTb", &path, &variables, &saves)) return NULL;
  WITHOUT_GIL(status = (saves ? tg_checkpoint_save : tg_checkpoint_load)(path, variables.items,
                                                                         variables.count, &visit->error));
  return from_status(status);
}

Visitor training_visitors[] = {VISITOR(write_variable), VISITOR(sgd),      VISITOR(adam),
                               VISITOR(minimize),       VISITOR(set_rate), VISITOR(optimizer_variables),
                               VISITOR(checkpoint),     {.function = NULL}};
