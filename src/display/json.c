#include "display/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "display/text.h"
#include "io/json.h"

enum { MOST_LISTED_ELEMENTS = 64 };

void json_put(json_t *object, const char *key, json_t *value) {
  if (json_object_set(object, key, value)) raise_out_of_memory();
}

void json_push(json_t *list, json_t *value) {
  if (json_array_append(list, value)) raise_out_of_memory();
}

json_t *json_expect(json_t *value, json_type type, const char *what) {
  static const char *const kinds[] = {[JSON_OBJECT] = "an object",
                                      [JSON_ARRAY] = "a list",
                                      [JSON_STRING] = "a string",
                                      [JSON_INTEGER] = "an integer"};
  if (!value || json_typeof(value) != type)
    raise_error(TG_ERROR_FORMAT, "'%s' must be %s", what, kinds[type]);
  return value;
}

json_t *json_field(const json_t *object, const char *key, json_type type) {
  return json_expect(json_object_get(object, key), type, key);
}

json_t *json_optional(const json_t *object, const char *key, json_type type) {
  json_t *value = json_object_get(object, key);
  return value && !json_is_null(value) ? json_expect(value, type, key) : NULL;
}

// {"tag": "text"}
static json_t *tagged(Arena *arena, const char *tag, const char *text) {
  return json_own(arena, json_pack("{ss}", tag, text));
}

static const char *tag_of(const json_t *value, const char *tag) {
  return json_string_value(json_object_get(value, tag));
}

// ---- Bytes and text ----

static const char hex_digits[] = "0123456789abcdef";

static const char *hex_of(Arena *arena, const void *bytes, size_t count) {
  char *hex = arena_allocate(arena, count + 1, 2);
  for (size_t i = 0; i < count; i++) {
    hex[2 * i] = hex_digits[((const uint8_t *)bytes)[i] >> 4];
    hex[2 * i + 1] = hex_digits[((const uint8_t *)bytes)[i] & 15];
  }
  return hex;
}

static int digit_value(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

static Blob *bytes_of_hex(Arena *arena, const char *hex) {
  size_t length = strspn(hex, hex_digits);
  if (hex[length] || length % 2)
    raise_error(TG_ERROR_FORMAT, "bytes must be pairs of lower-case hexadecimal digits");
  Blob *blob = blob_allocate(arena, length / 2);
  char *bytes = blob_data(blob);
  for (size_t i = 0; i < length / 2; i++)
    bytes[i] = (char)(16 * digit_value(hex[2 * i]) + digit_value(hex[2 * i + 1]));
  return blob;
}

// JSON would leave DEL as it is.
static bool fits_a_string(const char *text) {
  for (Character c; *text; text += c.bytes) {
    c = first_character(text);
    if (!c.is_valid || c.code == 0x7f || c.code > 0x10ffff) return false;
  }
  return true;
}

json_t *text_to_json(Arena *arena, const char *text) {
  if (!text) return json_null();
  return fits_a_string(text) ? json_own(arena, json_string(text))
                             : tagged(arena, "hex", hex_of(arena, text, strlen(text)));
}

const char *text_from_json(Arena *arena, json_t *value) {
  if (!value || json_is_null(value)) return NULL;
  if (!tag_of(value, "hex")) return json_string_value(json_expect(value, JSON_STRING, "a name or text"));
  const Blob *bytes = bytes_of_hex(arena, tag_of(value, "hex"));
  return blob_bytes(bytes) ? arena_format(arena, "%.*s", (int)blob_bytes(bytes), blob_data(bytes)) : "";
}

// ---- Numbers and sizes ----

static json_t *number_to_json(Arena *arena, double number) {
  if (isfinite(number)) return json_own(arena, json_real(number));
  return tagged(arena, "number",
                arena_format(arena, "%s%s", signbit(number) ? "-" : "", isnan(number) ? "nan" : "inf"));
}

static double number_from_json(const json_t *value) {
  if (json_is_number(value)) return json_number_value(value);
  const char *text = tag_of(value, "number");
  char *end = NULL;
  double number = text ? strtod(text, &end) : 0;
  if (!end || end == text || *end) raise_error(TG_ERROR_FORMAT, "expected a number");
  return number;
}

static json_t *size_to_json(Arena *arena, Expr size) {
  if (expr_is_constant(size)) return json_own(arena, json_integer(size->value));
  const char *text = expr_text(arena, size);
  if (size->has_sources) raise_error(TG_ERROR_UNSUPPORTED, "its size %.200s comes from data", text);
  expr_parse(expr_pool_new(arena), text);  // which fails for one that is too long to print whole
  json_t *object = json_own(arena, json_object());
  json_put(object, "size", text_to_json(arena, text));
  return object;
}

static Expr size_from_json(Arena *arena, ExprPool *pool, json_t *value) {
  if (json_is_integer(value)) return expr_constant(pool, json_integer_value(value));
  const char *text = text_from_json(arena, json_object_get(value, "size"));
  if (!text) raise_error(TG_ERROR_FORMAT, "expected an integer or a size");
  return expr_parse(pool, text);
}

// ---- Options ----

static json_t *item_to_json(Arena *arena, const Attribute *option, int i) {
  switch (option->kind) {
    case HOLDS_INTEGERS: return json_own(arena, json_integer(option->integers[i]));
    case HOLDS_NUMBERS: return number_to_json(arena, option->numbers[i]);
    case HOLDS_EXPRS: return size_to_json(arena, option->exprs[i]);
    case HOLDS_TEXTS: return text_to_json(arena, option->texts[i]);
    case HOLDS_HANDLES:
    case HOLDS_ARRAY: raise_error(TG_ERROR_INTERNAL, "no layer keeps such an attribute");
    case HOLDS_ENCODED: break;
  }
  Blob *blob = option->encoded->blob;
  return tagged(arena, "onnx", hex_of(arena, blob_view(arena, blob), blob_bytes(blob)));
}

json_t *attribute_to_json(Arena *arena, const Attribute *option) {
  if (!option->is_list) return item_to_json(arena, option, 0);
  json_t *list = json_own(arena, json_array());
  for (int i = 0; i < option->count; i++) json_push(list, item_to_json(arena, option, i));
  return list;
}

static AttributeKind kind_of_item(const json_t *item) {
  if (json_is_integer(item)) return HOLDS_INTEGERS;
  if (json_is_real(item) || tag_of(item, "number")) return HOLDS_NUMBERS;
  if (json_is_string(item) || tag_of(item, "hex")) return HOLDS_TEXTS;
  if (json_object_get(item, "size")) return HOLDS_EXPRS;
  raise_error(TG_ERROR_FORMAT, "expected an integer, a number, a size or text");
}

static json_t *item_at(json_t *value, int i) {
  return json_is_array(value) ? json_array_get(value, (size_t)i) : value;
}

static Attribute encoded_option(Arena *arena, const char *name, const char *hex) {
  Blob *blob = bytes_of_hex(arena, hex);
  EncodedValue encoded = {"encoded", blob};
  return (Attribute){name, HOLDS_ENCODED, false, 1, .encoded = COPY_ARRAY(arena, EncodedValue, &encoded, 1)};
}

// Integers may stand among numbers, and among sizes.
Attribute attribute_from_json(Arena *arena, ExprPool *pool, const char *name, json_t *value) {
  if (tag_of(value, "onnx")) return encoded_option(arena, name, tag_of(value, "onnx"));
  Attribute option = {.name = name,
                      .is_list = json_is_array(value),
                      .count = json_is_array(value) ? (int)json_array_size(value) : 1};
  for (int i = 0; i < option.count; i++)
    if (kind_of_item(item_at(value, i)) > option.kind) option.kind = kind_of_item(item_at(value, i));
  void *items = NEW_ARRAY(arena, int64_t, option.count + 1U);
  option.integers = items;
  for (int i = 0; i < option.count; i++) {
    json_t *item = item_at(value, i);
    switch (option.kind) {
      case HOLDS_INTEGERS: ((int64_t *)items)[i] = json_integer_value(item); break;
      case HOLDS_NUMBERS: ((double *)items)[i] = number_from_json(item); break;
      case HOLDS_EXPRS: ((Expr *)items)[i] = size_from_json(arena, pool, item); break;
      case HOLDS_TEXTS: ((const char **)items)[i] = text_from_json(arena, item); break;
      case HOLDS_ENCODED ... HOLDS_ARRAY: break;  // no item is of these kinds
    }
  }
  return option;
}

// ---- Arrays ----

json_t *array_type_to_json(Arena *arena, const tg_array *array) {
  json_t *object = tagged(arena, "dtype", dtype_name(array->dtype));
  json_put(object, "shape",
           attribute_to_json(
               arena, &(Attribute){NULL, HOLDS_INTEGERS, true, array->rank, .integers = array->sizes}));
  return object;
}

// NULL where a number would lose bits: those of a NaN, or the top one of a u64.
static json_t *element_to_json(Arena *arena, tg_dtype dtype, const char *element) {
  Scalar value = scalar_load(dtype, element);
  if (dtype_is_float(dtype)) return isnan(value.f) ? NULL : number_to_json(arena, value.f);
  return dtype == TG_U64 && value.i < 0 ? NULL : json_own(arena, json_integer(value.i));
}

void put_elements(Arena *arena, json_t *object, const tg_array *array) {
  int64_t count = tg_array_count(array);
  json_t *values = count <= MOST_LISTED_ELEMENTS ? json_own(arena, json_array()) : NULL;
  for (int64_t i = 0; values && i < count; i++) {
    json_t *value =
        element_to_json(arena, array->dtype, (const char *)array->data + i * dtype_bytes(array->dtype));
    if (value) json_push(values, value);
    if (!value) values = NULL;
  }
  json_put(object, values ? "values" : "hex",
           values ? values : json_own(arena, json_string(hex_of(arena, array->data, array_bytes(array)))));
}

tg_array array_type_from_json(const json_t *object) {
  const char *name = json_string_value(json_field(object, "dtype", JSON_STRING));
  const json_t *shape = json_field(object, "shape", JSON_ARRAY);
  tg_array type = {.rank = (int)json_array_size(shape)};
  while (dtype_is_valid(type.dtype) && strcmp(name, dtype_name(type.dtype)) != 0) type.dtype++;
  if (!dtype_is_valid(type.dtype)) raise_error(TG_ERROR_FORMAT, "there is no dtype '%.100s'", name);
  for (int axis = 0; axis < type.rank && axis < TG_MAX_RANK; axis++)
    type.sizes[axis] =
        json_integer_value(json_expect(json_array_get(shape, (size_t)axis), JSON_INTEGER, "a size"));
  tg_error error;
  if (array_validate_shape(&type, &error)) raise_error(TG_ERROR_FORMAT, "%s", error.message);
  return type;
}

static Scalar element_from_json(tg_dtype dtype, json_t *item) {
  if (dtype_is_float(dtype)) return (Scalar){.f = number_from_json(item)};
  Scalar value = {.i = json_integer_value(json_expect(item, JSON_INTEGER, "an element"))};
  if (scalar_narrow(dtype, value).i != value.i || (dtype == TG_U64 && value.i < 0))
    raise_error(TG_ERROR_FORMAT, "an element does not fit in %s", dtype_name(dtype));
  return value;
}

Blob *elements_from_json(Arena *arena, const json_t *object, const tg_array *type) {
  const char *hex = tag_of(object, "hex");
  const json_t *values = hex ? NULL : json_field(object, "values", JSON_ARRAY);
  size_t width = (size_t)dtype_bytes(type->dtype),
         bytes = hex ? strlen(hex) / 2 : json_array_size(values) * width;
  if (bytes != array_bytes(type))
    raise_error(TG_ERROR_FORMAT, "%s needs %zu bytes, and the file gives %zu", array_type_text(type).text,
                array_bytes(type), bytes);
  if (hex) return bytes_of_hex(arena, hex);
  Blob *blob = blob_allocate(arena, bytes);
  for (size_t i = 0; i < json_array_size(values); i++)
    scalar_store(type->dtype, blob_data(blob) + i * width,
                 element_from_json(type->dtype, json_array_get(values, i)));
  return blob;
}
