// The public functions on safetensors files.
#include "io/safetensors.h"

#include "base/array.h"
#include "base/memory.h"
#include "io/file.h"

struct tg_safetensors {
  Arena arena;
  const char *path;
  const Safetensors *contents;
};

static void map_contents(Arena *scratch, const char *path, void *handle) {
  (void)scratch;
  tg_safetensors *file = handle;
  file->path = arena_format(&file->arena, "%s", path);
  file->contents = safetensors_open(&file->arena, path);
}

tg_safetensors *tg_safetensors_open(const char *path, tg_error *error) {
  tg_safetensors *file = memory_allocate(sizeof *file);
  if (!file) set_error(error, TG_ERROR_MEMORY, "out of memory");
  if (file && !file_work(path, map_contents, file, error)) return file;
  tg_safetensors_close(file);
  return NULL;
}

void tg_safetensors_close(tg_safetensors *file) {
  if (file) arena_free(&file->arena);
  memory_free(file);
}

int tg_safetensors_count(const tg_safetensors *file) { return file ? file->contents->entries.count : 0; }

const char *tg_safetensors_name(const tg_safetensors *file, int index) {
  return index >= 0 && index < tg_safetensors_count(file) ? file->contents->entries.items[index].name : NULL;
}

const char *tg_safetensors_metadata_key(const tg_safetensors *file, int index) {
  return file && index >= 0 && index < file->contents->metadata.count
             ? file->contents->metadata.items[index].key
             : NULL;
}

const char *tg_safetensors_metadata(const tg_safetensors *file, const char *key) {
  return file && key ? safetensors_metadata(file->contents, key) : NULL;
}

typedef struct {
  const Safetensors *file;
  const char *name;
  tg_array *array;
} Reading;

static void read_array(Arena *scratch, const char *path, void *request) {
  (void)path;
  const Reading *reading = request;
  tg_array array = safetensors_array(scratch, reading->file, reading->name, TG_F32);
  array.release = blob_release;
  array.owner = blob_retain(array.owner);
  *reading->array = array;
}

tg_status tg_safetensors_read(const tg_safetensors *file, const char *name, tg_array *array,
                              tg_error *error) {
  if (array) *array = (tg_array){0};
  if (!file || !name || !array)
    return set_error(error, TG_ERROR_ARGUMENT, "tg_safetensors_read needs a file, a name and an array");
  return file_work(file->path, read_array, &(Reading){file->contents, name, array}, error);
}

typedef struct {
  const char *const *names;
  const tg_array *arrays;
  int count;
  const char *const *keys, *const *values;
  int metadata_count;
} Saving;

static void save(Arena *scratch, const char *path, void *request) {
  const Saving *saving = request;
  if (saving->count < 0 || saving->metadata_count < 0) raise_error(TG_ERROR_ARGUMENT, "a count is negative");
  if ((saving->count && !(saving->names && saving->arrays)) ||
      (saving->metadata_count && !(saving->keys && saving->values)))
    raise_error(TG_ERROR_ARGUMENT, "a list is NULL");
  Metadata metadata = {0};
  for (int i = 0; i < saving->metadata_count; i++)
    PUSH(scratch, &metadata, (Metadatum){saving->keys[i], saving->values[i]});
  safetensors_write(scratch, path, saving->names, saving->arrays, saving->count, &metadata);
}

tg_status tg_safetensors_save_with_metadata(const char *path, const char *const *names,
                                            const tg_array *arrays, int count, const char *const *keys,
                                            const char *const *values, int metadata_count, tg_error *error) {
  return file_work(path, save, &(Saving){names, arrays, count, keys, values, metadata_count}, error);
}

tg_status tg_safetensors_save(const char *path, const char *const *names, const tg_array *arrays, int count,
                              tg_error *error) {
  return tg_safetensors_save_with_metadata(path, names, arrays, count, NULL, NULL, 0, error);
}
