// Writes a safetensors file. The widest dtypes come first, so that every element is aligned.
#include <endian.h>
#include <string.h>

#include "base/array.h"
#include "base/integer.h"
#include "io/file.h"
#include "io/json.h"
#include "io/safetensors.h"

enum { WIDEST_ELEMENT = 8 };

static json_t *checked_text(Arena *scratch, const char *text, const char *what, int index) {
  if (!text) raise_error(TG_ERROR_ARGUMENT, "%s %d is NULL", what, index);
  json_error_t fault;
  json_t *string = json_pack_ex(&fault, 0, "s", text);
  if (!string && json_error_code(&fault) == json_error_invalid_utf8)
    raise_error(TG_ERROR_ARGUMENT, "%s %d is not UTF-8", what, index);
  return json_own(scratch, string);
}

static void add_member(json_t *object, const json_t *key, json_t *value) {
  const char *name = json_string_value(key);
  if (json_object_get(object, name)) raise_error(TG_ERROR_ARGUMENT, "'%.200s' is given twice", name);
  if (json_object_set(object, name, value)) raise_out_of_memory();
}

static void add_metadata(Arena *scratch, json_t *header, const Metadata *metadata) {
  if (!metadata->count) return;
  json_t *object = json_own(scratch, json_object());
  for (int i = 0; i < metadata->count; i++) {
    json_t *key = checked_text(scratch, metadata->items[i].key, "metadata key", i);
    add_member(object, key, checked_text(scratch, metadata->items[i].value, "metadata value", i));
  }
  if (json_object_set(header, SAFETENSORS_METADATA, object)) raise_out_of_memory();
}

static json_t *describe(Arena *scratch, const tg_array *array, json_int_t begin) {
  json_t *shape = json_own(scratch, json_array());
  for (int axis = 0; axis < array->rank; axis++)
    if (json_array_append_new(shape, json_integer(array->sizes[axis]))) raise_out_of_memory();
  return json_own(scratch, json_pack("{s:s, s:O, s:[II]}", "dtype", safetensors_dtypes[array->dtype], "shape",
                                     shape, "data_offsets", begin, begin + (json_int_t)array_bytes(array)));
}

static FilePart elements_of(Arena *scratch, const tg_array *array) {
  if (array_is_row_major(array)) return (FilePart){array->data, array_bytes(array)};
  char *rows = blob_data(blob_allocate(scratch, array_bytes(array)));
  array_copy_row_major(rows, array);
  return (FilePart){rows, array_bytes(array)};
}

// Adds the arrays' elements to `parts`, and returns where each begins.
static json_int_t *lay_out(Arena *scratch, const tg_array *arrays, int count, FileParts *parts) {
  json_int_t *begins = NEW_ARRAY(scratch, json_int_t, count), next = 0;
  for (int width = WIDEST_ELEMENT; width > 0; width /= 2) {
    for (int i = 0; i < count; i++) {
      if (dtype_bytes(arrays[i].dtype) != width) continue;
      PUSH(scratch, parts, elements_of(scratch, &arrays[i]));
      begins[i] = next;
      next += (json_int_t)array_bytes(&arrays[i]);
    }
  }
  return begins;
}

// The length, and the header padded with spaces.
static FilePart preamble(Arena *scratch, const json_t *header) {
  size_t used = json_dumpb(header, NULL, 0, JSON_COMPACT),
         length = (size_t)round_up((int64_t)used, WIDEST_ELEMENT);
  if (length > SAFETENSORS_HEADER_LIMIT)
    raise_error(TG_ERROR_LIMIT, "the header takes %zu bytes, and the limit is %d", length,
                SAFETENSORS_HEADER_LIMIT);
  char *bytes = arena_allocate(scratch, SAFETENSORS_LENGTH_BYTES + length, 1),
       *text = bytes + SAFETENSORS_LENGTH_BYTES;
  memcpy(bytes, &(uint64_t){htole64(length)}, SAFETENSORS_LENGTH_BYTES);
  memset(text, ' ', length);
  if (!used || json_dumpb(header, text, used, JSON_COMPACT) != used) raise_out_of_memory();
  return (FilePart){bytes, SAFETENSORS_LENGTH_BYTES + length};
}

static void check_entry(const char *name, const tg_array *array) {
  tg_error fault;
  if (strcmp(name, SAFETENSORS_METADATA) == 0)
    raise_error(TG_ERROR_ARGUMENT, "the name '%s' is reserved", name);
  if (array_validate(array, &fault)) raise_error(fault.code, "'%.200s': %s", name, fault.message);
}

FileParts safetensors_encode(Arena *scratch, const char *const *names, const tg_array *arrays, int count,
                             const Metadata *metadata) {
  json_t *header = json_own(scratch, json_object()), **keys = NEW_ARRAY(scratch, json_t *, count);
  for (int i = 0; i < count; i++) {
    keys[i] = checked_text(scratch, names[i], "name", i);
    check_entry(names[i], &arrays[i]);
  }
  FileParts parts = {0};
  PUSH(scratch, &parts, (FilePart){0});  // for the preamble, which needs the offsets
  json_int_t *begins = lay_out(scratch, arrays, count, &parts);
  add_metadata(scratch, header, metadata);
  for (int i = 0; i < count; i++) add_member(header, keys[i], describe(scratch, &arrays[i], begins[i]));
  parts.items[0] = preamble(scratch, header);
  return parts;
}

void safetensors_write(Arena *scratch, const char *path, const char *const *names, const tg_array *arrays,
                       int count, const Metadata *metadata) {
  FileParts parts = safetensors_encode(scratch, names, arrays, count, metadata);
  tg_error fault;
  if (file_replace(path, parts.items, parts.count, &fault)) raise_again(&fault);
}
