// A variable that begins with a tensor's values, which are computed at once.
#include "base/array.h"
#include "context/operation.h"
#include "tgjit/lazy.h"

static void release_array(void *array) { tg_array_release(array); }

static void fill_from(Variable *variable, tg_tensor *initial, Arena *scratch) {
  tg_error error;
  tg_array *values = NEW(scratch, tg_array);
  arena_defer(scratch, release_array, values);
  tg_read_options options = {sizeof options, .share = true};
  if (tg_tensor_read_with(initial, &options, values, &error)) raise_again(&error);
  array_copy_row_major(variable_data(variable), values);
  arena_free(scratch);
}

OPERATION(variable, "Storage that starts with the values of initial, and can be assigned.", {"initial"},
          {{"name", TG_ATTRIBUTE_TEXT, OPTIONAL}}) {
  Node *variable = new_variable(use, use->operands[0]->dtype, &use->operands[0]->shape);
  tg_tensor *initial = use->tensors[0]->is_weak ? tg_cast(use->tensors[0], variable->dtype) : use->tensors[0];
  use->graph->layer = variable->layer;
  fill_from(variable->attributes.variable, initial, arena_child(&use->context->arena));
  use->graph->layer = variable->layer;
  variable->layer->inputs.count = 0;  // it has the values, and no more need of where they came from
  return variable;
}

tg_tensor *tg_variable(tg_tensor *initial, const char *name) {
  return apply_op(&variable_row, TG_LIST(initial), GIVEN(given_text(name)));
}
