// Finds files of external data. A model may come from anyone, so it reaches none outside its folder.
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "onnx/storage.h"

static const char *folder_of(Arena *arena, const char *path) {
  return dirname(arena_format(arena, "%s", path));
}

static const char *follow_links(Arena *arena, const char *path) {
  char resolved[PATH_MAX], reason[128];
  if (!realpath(path, resolved))
    raise_error(TG_ERROR_IO, "cannot find the external data '%s': %s", path,
                strerror_r(errno, reason, sizeof reason));
  return arena_format(arena, "%s", resolved);
}

// Neither may hold a link or "..".
static bool lies_inside(const char *path, const char *folder) {
  size_t length = strlen(folder);
  return strncmp(path, folder, length) == 0 && (path[length] == '/' || strcmp(folder, "/") == 0);
}

static bool leads_upward(Arena *arena, const char *location) {
  return location[0] == '/' || strstr(arena_format(arena, "/%s/", location), "/../");
}

// In Hugging Face's cache, all under <repository>/snapshots are links into <repository>/blobs, or into the
// blobs that lie beside all repositories.
static bool lies_in_hub_store(Arena *arena, const char *path, const char *folder) {
  for (const char *at = folder; (at = strstr(at, "/snapshots/")); at++) {
    const char *repository = arena_format(arena, "%.*s", (int)(at - folder), folder);
    if (lies_inside(path, arena_format(arena, "%s/blobs", repository))) return true;
    if (strstr(repository, "/models--") &&
        lies_inside(path, arena_format(arena, "%s/blobs", folder_of(arena, repository))))
      return true;
  }
  return false;
}

// NULL when it lies outside.
static const char *locate(Arena *arena, const OnnxSource *source, const char *location) {
  if (leads_upward(arena, location)) return NULL;
  const char *folder = source->data_folder ? source->data_folder : folder_of(arena, source->path);
  const char *path = follow_links(arena, arena_format(arena, "%s/%s", folder, location));
  folder = follow_links(arena, folder);
  if (lies_inside(path, folder) || lies_in_hub_store(arena, path, folder)) return path;
  // In other download caches too, the model and its data are both links into one store.
  if (!source->data_folder && lies_inside(path, folder_of(arena, follow_links(arena, source->path))))
    return path;
  return NULL;
}

Blob *storage_data_file(Storage *storage, const char *location) {
  Blob *file = name_map_get(&storage->data_files, location);
  if (file) return file;
  if (!*location) raise_error(TG_ERROR_FORMAT, "its external data has no location");
  if (storage->source.is_gathered)
    raise_error(TG_ERROR_IO, "the external data in '%s' could not be read when the model was loaded",
                location);
  if (!storage->source.path && !storage->source.data_folder)
    raise_error(TG_ERROR_ARGUMENT,
                "its elements are in the file '%s': load the model from its path, or give a data folder",
                location);
  const char *path = locate(storage->arena, &storage->source, location);
  if (!path) raise_error(TG_ERROR_FORMAT, "the external data '%s' lies outside the model's folder", location);
  file = blob_open_file(storage->arena, path);
  if (storage->source.store) store_note_file(storage->source.store, path);
  name_map_put(storage->arena, &storage->data_files, location, file);
  return file;
}
