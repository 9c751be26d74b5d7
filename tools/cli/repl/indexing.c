// Subscripts: Python's on lists, tuples and dicts, and NumPy's on tensors.
#include <inttypes.h>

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

// A mask stands for the coordinates of its true elements, a tensor for each of its axes.
static void write_mask(Session *session, Subscripts *out, Value *mask) {
  if (mask->lineage.is_open)
    refuse(session, "a mask that depends on inputs cannot be a subscript; use where(mask, x, 0)");
  const tg_array *array = to_array(session, mask);
  if (array->rank == 0) refuse(session, "True and False are not subscripts");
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
  if (tg_tensor_dtype(indices->tensor) == TG_BOOL) {
    write_mask(session, out, indices);
    return;
  }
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

static Value *index_tensor(Session *session, Value *x, Value *subscripts) {
  Writer *writer = writer_new(session);
  Subscripts out = {writer->stream, .operands = container_add(value_new(session, VALUE_LIST), x)};
  for (int i = 0; i < subscripts->count; i++) {
    fputs(i ? ", " : "", out.text);
    write_subscript(session, &out, subscripts->items[i]);
  }
  Lineage lineage = lineage_of(session, out.operands->items, out.operands->count);
  lineage.is_open |= out.is_open;
  tg_attribute *text = tg_attribute_text(session->context, "subscripts", writer_text(writer));
  return tensor_value(
      session,
      tg_apply(session->context, "index", tensors_in(session, out.operands), out.operands->count, &text, 1),
      lineage);
}

Value *with_elements(Session *session, Value *tensor, Value *subscripts, Value *value) {
  Value *flat = operate(session, "flatten", tensor, NULL), *shape = shape_of(session, tensor);
  Value *all = call_builtin(session, "arange", shape_of(session, flat)->items[0], NULL);
  Value *positions = index_tensor(session, operate(session, "reshape", all, shape, NULL), subscripts);
  Value *updates =
      operate(session, "broadcast_to", to_tensor_of(session, value, tg_tensor_dtype(tensor->tensor)),
              shape_of(session, positions), NULL);
  return operate(session, "reshape", operate(session, "put", flat, positions, updates, NULL), shape, NULL);
}

Value *apply_index(Session *session, Value *object, Value *subscripts) {
  bool is_single = subscripts->count == 1;
  Value *only = is_single ? subscripts->items[0] : subscripts;
  if (object->kind == VALUE_TENSOR) return index_tensor(session, object, subscripts);
  bool has_keys = object->kind == VALUE_DICT || object->kind == VALUE_MODEL;
  if (is_single && (has_keys || (object->kind == VALUE_TUPLE && only->kind == VALUE_TEXT)))
    return item_by_key(session, object, to_text(session, only));
  bool has_items = is_sequence(object) || object->kind == VALUE_RANGE;
  if (has_items && only->kind == VALUE_SLICE) return slice_items(session, object, only);
  if (has_items && is_whole(only)) return item_at(session, object, position_in(session, object, only));
  if (!has_items) refuse(session, "%s takes no such subscripts", kind_text(object));
  return index_tensor(session, to_tensor(session, object), subscripts);
}
