// Makes lazy tensors behave like NumPy's arrays.
//
// A tensor that depends on no input stays a recipe, so that it can be differentiated. It is *cut*, replaced
// by its values, where the recipe would go wrong or grow without end: before a variable that it reads
// changes, and where a loop keeps extending it. A gradient that would have to pass a cut is refused.
#include "evaluate.h"

enum {
  DEEPEST_KEPT = 500,  // operations in a row, past which a loop cuts
  DEEPEST_READ = 32,   // the same if it also reads the values, since each new depth is a compilation
};

static void merge(Session *session, Lineage *lineage, const Value *value) {
  lineage->is_open |= value->kind == VALUE_SYMBOLIC;
  descend(session);
  for (int i = 0; i < value->count; i++) merge(session, lineage, value->items[i]);
  ascend(session);
  if (value->kind != VALUE_TENSOR) return;
  const Lineage *other = &value->lineage;
  lineage->is_open |= other->is_open;
  lineage->reads_variables |= other->reads_variables;
  lineage->assigns |= other->assigns;
  lineage->is_random |= other->is_random;
  lineage->from_named |= other->from_named || value->is_named;
  lineage->is_stale |= other->is_stale;
  if (other->cut_at > lineage->cut_at) lineage->cut_at = other->cut_at;
  if (other->in_body_since && (!lineage->in_body_since || other->in_body_since < lineage->in_body_since))
    lineage->in_body_since = other->in_body_since;
  if (other->depth >= lineage->depth) lineage->depth = other->depth + 1;
}

static bool is_plain(Lineage lineage) { return can_compute(lineage) && !lineage.reads_variables; }

Lineage lineage_of(Session *session, Value *const *operands, int count) {
  Lineage lineage = {.depth = 1};
  for (int i = 0; i < count; i++) merge(session, &lineage, operands[i]);
  if (is_plain(lineage) && lineage.depth > DEEPEST_KEPT) session->loop.is_too_deep = true;
  return lineage;
}

// No gradient can be asked for with respect to what never had a name, so losing that history costs nothing.
Lineage lineage_after_cut(Session *session, Lineage lineage) {
  return (Lineage){.is_stale = lineage.is_stale || lineage.reads_variables,
                   .from_named = lineage.from_named,
                   .cut_at = lineage.from_named ? ++session->clock : lineage.cut_at};
}

// ---- Cutting ----

// In one run, so that they share their work, their dropout masks and the variables' old values.
static void cut_together(Session *session, const Value *list) {
  if (!list->count) return;
  tg_tensor *results = tg_realize_all(tensors_in(session, list), list->count, NULL);
  tg_error error;
  check_status(session, tg_tensor_status(results, &error), &error);
  for (int i = 0; i < list->count; i++) {
    Value *value = list->items[i];
    const char *name = tg_tensor_name(value->tensor);
    value_replace_tensor(value, name ? tg_named(tg_result(results, i), name) : tg_result(results, i));
    value->lineage = lineage_after_cut(session, value->lineage);
    value->is_cut = true;
  }
}

// Sets of variables meet where their union is smaller than both together.
static bool shares_variable(Session *session, const Value *value, tg_tensor *const *others, int count) {
  tg_tensor **all = temporary(session, (size_t)count + 1, sizeof(tg_tensor *));
  for (int i = 0; i < count; i++) all[i] = others[i];
  all[count] = value->tensor;
  int apart = tg_find_variables(all, count, NULL, 0) + tg_find_variables(all + count, 1, NULL, 0);
  return tg_find_variables(all, count + 1, NULL, 0) < apart;
}

static void add_readers(Session *session, Value *list, tg_tensor *const *changing, int count) {
  for (Value *value = session->tensors->next; value; value = value->next) {
    bool is_listed = list->count && value == list->items[0];
    if (!is_listed && can_compute(value->lineage) && value->lineage.reads_variables && !is_variable(value) &&
        shares_variable(session, value, changing, count))
      container_add(list, value);
  }
}

void preserve_readers(Session *session, tg_tensor *const *changing, int count) {
  Value *readers = value_new(session, VALUE_LIST);
  add_readers(session, readers, changing, count);
  cut_together(session, readers);
}

Value *compute(Session *session, Value *tensor) {
  note_reading(session, tensor);
  Value *result = tensor->lineage.assigns ? tensor : tensor_value(session, tensor->tensor, tensor->lineage);
  Value *list = container_add(value_new(session, VALUE_LIST), result);
  if (tensor->lineage.assigns) add_readers(session, list, &tensor->tensor, 1);
  cut_together(session, list);
  return result;
}

// A long chain that reads variables may be an unrolled network, whose gradient is yet to be taken.
static bool must_cut(const Session *session, Lineage lineage) {
  return lineage.depth && (session->loop.has_replaced_parameter ? can_compute(lineage) : is_plain(lineage));
}

void end_pass(Session *session, int64_t start) {
  if (!session->loop.is_too_deep && !session->loop.has_replaced_parameter) return;
  int mark = deferred_mark(session);
  Value *list = value_new(session, VALUE_LIST);
  for (Value *value = session->tensors->next; value && value->born > start; value = value->next)
    if (must_cut(session, value->lineage)) container_add(list, value);
  cut_together(session, list);
  unwind(session, mark);
  session->loop = (LoopSigns){0};
}

// ---- Names, reading and gradients ----

// Weights such as randn(...) * 0.01 are computed here, once, and not again in each call of what uses them.
void note_binding(Session *session, Value *value, const char *global_name) {
  if (session->now.is_in_prelude) return;
  if (value->kind == VALUE_TENSOR) {
    Lineage lineage = value->lineage;
    if (!value->is_named && is_plain(lineage) && lineage.is_random && lineage.depth && !lineage.from_named)
      cut_together(session, container_add(value_new(session, VALUE_LIST), value));
    if (global_name && !value->is_named && !is_variable(value) && !tg_tensor_name(value->tensor))
      value_replace_tensor(value, tg_named(value->tensor, global_name));
  }
  if (value->is_named) return;
  descend(session);
  for (int i = 0; i < value->count; i++) note_binding(session, value->items[i], NULL);
  ascend(session);
  value->is_named = true;
}

void note_reading(Session *session, Value *tensor) {
  if (tensor->lineage.is_open)
    refuse(session, "%s depends on inputs or symbols, so it has no values; call it with them",
           type_text(session, tensor));
  if (is_plain(tensor->lineage) && tensor->lineage.depth > DEEPEST_READ) session->loop.is_too_deep = true;
}

void check_history(Session *session, const Value *y, Value *x) {
  if (is_variable(x) ? y->lineage.is_stale : !x->is_cut && y->lineage.cut_at > x->born)
    refuse(
        session,
        "the gradient would pass through a tensor that has only its values left, after a call, a loop or a "
        "change of variables; build that one again, or mark it as a constant with stop_gradient");
  x->is_differentiated = !is_variable(x);
}
