#include "io/data_file.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/error.h"

enum { CHUNK = 16 << 10 };

typedef struct {
  const char *path;
  bool is_new;
} DataFile;

static bool reads_next(FILE *file, FilePart part) {
  char chunk[CHUNK];
  for (size_t done = 0, bytes = 0; done < part.bytes; done += bytes) {
    bytes = part.bytes - done < CHUNK ? part.bytes - done : CHUNK;
    if (fread(chunk, 1, bytes, file) != bytes || memcmp(chunk, (const char *)part.data + done, bytes) != 0)
      return false;
  }
  return true;
}

static bool holds(const char *path, const FileParts *parts) {
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  bool is_same = true;
  FOR_EACH (part, parts) is_same = is_same && reads_next(file, *part);
  is_same = is_same && fgetc(file) == EOF;
  fclose(file);
  return is_same;
}

static uint64_t digest_of(const FileParts *parts) {
  uint64_t digest = 0;
  FOR_EACH (part, parts) digest = XXH3_64bits_withSeed(part->data, part->bytes, digest);
  return digest;
}

// False if the name is taken by anything else. That includes a link, which may come to lead elsewhere.
static bool settle_at(DataFile *file, const char *like, const FileParts *parts) {
  struct stat info;
  if (lstat(file->path, &info) == 0) return S_ISREG(info.st_mode) && holds(file->path, parts);
  tg_error error;
  if (file_create(file->path, like, parts->items, parts->count, &file->is_new, &error)) raise_again(&error);
  return file->is_new;
}

static DataFile provide(Arena *arena, const char *model, const char *suffix, const FileParts *parts) {
  const char *usual = arena_format(arena, "%s%s", model, suffix);
  DataFile file = {.path = usual};
  for (uint64_t tries = 0, digest = 0; !settle_at(&file, usual, parts); tries++) {
    if (!tries) digest = digest_of(parts);
    file.path = arena_format(arena, "%s.%016" PRIx64 "%s", model, digest + tries, suffix);
  }
  return file;
}

static tg_status replace_model(const char *path, const char *weights_name, ModelEncoder *encode, void *data,
                               tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return error->code;
  FileParts model = encode(data, weights_name);
  trap_leave(&trap);
  return file_replace(path, model.items, model.count, error);
}

// 0 where there is no file.
static ino_t identity_of(const char *path) {
  struct stat info;
  return lstat(path, &info) == 0 ? info.st_ino : 0;
}

void save_with_data_file(Arena *arena, const char *path, const char *suffix, const FileParts *weights,
                         ModelEncoder *encode, void *data) {
  DataFile file = provide(arena, path, suffix, weights);
  const char *slash = strrchr(file.path, '/');
  ino_t old = identity_of(path);
  tg_error error;
  if (!replace_model(path, slash ? slash + 1 : file.path, encode, data, &error)) return;
  // The model may be in place even so, if only waiting for the disk has failed.
  if (file.is_new && identity_of(path) == old) unlink(file.path);
  raise_again(&error);
}
