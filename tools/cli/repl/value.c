// Making values, counting their references, and containers.
#include "value.h"

#include <stdlib.h>
#include <string.h>

#include "../terminal.h"

Value *value_new(Session *session, ValueKind kind) {
  Value *value = allocate(1, sizeof *value);
  *value = (Value){kind, 1, .session = session};
  return defer(session, value_release, value);
}

Value *value_retain(Value *value) {
  value->references++;
  return value;
}

Value *value_hold(Session *session, Value *value) {
  return defer(session, value_release, value_retain(value));
}

Value *unwind_but(Session *session, int mark, Value *value) {
  value_retain(value);
  unwind(session, mark);
  return defer(session, value_release, value);
}

void compiled_free(Compiled *compiled) {
  tg_call_free(compiled->call);
  tg_program_free(compiled->program);
  *compiled = (Compiled){0};
}

// Drops a reference; after the last, the value joins those that are to be freed.
static void drop(Value *value, Value **doomed) {
  if (--value->references) return;
  if (value->previous) value->previous->next = value->next;
  if (value->next) value->next->previous = value->previous;
  value->next = *doomed;
  *doomed = value;
}

static void free_contents(Value *value) {
  switch (value->kind) {
    case VALUE_SYMBOLIC: tg_expr_release(value->expr); break;
    case VALUE_TEXT:
    case VALUE_MODULE: free(value->text); break;
    case VALUE_TENSOR: tg_release(value->tensor); break;
    case VALUE_FUNCTION: source_release(value->definition->place.source); break;
    case VALUE_MODEL: value->session->models.live--; break;
    case VALUE_OPTIMIZER: tg_optimizer_free(value->optimizer); break;
    default: break;
  }
  // A plain tensor was a parameter, and has been replaced by its next step.
  if (value->is_differentiated) value->session->loop.has_replaced_parameter = true;
  compiled_free(&value->compiled);
  for (int i = 0; value->keys && i < value->count; i++) free(value->keys[i]);
  free(value->keys);
  free(value->items);
}

// Without recursion, since a loop can nest lists to any depth.
void value_release(void *value) {
  Value *doomed = NULL;
  drop(value, &doomed);
  while (doomed) {
    Value *first = doomed;
    doomed = first->next;
    for (int i = 0; i < first->count; i++) drop(first->items[i], &doomed);
    free_contents(first);
    free(first);
  }
}

// ---- Simple values ----

Value *none_value(Session *session) { return value_new(session, VALUE_NONE); }

Value *integer_value(Session *session, int64_t integer) {
  Value *value = value_new(session, VALUE_INTEGER);
  value->integer = integer;
  return value;
}

Value *bool_value(Session *session, bool truth) {
  Value *value = integer_value(session, truth);
  value->kind = VALUE_BOOL;
  return value;
}

Value *number_value(Session *session, double number) {
  Value *value = value_new(session, VALUE_NUMBER);
  value->number = number;
  return value;
}

Value *text_value(Session *session, ValueKind kind, const char *text) {
  if (strlen(text) > SOURCE_LIMIT) refuse(session, "a string may have at most %d MiB", SOURCE_LIMIT >> 20);
  Value *value = value_new(session, kind);
  value->text = text_new("%s", text);
  return value;
}

Value *size_value(Session *session, tg_expr *expr) {
  tg_error error;
  check_status(session, tg_expr_status(expr, &error), &error);
  Value *value = integer_value(session, 0);
  if (tg_expr_is_constant(expr, &value->integer)) return value;
  value->kind = VALUE_SYMBOLIC;
  value->expr = tg_expr_keep(expr);
  return value;
}

void value_replace_tensor(Value *value, tg_tensor *tensor) {
  tg_error error;
  check_status(value->session, tg_tensor_status(tensor, &error), &error);
  tg_keep(tensor);
  tg_release(value->tensor);
  value->tensor = tensor;
  compiled_free(&value->compiled);
}

// The library gets the position only of what is sound, since errors here have a caret instead.
Value *tensor_value(Session *session, tg_tensor *tensor, Lineage lineage) {
  Place place = session->now.place;
  bool is_placed = place.source && !tg_tensor_status(tensor, NULL);
  Value *value = value_new(session, VALUE_TENSOR);
  value_replace_tensor(value, is_placed ? tg_locate(tensor, place.source->name, place.line) : tensor);
  value->lineage = lineage;
  value->born = ++session->clock;
  value->previous = session->tensors;
  value->next = session->tensors->next;
  if (value->next) value->next->previous = value;
  return session->tensors->next = value;
}

// ---- Containers ----

enum { ITEM_LIMIT = 1 << 23 };

Value *container_add(Value *container, Value *item) {
  if (container->count == ITEM_LIMIT)
    refuse(container->session, "a list may have at most %d items; use a tensor", ITEM_LIMIT);
  if (container->count == container->capacity) {
    container->capacity = 2 * container->capacity + 4;
    container->items = reallocate(container->items, (size_t)container->capacity, sizeof(Value *));
  }
  container->items[container->count++] = value_retain(item);
  compiled_free(&container->compiled);
  return container;
}

static int position_of(const Value *container, const char *key) {
  for (int i = 0; container->keys && i < container->count; i++)
    if (strcmp(container->keys[i], key) == 0) return i;
  return -1;
}

void container_put(Value *container, const char *key, Value *item) {
  int position = position_of(container, key);
  if (position < 0) {
    container_add(container, item);
    container->keys = reallocate(container->keys, (size_t)container->capacity, sizeof(char *));
    container->keys[container->count - 1] = text_new("%s", key);
    return;
  }
  Value *old = container->items[position];
  container->items[position] = value_retain(item);
  value_release(old);
  compiled_free(&container->compiled);
}

Value *container_find(const Value *container, const char *key) {
  int position = position_of(container, key);
  return position < 0 ? NULL : container->items[position];
}

bool container_remove(Value *container, const char *key) {
  int position = position_of(container, key);
  if (position < 0) return false;
  value_release(container->items[position]);
  free(container->keys[position]);
  size_t later = (size_t)(--container->count - position);
  memmove(container->items + position, container->items + position + 1, later * sizeof(Value *));
  memmove(container->keys + position, container->keys + position + 1, later * sizeof(char *));
  return true;
}

void container_clear(Value *container) {
  while (container->count) {
    value_release(container->items[--container->count]);
    if (container->keys) free(container->keys[container->count]);
  }
}
