// Subscripts: Python's on lists, tuples and dicts, and NumPy's on tensors.
#include <inttypes.h>
#include <string.h>

#include "evaluate.h"

// ---- Containers ----

static int64_t position_in(Session *session, Value *sequence, Value *subscript) {
  int64_t index = to_integer(session, subscript), count = item_count(session, sequence);
  if (index < -count || index >= count)
    refuse(session, "index %" PRId64 " is out of range for %" PRId64 " items", index, count);
  return index < 0 ? index + count : index;
}

static int64_t slice_bound(Session *session, Value *bound, int64_t count, int64_t step, int64_t fallback) {
  if (!is_given(bound)) return fallback;
  int64_t index = to_integer(session, bound), lowest = step < 0 ? -1 : 0;
  if (index < 0) index += count;
  return index < lowest ? lowest : index > count + lowest ? count + lowest : index;
}

static Value *slice_items(Session *session, Value *sequence, const Value *slice) {
  int64_t count = item_count(session, sequence),
          step = is_given(slice->items[2]) ? to_integer(session, slice->items[2]) : 1;
  if (step == 0) refuse(session, "a slice's step cannot be 0");
  int64_t start = slice_bound(session, slice->items[0], count, step, step < 0 ? count - 1 : 0);
  int64_t stop = slice_bound(session, slice->items[1], count, step, step < 0 ? -1 : count);
  Value *part = value_new(session, sequence->kind == VALUE_TUPLE ? VALUE_TUPLE : VALUE_LIST);
  for (__int128 i = start; step < 0 ? i > stop : i < stop; i += step)
    container_add(part, item_at(session, sequence, (int64_t)i));
  return part;
}

static Value *item_by_key(Session *session, Value *object, const char *key) {
  bool is_model = object->kind == VALUE_MODEL;
  Value *item = container_find(is_model ? object->items[1] : object, key);
  if (!item && is_model) item = container_find(object->items[0], key);
  if (!item)
    refuse(session, "there is no \"%s\"%s", key, suggestion(session, key, member_names(session, object)));
  return value_hold(session, item);
}

void check_no_cycle(Session *session, const Value *container, const Value *item) {
  if (item == container) refuse(session, "%s cannot hold itself", kind_text(container));
  descend(session);
  for (int i = 0; i < item->count; i++) check_no_cycle(session, container, item->items[i]);
  ascend(session);
}

void store_item(Session *session, Value *container, Value *key, Value *item) {
  check_no_cycle(session, container, item);
  note_binding(session, item, NULL);
  if (container->kind == VALUE_DICT) {
    container_put(container, to_text(session, key), item);
    return;
  }
  if (container->kind != VALUE_LIST)
    refuse(session, "the items of %s cannot be assigned", kind_text(container));
  Value **place = &container->items[position_in(session, container, key)];
  defer(session, value_release, *place);
  *place = value_retain(item);
  compiled_free(&container->compiled);
}

// ---- Tensors ----

// The library's subscripts, and the operands that go with them.
typedef struct {
  FILE *text;
  Value *operands;
  bool is_open;
} Subscripts;

static void write_bound(Session *session, Subscripts *out, Value *bound) {
  if (!is_given(bound)) return;
  fputs(tg_expr_text(to_expr(session, bound)), out->text);
  out->is_open |= lineage_of(session, &bound, 1).is_open;
}

// A mask that has values stands for the coordinates of its true elements, so that the result's size is a
// number.
static void write_mask(Session *session, Subscripts *out, Value *mask) {
  const tg_array *array = to_array(session, mask);
  int64_t total = tg_array_count(array), *coordinates = temporary(session, (size_t)total, sizeof(int64_t));
  for (int axis = 0; axis < array->rank; axis++) {
    int64_t count = 0;
    for (int64_t i = 0; i < total; i++)
      if (((const uint8_t *)array->data)[i])
        coordinates[count++] = i / array->strides[axis] % array->sizes[axis];
    tg_tensor *indices = tg_constant(session->context, tg_array_wrap(coordinates, TG_I64, &count, 1));
    container_add(out->operands, tensor_value(session, indices, (Lineage){0}));
    fprintf(out->text, "%s@%" PRId64, axis ? ", " : "", array->sizes[axis]);
  }
}

static void write_indices(Session *session, Subscripts *out, Value *given) {
  Value *indices =
      is_sequence(given) && !given->count ? to_tensor_of(session, given, TG_I64) : to_tensor(session, given);
  bool is_known_mask = tg_tensor_dtype(indices->tensor) == TG_BOOL && can_compute(indices->lineage);
  if (is_known_mask && tg_tensor_rank(indices->tensor)) {
    write_mask(session, out, indices);
    return;
  }
  if (is_known_mask) indices = to_tensor(session, to_item(session, indices));
  container_add(out->operands, indices);
  fputc('@', out->text);
}

static void write_subscript(Session *session, Subscripts *out, Value *subscript) {
  ValueKind kind = subscript->kind;
  if (kind == VALUE_TENSOR || kind == VALUE_RANGE || kind == VALUE_BOOL || is_sequence(subscript)) {
    write_indices(session, out, subscript);
  } else if (kind == VALUE_NONE || kind == VALUE_ELLIPSIS) {
    fputs(kind_text(subscript), out->text);
  } else if (kind != VALUE_SLICE) {
    write_bound(session, out, subscript);
  }
  for (int part = 0; kind == VALUE_SLICE && part < 3; part++) {
    if (part == 1 || (part == 2 && is_given(subscript->items[2]))) fputc(':', out->text);
    write_bound(session, out, subscript->items[part]);
  }
}

// index or put_at, on operands that the tensors among the subscripts follow.
static Value *apply_subscripts(Session *session, Value *operands, Value *subscripts, const char *mode) {
  Writer *writer = writer_new(session);
  Subscripts out = {writer->stream, .operands = operands};
  for (int i = 0; i < subscripts->count; i++) {
    fputs(i ? ", " : "", out.text);
    write_subscript(session, &out, subscripts->items[i]);
  }
  Lineage lineage = lineage_of(session, operands->items, operands->count);
  lineage.is_open |= out.is_open;
  tg_attribute *attributes[] = {tg_attribute_text(session->context, "subscripts", writer_text(writer)),
                                mode ? tg_attribute_text(session->context, "mode", mode) : NULL};
  tg_tensor *result = tg_op_apply(session->context, tg_op_find(mode ? "put_at" : "index"),
                                  tensors_in(session, operands), operands->count, attributes, mode ? 2 : 1);
  return tensor_value(session, result, lineage);
}

static Value *index_tensor(Session *session, Value *x, Value *subscripts) {
  return apply_subscripts(session, container_add(value_new(session, VALUE_LIST), x), subscripts, NULL);
}

// ---- Updates ----

Value *with_elements(Session *session, Value *tensor, Value *subscripts, Value *value, const char *mode) {
  Value *operands = container_add(value_new(session, VALUE_LIST), tensor);
  tg_dtype dtype = tg_tensor_dtype(tensor->tensor);
  bool converts = dtype_is_float(dtype) || strcmp(mode, "replace") == 0;
  container_add(operands, converts ? to_tensor_of(session, value, dtype) : to_tensor(session, value));
  return apply_subscripts(session, operands, subscripts, mode);
}

static Value *builtin_update(Session *session, Value **given) {
  return with_elements(session, given[0]->items[0], given[0]->items[1], given[2], given[1]->text);
}

Value *update_method(Session *session, Value *place, const char *name, Value *arguments) {
  static const Alias modes[] = {{"set", "replace"}, {"add", "add"}, {"multiply", "mul"},
                                {"min", "min"},     {"max", "max"}, {0}};
  static const Builtin update = {"an update", "place, mode, values", builtin_update, NULL};
  const Alias *mode = modes;
  while (mode->alias && strcmp(mode->alias, name) != 0) mode++;
  if (!mode->alias || place->count < 2)
    refuse(session, "write x.at[subscripts].set(values), or add, multiply, min or max in place of set");
  container_add(container_add(arguments, place), text_value(session, VALUE_TEXT, mode->name));
  Value *method = value_new(session, VALUE_BUILTIN);
  method->builtin = &update;
  return method;
}

// ---- Any value ----

Value *apply_index(Session *session, Value *object, Value *subscripts) {
  bool is_single = subscripts->count == 1;
  Value *only = is_single ? subscripts->items[0] : subscripts;
  if (object->kind == VALUE_TENSOR) return index_tensor(session, object, subscripts);
  if (object->kind == VALUE_PLACE && object->count == 1)
    return container_add(container_add(value_new(session, VALUE_PLACE), object->items[0]), subscripts);
  bool has_keys = object->kind == VALUE_DICT || object->kind == VALUE_MODEL;
  if (is_single && (has_keys || (object->kind == VALUE_TUPLE && only->kind == VALUE_TEXT)))
    return item_by_key(session, object, to_text(session, only));
  bool has_items = is_sequence(object) || object->kind == VALUE_RANGE;
  if (has_items && only->kind == VALUE_SLICE) return slice_items(session, object, only);
  if (has_items && is_whole(only)) return item_at(session, object, position_in(session, object, only));
  if (!has_items) refuse(session, "%s takes no such subscripts", kind_text(object));
  return index_tensor(session, to_tensor(session, object), subscripts);
}
