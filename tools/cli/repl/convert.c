// From one kind of value to another, and to what the library takes.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "evaluate.h"

// ---- Tensors to numbers ----

const tg_array *to_array(Session *session, Value *value) {
  Value *tensor = to_tensor(session, value);
  note_reading(session, tensor);
  if (tensor->lineage.assigns) tensor = compute(session, tensor);
  tg_array *array = temporary_array(session);
  tg_error error;
  tg_read_options options = {sizeof options, .share = true};
  check_status(session, tg_tensor_read_with(tensor->tensor, &options, array, &error), &error);
  return array;
}

Value *to_shown(Session *session, Value *value) {
  if (value->kind != VALUE_TENSOR || !value->lineage.assigns || value->lineage.is_open) return value;
  tg_array *array = temporary_array(session);
  tg_error error;
  tg_read_options options = {sizeof options, .skip_assignments = true};
  check_status(session, tg_tensor_read_with(value->tensor, &options, array, &error), &error);
  return tensor_value(session, tg_constant(session->context, *array), (Lineage){0});
}

Value *array_element(Session *session, const tg_array *array, int64_t position) {
  if (dtype_is_float(array->dtype)) return number_value(session, tg_array_number(array, position));
  int64_t integer = tg_array_integer(array, position);
  if (array->dtype == TG_U64 && integer < 0) return number_value(session, (double)(uint64_t)integer);
  return array->dtype == TG_BOOL ? bool_value(session, integer) : integer_value(session, integer);
}

Value *to_item(Session *session, Value *value) {
  if (value->kind != VALUE_TENSOR) return value;
  const tg_array *array = to_array(session, value);
  if (tg_array_count(array) != 1)
    refuse(session, "expected one element, got %s; reduce it first, with any, all or sum",
           type_text(session, value));
  return array_element(session, array, 0);
}

// ---- Scalars ----

_Noreturn static void refuse_kind(Session *session, const char *expected, Value *value) {
  if (value->kind == VALUE_SYMBOLIC)
    refuse(session, "expected %s, got %s, which is not known until a call", expected,
           tg_expr_text(value->expr));
  refuse(session, "expected %s, got %s", expected,
         value->kind == VALUE_NUMBER ? value_text(session, value, true) : kind_text(value));
}

bool to_truth(Session *session, Value *value) {
  value = to_item(session, value);
  switch (value->kind) {
    case VALUE_NONE: return false;
    case VALUE_BOOL:
    case VALUE_INTEGER:
    case VALUE_NUMBER: return to_number(session, value) != 0;
    case VALUE_SYMBOLIC: refuse_kind(session, "True or False", value);
    case VALUE_TEXT: return *value->text;
    case VALUE_LIST:
    case VALUE_TUPLE:
    case VALUE_DICT:
    case VALUE_RANGE: return item_count(session, value);
    default: return true;
  }
}

int64_t to_integer(Session *session, Value *value) {
  value = to_item(session, value);
  if (value->kind == VALUE_NUMBER)
    refuse(session, "expected an integer, got %s; / gives a float, and // an integer",
           value_text(session, value, true));
  if (!is_whole(value)) refuse_kind(session, "an integer", value);
  return value->integer;
}

double to_number(Session *session, Value *value) {
  value = to_item(session, value);
  if (!is_numeric(value)) refuse_kind(session, "a number", value);
  return value->kind == VALUE_NUMBER ? value->number : (double)value->integer;
}

tg_expr *to_expr(Session *session, Value *value) {
  if (value->kind == VALUE_SYMBOLIC) return value->expr;
  if (value->kind == VALUE_TENSOR && value->lineage.is_open && dtype_is_float(tg_tensor_dtype(value->tensor)))
    refuse(session, "expected a size, got %s; / gives a float, and // a size", type_text(session, value));
  return tg_expr_constant(session->context, to_integer(session, value));
}

const char *to_text(Session *session, const Value *value) {
  if (value->kind != VALUE_TEXT) refuse(session, "expected a string, got %s", kind_text(value));
  return value->text;
}

// ---- Dtypes ----

const char *numpy_dtype_name(tg_dtype dtype) {
  static const char *const names[] = {"bool",     "int8",    "int16",  "int32",  "int64",
                                      "uint8",    "uint16",  "uint32", "uint64", "float16",
                                      "bfloat16", "float32", "float64"};
  return dtype <= TG_F64 ? names[dtype] : tg_dtype_name(dtype);
}

bool find_dtype(const char *name, tg_dtype *dtype) {
  for (*dtype = 0; tg_dtype_name(*dtype); ++*dtype)
    if (strcmp(name, tg_dtype_name(*dtype)) == 0 || strcmp(name, numpy_dtype_name(*dtype)) == 0) return true;
  return false;
}

// As in NumPy, the functions bool, int and float name dtypes too.
tg_dtype to_dtype(Session *session, const Value *value) {
  if (value->kind == VALUE_DTYPE) return (tg_dtype)value->integer;
  const char *name = value->kind == VALUE_BUILTIN ? value->builtin->name
                     : value->kind == VALUE_TEXT  ? value->text
                                                  : "";
  if (strcmp(name, "i8") == 0 || strcmp(name, "u8") == 0)
    refuse(session, "NumPy's \"%s\" counts bytes and tgjit's bits; write %sint64 or %sint8", name,
           *name == 'u' ? "u" : "", *name == 'u' ? "u" : "");
  tg_dtype dtype;
  if (find_dtype(name, &dtype)) return dtype;
  if (strcmp(name, "int") == 0) return TG_I64;
  if (strcmp(name, "float") == 0) return TG_F64;
  refuse(session, "expected a dtype such as f32 or i64, got %s", *name ? name : kind_text(value));
}

// ---- Lists to tensors ----

// The widest kind among the numbers; VALUE_NONE if there are none, and VALUE_TENSOR if there is anything
// else.
static ValueKind widest_kind(Session *session, const Value *value, int depth) {
  if (!is_sequence(value)) return is_numeric(value) ? value->kind : VALUE_TENSOR;
  if (depth == TG_MAX_RANK)
    refuse(session, "a tensor has at most %d axes, and these lists nest deeper", TG_MAX_RANK);
  check_interrupt(session);
  ValueKind widest = VALUE_NONE;
  for (int i = 0; i < value->count && widest != VALUE_TENSOR; i++) {
    ValueKind kind = widest_kind(session, value->items[i], depth + 1);
    if (kind > widest) widest = kind;
  }
  return widest;
}

bool is_literal(Session *session, const Value *value) {
  ValueKind widest = is_sequence(value) ? widest_kind(session, value, 0) : VALUE_NONE;
  return widest != VALUE_NONE && widest != VALUE_TENSOR;
}

static void store_number(Session *session, const tg_array *array, int64_t position, Value *value) {
  if (dtype_is_float(array->dtype)) {
    tg_array_set_number(array, position, to_number(session, value));
    return;
  }
  bool is_bool = array->dtype == TG_BOOL;
  int64_t integer = is_bool ? to_truth(session, value) : call_builtin(session, "int", value, NULL)->integer;
  tg_array_set_integer(array, position, integer);
  if (tg_array_integer(array, position) != integer || (array->dtype == TG_U64 && integer < 0))
    refuse(session, "%" PRId64 " does not fit in %s", integer, tg_dtype_name(array->dtype));
}

static void store_items(Session *session, const tg_array *array, int axis, int64_t position, Value *value) {
  if (axis < array->rank ? !is_sequence(value) || value->count != array->sizes[axis] : is_sequence(value))
    refuse(session, "the rows of this list differ in length or depth, so it is no tensor");
  int mark = deferred_mark(session);
  if (axis == array->rank) store_number(session, array, position, value);
  unwind(session, mark);
  for (int i = 0; i < value->count; i++)
    store_items(session, array, axis + 1, position + i * array->strides[axis], value->items[i]);
}

static Value *constant_of(Session *session, Value *value, tg_dtype dtype) {
  int64_t sizes[TG_MAX_RANK];
  int rank = 0;
  for (const Value *first = value; first && is_sequence(first); first = first->count ? first->items[0] : NULL)
    sizes[rank++] = first->count;
  tg_array *array = temporary_array(session);
  tg_error error;
  check_status(session, tg_array_new(array, dtype, sizes, rank, &error), &error);
  store_items(session, array, 0, 0, value);
  return tensor_value(session, tg_constant(session->context, *array), (Lineage){0});
}

static Value *list_to_tensor(Session *session, Value *list) {
  switch (widest_kind(session, list, 0)) {
    case VALUE_BOOL: return constant_of(session, list, TG_BOOL);
    case VALUE_INTEGER: return constant_of(session, list, TG_I64);
    case VALUE_TENSOR: break;
    default: return constant_of(session, list, TG_F32);
  }
  descend(session);
  Value *stacked = operate(session, "stack", list, NULL);
  ascend(session);
  return stacked;
}

Value *to_tensor(Session *session, Value *value) {
  tg_context *context = session->context;
  switch (value->kind) {
    case VALUE_TENSOR: return value;
    case VALUE_BOOL: return constant_of(session, value, TG_BOOL);
    case VALUE_INTEGER: return tensor_value(session, tg_integer(context, value->integer), (Lineage){0});
    case VALUE_NUMBER: return tensor_value(session, tg_scalar(context, value->number), (Lineage){0});
    case VALUE_SYMBOLIC:
      return tensor_value(session, tg_from_expr(context, value->expr), (Lineage){.is_open = true});
    case VALUE_RANGE:
      return operate(session, "arange", value->items[0], value->items[1], value->items[2], NULL);
    case VALUE_LIST:
    case VALUE_TUPLE: return list_to_tensor(session, value);
    default: refuse(session, "expected a tensor, got %s", kind_text(value));
  }
}

Value *to_tensor_of(Session *session, Value *value, tg_dtype dtype) {
  bool is_plain = widest_kind(session, value, 0) != VALUE_TENSOR;
  Value *tensor = is_plain ? constant_of(session, value, dtype) : to_tensor(session, value);
  if (tg_tensor_dtype(tensor->tensor) == dtype && value->kind != VALUE_SYMBOLIC) return tensor;
  return tensor_value(session, tg_cast(tensor->tensor, dtype), lineage_of(session, &tensor, 1));
}

tg_tensor **tensors_in(Session *session, const Value *container) {
  tg_tensor **tensors = temporary(session, (size_t)container->count, sizeof(tg_tensor *));
  for (int i = 0; i < container->count; i++) tensors[i] = to_tensor(session, container->items[i])->tensor;
  return tensors;
}

// ---- Sequences ----

static int64_t range_count(Session *session, const Value *range) {
  __int128 start = range->items[0]->integer, stop = range->items[1]->integer, step = range->items[2]->integer;
  __int128 count = (stop - start + step + (step > 0 ? -1 : 1)) / step;
  if (count > INT64_MAX) refuse(session, "this range is too long");
  return count > 0 ? (int64_t)count : 0;
}

int64_t item_count(Session *session, Value *sequence) {
  if (is_sequence(sequence) || sequence->kind == VALUE_DICT) return sequence->count;
  if (sequence->kind == VALUE_RANGE) return range_count(session, sequence);
  if (sequence->kind != VALUE_TENSOR || tg_tensor_rank(sequence->tensor) == 0)
    refuse(session, "%s has no items",
           sequence->kind == VALUE_TENSOR ? type_text(session, sequence) : kind_text(sequence));
  return to_integer(session, size_value(session, tg_tensor_size(sequence->tensor, 0)));
}

Value *item_at(Session *session, Value *sequence, int64_t index) {
  if (is_sequence(sequence)) return value_hold(session, sequence->items[index]);
  if (sequence->kind == VALUE_DICT) return text_value(session, VALUE_TEXT, sequence->keys[index]);
  if (sequence->kind == VALUE_RANGE)
    return integer_value(
        session, (int64_t)(sequence->items[0]->integer + (__int128)index * sequence->items[2]->integer));
  return apply_index(session, sequence,
                     container_add(value_new(session, VALUE_TUPLE), integer_value(session, index)));
}

Value *to_items(Session *session, Value *sequence, ValueKind kind) {
  Value *items = value_new(session, kind);
  for (int64_t i = 0, count = item_count(session, sequence); i < count; i++) {
    check_interrupt(session);
    container_add(items, item_at(session, sequence, i));
  }
  return items;
}
