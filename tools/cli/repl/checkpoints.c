// Saving and restoring the state of a training run.
#include "evaluate.h"

static Value *checkpoint(Session *session, Value **given, bool is_saved) {
  const char *path = to_text(session, given[0]);
  Value *state = given[1];
  bool is_optimizer = state->kind == VALUE_OPTIMIZER;
  if (!is_optimizer && !is_sequence(state)) state = container_add(value_new(session, VALUE_LIST), state);
  tg_tensor *const *variables =
      is_optimizer ? tg_optimizer_variables(state->optimizer) : tensors_in(session, state);
  int count = is_optimizer ? tg_optimizer_variable_count(state->optimizer) : state->count;
  if (!is_saved) preserve_readers(session, variables, count);
  tg_error error;
  check_status(session, (is_saved ? tg_checkpoint_save : tg_checkpoint_load)(path, variables, count, &error),
               &error);
  return none_value(session);
}

static Value *builtin_save_checkpoint(Session *session, Value **given) {
  return checkpoint(session, given, true);
}
static Value *builtin_load_checkpoint(Session *session, Value **given) {
  return checkpoint(session, given, false);
}

const Builtin checkpoint_builtins[] = {
    {"save_checkpoint", "path, state", builtin_save_checkpoint,
     "Writes a list of variables, or an optimiser with its own, and the random state."},
    {"load_checkpoint", "path, state", builtin_load_checkpoint,
     "Sets the same variables from the file, all or none."},
    {0},
};
