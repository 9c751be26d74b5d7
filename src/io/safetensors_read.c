// Maps a safetensors file, and checks all that its header claims before any element is touched.
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "io/json.h"
#include "io/safetensors.h"

const char *const safetensors_dtypes[DTYPE_COUNT] = {
    [TG_BOOL] = "BOOL", [TG_I8] = "I8",   [TG_I16] = "I16", [TG_I32] = "I32", [TG_I64] = "I64",
    [TG_U8] = "U8",     [TG_U16] = "U16", [TG_U32] = "U32", [TG_U64] = "U64", [TG_F16] = "F16",
    [TG_BF16] = "BF16", [TG_F32] = "F32", [TG_F64] = "F64",
};

static bool starts_with(const Blob *file, const char *magic) {
  char start[32];
  if (blob_bytes(file) < strlen(magic)) return false;
  blob_read(file, 0, strlen(magic), start);
  return memcmp(start, magic, strlen(magic)) == 0;
}

// The format has no magic, so the files that are often mistaken for it are told by theirs.
_Noreturn static void refuse_other_format(const Blob *file) {
  if (!blob_bytes(file)) raise_error(TG_ERROR_FORMAT, "the file is empty");
  if (starts_with(file, "PK\3\4"))
    raise_error(TG_ERROR_FORMAT,
                "this is a zip archive, such as an .npz or a PyTorch pickle, not a safetensors file");
  if (starts_with(file, "version https://git-lfs"))
    raise_error(TG_ERROR_FORMAT, "this is a Git LFS pointer, not the safetensors file that it stands for");
  raise_error(TG_ERROR_FORMAT, "this is not a safetensors file");
}

static size_t header_length(const Blob *file) {
  uint64_t length = UINT64_MAX;
  if (blob_bytes(file) >= sizeof length) blob_read(file, 0, sizeof length, &length);
  length = le64toh(length);
  if (length > SAFETENSORS_HEADER_LIMIT) refuse_other_format(file);
  size_t present = blob_bytes(file) - sizeof length;
  if (length > present)
    raise_error(TG_ERROR_FORMAT, "the file is cut short: it holds %zu of the %" PRIu64 " bytes of its header",
                present, length);
  return length;
}

static json_t *parse_header(Arena *scratch, const char *text, size_t length) {
  json_error_t fault = {0};
  json_t *header = json_parse(scratch, text, length, &fault);
  if (!header)
    raise_error(TG_ERROR_FORMAT, "the header is damaged at its byte %d: %s", fault.position, fault.text);
  if (!json_is_object(header)) raise_error(TG_ERROR_FORMAT, "the header is not a JSON object");
  return header;
}

static void read_metadata(Arena *arena, Safetensors *file, json_t *object) {
  if (!json_is_object(object) && !json_is_null(object))
    raise_error(TG_ERROR_FORMAT, "the metadata is not a JSON object");
  const char *key;
  json_t *value;
  json_object_foreach(object, key, value) {
    if (!json_is_string(value)) raise_error(TG_ERROR_FORMAT, "the metadata under '%.200s' is not text", key);
    PUSH(arena, &file->metadata,
         (Metadatum){arena_format(arena, "%s", key), arena_format(arena, "%s", json_string_value(value))});
  }
}

static void read_shape(Arena *arena, SafetensorsEntry *entry, const json_t *shape) {
  if (!json_is_array(shape)) raise_error(TG_ERROR_FORMAT, "the shape of '%.200s' is not a list", entry->name);
  size_t rank = json_array_size(shape);
  if (rank > TG_MAX_RANK) {
    entry->obstacle = arena_format(arena, "its rank is %zu, and the limit is %d", rank, TG_MAX_RANK);
    return;
  }
  int64_t sizes[TG_MAX_RANK];
  for (size_t axis = 0; axis < rank; axis++) {
    const json_t *size = json_array_get(shape, axis);
    sizes[axis] = json_is_integer(size) ? json_integer_value(size) : -1;
    if (sizes[axis] < 0)
      raise_error(TG_ERROR_FORMAT, "axis %zu of '%.200s' has no valid size", axis, entry->name);
  }
  entry->array = tg_array_wrap(NULL, TG_BOOL, sizes, (int)rank);
}

static void read_dtype(Arena *arena, SafetensorsEntry *entry, const char *name) {
  for (entry->array.dtype = 0; dtype_is_valid(entry->array.dtype); entry->array.dtype++)
    if (strcmp(safetensors_dtypes[entry->array.dtype], name) == 0) return;
  entry->array.dtype = TG_U8;
  entry->float8 = float8_format(name);
  if (!entry->float8) entry->obstacle = arena_format(arena, "its dtype, %.40s, is not supported", name);
}

static void check_size(const SafetensorsEntry *entry) {
  tg_error fault;
  if (array_validate_shape(&entry->array, &fault))
    raise_error(TG_ERROR_FORMAT, "'%.200s': %s", entry->name, fault.message);
  if (array_bytes(&entry->array) != (size_t)(entry->end - entry->begin))
    raise_error(TG_ERROR_FORMAT, "'%.200s' is %s, which takes %zu bytes, but its offsets span %" PRId64,
                entry->name, array_type_text(&entry->array).text, array_bytes(&entry->array),
                entry->end - entry->begin);
}

static SafetensorsEntry read_entry(Arena *arena, const char *name, json_t *description) {
  json_error_t fault;
  const char *dtype;
  json_t *shape;
  json_int_t begin, end;
  if (json_unpack_ex(description, &fault, 0, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape,
                     "data_offsets", &begin, &end)) {
    if (json_error_code(&fault) == json_error_out_of_memory) raise_out_of_memory();
    raise_error(TG_ERROR_FORMAT, "the entry '%.200s' is damaged: %s", name, fault.text);
  }
  if (begin < 0 || end < begin)
    raise_error(TG_ERROR_FORMAT, "the offsets of '%.200s' are negative or out of order", name);
  SafetensorsEntry entry = {arena_format(arena, "%s", name), begin, .end = end};
  read_shape(arena, &entry, shape);
  read_dtype(arena, &entry, dtype);
  if (!entry.obstacle) check_size(&entry);
  return entry;
}

static int compare_offsets(const void *left, const void *right) {
  const SafetensorsEntry *a = left, *b = right;
  if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

// Each byte after the header belongs to exactly one entry.
static void check_coverage(Arena *scratch, const Safetensors *file, int64_t present) {
  SafetensorsEntry *sorted = COPY_ARRAY(scratch, SafetensorsEntry, file->entries.items, file->entries.count);
  qsort(sorted, (size_t)file->entries.count, sizeof *sorted, compare_offsets);
  int64_t covered = 0;
  for (int i = 0; i < file->entries.count; covered = sorted[i++].end)
    if (sorted[i].begin != covered)
      raise_error(TG_ERROR_FORMAT, "the elements of '%.200s' %s", sorted[i].name,
                  sorted[i].begin < covered ? "overlap those of another entry" : "follow a gap");
  if (covered > present)
    raise_error(TG_ERROR_FORMAT,
                "the file is cut short: it holds %" PRId64 " of the %" PRId64 " bytes of its elements",
                present, covered);
  if (covered < present)
    raise_error(TG_ERROR_FORMAT, "%" PRId64 " bytes follow the last element", present - covered);
}

Safetensors *safetensors_open(Arena *arena, const char *path) {
  Arena *scratch = arena_child(arena);
  Safetensors *file = NEW(arena, Safetensors);
  file->bytes = blob_open_file(arena, path);
  size_t length = header_length(file->bytes), start = file->start = SAFETENSORS_LENGTH_BYTES + length;
  const char *text = blob_view(scratch, blob_part(scratch, file->bytes, SAFETENSORS_LENGTH_BYTES, length));
  json_t *header = parse_header(scratch, text, length), *value;
  const char *key;
  json_object_foreach(header, key, value) {
    if (strcmp(key, SAFETENSORS_METADATA) == 0)
      read_metadata(arena, file, value);
    else
      PUSH(arena, &file->entries, read_entry(arena, key, value));
  }
  check_coverage(scratch, file, (int64_t)(blob_bytes(file->bytes) - start));
  FOR_EACH (entry, &file->entries) name_map_put(arena, &file->by_name, entry->name, entry);
  arena_free(scratch);
  return file;
}

static tg_array widened(Arena *arena, const SafetensorsEntry *entry, const void *bytes, tg_dtype wide) {
  tg_dtype dtype = float8_fits(entry->float8, wide) ? wide : TG_F32;
  tg_array array = tg_array_wrap(NULL, dtype, entry->array.sizes, entry->array.rank);
  tg_error fault;
  if (array_validate_shape(&array, &fault)) raise_again(&fault);
  array.owner = blob_allocate(arena, array_bytes(&array));
  array.data = blob_data(array.owner);
  float8_widen(entry->float8, bytes, array_bytes(&entry->array), array.dtype, array.data);
  return array;
}

tg_array safetensors_array(Arena *arena, const Safetensors *file, const char *name, tg_dtype wide) {
  const SafetensorsEntry *entry = name_map_get(&file->by_name, name);
  if (!entry) raise_error(TG_ERROR_ARGUMENT, "there is no entry '%.200s'", name);
  if (entry->obstacle) raise_error(TG_ERROR_UNSUPPORTED, "cannot read '%.200s': %s", name, entry->obstacle);
  tg_array array = entry->array;
  array.owner = blob_allocate(arena, array_bytes(&array));
  array.data = blob_data(array.owner);
  blob_read(file->bytes, file->start + (size_t)entry->begin, array_bytes(&array), array.data);
  return entry->float8 ? widened(arena, entry, array.data, wide) : array;
}

const char *safetensors_metadata(const Safetensors *file, const char *key) {
  FOR_EACH (metadatum, &file->metadata)
    if (strcmp(metadatum->key, key) == 0) return metadatum->value;
  return NULL;
}
