// Variables, optimisers and checkpoints.
#include "ranks.h"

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

// This and `adam` add a group to the optimiser that they are given, and for None make one.
static PyObject *sgd(Visit *visit) {
  Tensors group;
  PyObject *given;
  double rate;
  tg_status status;
  tg_sgd_options options = {.size = sizeof options};
  if (!ARGUMENTS(visit, "TOdddb", &group, &given, &rate, &options.momentum, &options.weight_decay,
                 &options.nesterov))
    return NULL;
  if (given == Py_None)
    return from_optimizer(visit, tg_sgd(group.items, group.count, rate, &options, &visit->error));
  const Owned *owned = handle_open(visit->owner, given);
  if (!owned) return NULL;
  WITHOUT_GIL(
      status = tg_sgd_add_group(owned->optimizer, group.items, group.count, rate, &options, &visit->error));
  return status ? NULL : Py_NewRef(given);
}

static PyObject *adam(Visit *visit) {
  Tensors group;
  PyObject *given;
  double rate;
  bool decouples;
  tg_status status;
  tg_adam_options options = {.size = sizeof options};
  if (!ARGUMENTS(visit, "TOdddddb", &group, &given, &rate, &options.beta1, &options.beta2, &options.epsilon,
                 &options.weight_decay, &decouples))
    return NULL;
  if (given == Py_None)
    return from_optimizer(
        visit, (decouples ? tg_adamw : tg_adam)(group.items, group.count, rate, &options, &visit->error));
  const Owned *owned = handle_open(visit->owner, given);
  if (!owned) return NULL;
  WITHOUT_GIL(
      status = tg_adam_add_group(owned->optimizer, group.items, group.count, rate, &options, &visit->error));
  return status ? NULL : Py_NewRef(given);
}

static PyObject *configure(Visit *visit) {
  tg_optimizer *optimizer;
  PyObject *ranks;
  tg_status status;
  tg_step_options options = {.size = sizeof options};
  if (!ARGUMENTS(visit, "oOid", &optimizer, &ranks, &options.accumulate, &options.max_norm) ||
      !open_ranks(ranks, &options.ranks))
    return NULL;
  WITHOUT_GIL(status = tg_optimizer_configure(optimizer, &options, &visit->error));
  return from_status(status);
}

static PyObject *minimize(Visit *visit) {
  tg_optimizer *optimizer;
  tg_tensor *loss, *weight;
  bool has_gradients;
  Tensors given;
  Position position;
  if (!ARGUMENTS(visit, "ottbTp", &optimizer, &loss, &weight, &has_gradients, &given, &position)) return NULL;
  tg_tensor *step =
      tg_minimize_weighted(optimizer, loss, weight, has_gradients ? given.items : NULL, given.count);
  return from_results(visit, step, position);
}

static PyObject *set_rate(Visit *visit) {
  tg_optimizer *optimizer;
  double rate;
  bool has_group;
  int group;
  tg_status status;
  if (!ARGUMENTS(visit, "odbi", &optimizer, &rate, &has_group, &group)) return NULL;
  WITHOUT_GIL(status = has_group ? tg_optimizer_set_group_rate(optimizer, group, rate, &visit->error)
                                 : tg_optimizer_set_rate(optimizer, rate, &visit->error));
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

Visitor training_visitors[] = {VISITOR(write_variable), VISITOR(sgd),       VISITOR(adam),
                               VISITOR(minimize),       VISITOR(set_rate),  VISITOR(optimizer_variables),
                               VISITOR(checkpoint),     VISITOR(configure), {.function = NULL}};
