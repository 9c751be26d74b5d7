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

// ---- Basic indexing ----

static void write_bound(Session *session, FILE *out, Value *bound) {
  if (is_given(bound)) fputs(tg_expr_text(to_expr(session, bound)), out);
}

// A tensor among the subscripts leaves its axis whole.
static Value *apply_basic(Session *session, Value *x, const Value *subscripts) {
  Writer *writer = writer_new(session);
  Lineage lineage = lineage_of(session, &x, 1);
  for (int i = 0; i < subscripts->count; i++) {
    Value *subscript = subscripts->items[i];
    fputs(i ? ", " : "", writer->stream);
    if (subscript->kind == VALUE_TENSOR) {
      fputs(":", writer->stream);
    } else if (subscript->kind == VALUE_NONE || subscript->kind == VALUE_ELLIPSIS) {
      fputs(kind_text(subscript), writer->stream);
    } else if (subscript->kind != VALUE_SLICE) {
      write_bound(session, writer->stream, subscript);
    }
    for (int part = 0; subscript->kind == VALUE_SLICE && part < 3; part++) {
      if (part == 1 || (part == 2 && is_given(subscript->items[2]))) fputc(':', writer->stream);
      write_bound(session, writer->stream, subscript->items[part]);
    }
    if (subscript->kind != VALUE_TENSOR) lineage.is_open |= lineage_of(session, &subscript, 1).is_open;
  }
  return tensor_value(session, tg_index(x->tensor, writer_text(writer)), lineage);
}

// ---- Advanced indexing ----

// A mask stands for the coordinates of its true elements, a tensor for each of its axes.
static void add_mask(Session *session, Value *subscripts, Value *mask, int64_t *mask_sizes) {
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
    mask_sizes[subscripts->count] = array->sizes[axis];
    container_add(subscripts, tensor_value(session, indices, (Lineage){0}));
  }
}

static bool is_advanced(const Value *subscript) {
  return subscript->kind == VALUE_TENSOR || subscript->kind == VALUE_RANGE || is_sequence(subscript);
}

enum { SUBSCRIPT_LIMIT = 2 * TG_MAX_RANK + 1 };

// The subscripts that are tensors, with the axes that they index once the others have been applied.
typedef struct {
  Value *subscripts, *indices, *axes;
  bool are_adjacent;
} Selection;

static void locate_indices(Session *session, const Value *x, Selection *selection,
                           const int64_t *mask_sizes) {
  const Value *subscripts = selection->subscripts;
  int skipped = tg_tensor_rank(x->tensor), axis = 0, source_axis = 0, last = -1;
  for (int i = 0; i < subscripts->count; i++)
    skipped -= subscripts->items[i]->kind != VALUE_NONE && subscripts->items[i]->kind != VALUE_ELLIPSIS;
  for (int i = 0; i < subscripts->count; i++) {
    Value *subscript = subscripts->items[i];
    int64_t size;
    if (mask_sizes[i] >= 0 &&
        (!tg_expr_is_constant(tg_tensor_size(x->tensor, source_axis), &size) || size != mask_sizes[i]))
      refuse(session, "a mask of %" PRId64 " does not fit axis %d of %s", mask_sizes[i], source_axis,
             tg_tensor_shape_text(x->tensor));
    if (subscript->kind == VALUE_TENSOR) {
      selection->are_adjacent &= last < 0 || last == i - 1;
      last = i;
      container_add(selection->indices, subscript);
      container_add(selection->axes, integer_value(session, axis));
    }
    int step = subscript->kind == VALUE_ELLIPSIS ? skipped : 1;
    axis += step;
    source_axis += subscript->kind == VALUE_NONE ? 0 : step;
  }
}

// As in NumPy, integers count as tensors once there is one.
static Selection select_indices(Session *session, const Value *x, const Value *subscripts) {
  Selection selection = {value_new(session, VALUE_TUPLE), value_new(session, VALUE_LIST),
                         value_new(session, VALUE_LIST), true};
  int64_t mask_sizes[SUBSCRIPT_LIMIT * TG_MAX_RANK];
  for (int i = 0; i < SUBSCRIPT_LIMIT * TG_MAX_RANK; i++) mask_sizes[i] = -1;
  for (int i = 0; i < subscripts->count; i++) {
    Value *subscript = subscripts->items[i];
    if (is_sequence(subscript) && !subscript->count) subscript = to_tensor_of(session, subscript, TG_I64);
    if (is_advanced(subscript) || is_integral(subscript)) subscript = to_tensor(session, subscript);
    if (subscript->kind == VALUE_TENSOR && tg_tensor_dtype(subscript->tensor) == TG_BOOL)
      add_mask(session, selection.subscripts, subscript, mask_sizes);
    else
      container_add(selection.subscripts, subscript);
  }
  locate_indices(session, x, &selection, mask_sizes);
  return selection;
}

// The coordinates, broadcast against each other and stacked along a last axis.
static Value *coordinates_of(Session *session, const Value *indices) {
  Value *common = indices->items[0], *broadcast = value_new(session, VALUE_LIST);
  for (int i = 1; i < indices->count; i++) common = operate(session, "add", common, indices->items[i], NULL);
  for (int i = 0; i < indices->count; i++)
    container_add(broadcast,
                  operate(session, "broadcast_to", indices->items[i], shape_of(session, common), NULL));
  return operate(session, "stack", broadcast, integer_value(session, -1), NULL);
}

// Moves the indexed axes to the front, and those of the coordinates back to where adjacent indices stood.
static Value *gather(Session *session, Value *x, const Selection *selection) {
  Value *order = to_items(session, selection->axes, VALUE_LIST),
        *coordinates = coordinates_of(session, selection->indices);
  for (int axis = 0, next = 0; axis < tg_tensor_rank(x->tensor); axis++) {
    bool is_indexed = next < selection->axes->count && selection->axes->items[next]->integer == axis;
    next += is_indexed;
    if (!is_indexed) container_add(order, integer_value(session, axis));
  }
  Value *result =
      operate(session, "gather_nd", operate(session, "transpose", x, order, NULL), coordinates, NULL);
  int64_t before = selection->axes->items[0]->integer, gathered = tg_tensor_rank(coordinates->tensor) - 1;
  if (!selection->are_adjacent || !before) return result;
  container_clear(order);
  for (int axis = 0; axis < tg_tensor_rank(result->tensor); axis++)
    container_add(order, integer_value(session, axis < before              ? axis + gathered
                                                : axis < before + gathered ? axis - before
                                                                           : axis));
  return operate(session, "transpose", result, order, NULL);
}

static Value *index_tensor(Session *session, Value *x, Value *subscripts) {
  if (subscripts->count > SUBSCRIPT_LIMIT) refuse(session, "there are too many subscripts");
  bool has_advanced = false;
  for (int i = 0; i < subscripts->count; i++) {
    if (subscripts->items[i]->kind == VALUE_BOOL) refuse(session, "True and False are not subscripts");
    has_advanced |= is_advanced(subscripts->items[i]);
  }
  if (!has_advanced) return apply_basic(session, x, subscripts);
  Selection selection = select_indices(session, x, subscripts);
  if (selection.subscripts->count > 1) x = apply_basic(session, x, selection.subscripts);
  if (selection.indices->count > 1) return gather(session, x, &selection);
  return operate(session, "take", x, selection.indices->items[0], selection.axes->items[0], NULL);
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
