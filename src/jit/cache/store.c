#include "jit/cache/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/memory.h"

enum {
  DEFAULT_MEGABYTES = 128,
  KEY_DIGITS = 32,
  LONGEST_NAME = 64,
  DISK_BLOCK = 512,
  LARGEST_ENTRY = 64 << 20
};

#define ENDING ".kernel"

// ---- Where it lies ----

static const char *setting(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value ? value : NULL;
}

static int64_t limit_from_environment(void) {
  const char *text = setting("TGJIT_CACHE_MB");
  char *end = NULL;
  int64_t megabytes = text ? strtoll(text, &end, 10) : 0;
  return (text && !*end ? clamp_i64(megabytes, 0, INT32_MAX) : DEFAULT_MEGABYTES) << 20;
}

void store_from_environment(KernelStore *store) {
  const char *own = setting("TGJIT_CACHE_DIR"), *caches = setting("XDG_CACHE_HOME"), *home = setting("HOME");
  if (caches && *caches != '/') caches = NULL;  // as the XDG specification asks
  const char *base = own      ? own
                     : caches ? caches
                              : home,
             *rest = own      ? ""
                     : caches ? "/tgjit"
                              : "/.cache/tgjit";
  if (!base || snprintf(store->folder, PATH_MAX, "%s%s", base, rest) >= PATH_MAX - 2 * LONGEST_NAME)
    *store->folder = 0;
  store->limit = limit_from_environment();
}

typedef struct {
  char text[PATH_MAX + LONGEST_NAME];
} Path;

static void entry_path(Path *path, const KernelStore *store, StoreKey key, const char *suffix) {
  snprintf(path->text, sizeof path->text, "%s/%x/%016" PRIx64 "%016" PRIx64 ENDING "%.7s", store->folder,
           (unsigned)store_shard(key), key.high, key.low, suffix);
}

// ---- Entries ----

static bool is_trustworthy(const struct stat *status) {
  return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
         !(status->st_mode & (S_IWGRP | S_IWOTH)) && status->st_size <= LARGEST_ENTRY;
}

static void *read_open_entry(int file, size_t *bytes) {
  struct stat status;
  if (fstat(file, &status) || !is_trustworthy(&status)) return NULL;
  *bytes = (size_t)status.st_size;
  void *data = memory_allocate(*bytes);
  if (data && read(file, data, *bytes) == status.st_size) {
    futimens(file, NULL);  // so that trimming keeps it
    return data;
  }
  memory_free(data);
  return NULL;
}

void *store_read(const KernelStore *store, StoreKey key, size_t *bytes) {
  Path path;
  entry_path(&path, store, key, "");
  int file = open(path.text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return NULL;
  void *data = read_open_entry(file, bytes);
  close(file);
  return data;
}

static void make_folders_above(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

// There is no fsync: an entry that a crash has torn fails its checksum.
void store_write(const KernelStore *store, StoreKey key, const void *head, size_t head_bytes,
                 const void *body, size_t body_bytes) {
  Path path, draft;
  entry_path(&path, store, key, "");
  entry_path(&draft, store, key, ".XXXXXX");
  make_folders_above(draft.text);
  int file = mkostemp(draft.text, O_CLOEXEC);
  if (file < 0) return;
  struct iovec parts[] = {{(void *)head, head_bytes}, {(void *)body, body_bytes}};
  bool is_whole = writev(file, parts, COUNT_OF(parts)) == (ssize_t)(head_bytes + body_bytes);
  if (close(file) || !is_whole || rename(draft.text, path.text)) unlink(draft.text);
}

// ---- Trimming ----

typedef struct {
  char name[LONGEST_NAME];
  struct timespec used;
  int64_t bytes;
} Entry;

typedef LIST(Entry) EntryList;

// A draft that a killed process left behind counts too.
static bool is_entry_name(const char *name) {
  return strspn(name, "0123456789abcdef") == KEY_DIGITS && strlen(name) < LONGEST_NAME &&
         strncmp(name + KEY_DIGITS, ENDING, strlen(ENDING)) == 0;
}

static bool list_entries(Arena *arena, int folder, DIR *listing, EntryList *entries) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return false;
  for (const struct dirent *item = readdir(listing); item; item = readdir(listing)) {
    struct stat status;
    if (!is_entry_name(item->d_name) || fstatat(folder, item->d_name, &status, AT_SYMLINK_NOFOLLOW)) continue;
    Entry entry = {.used = status.st_mtim, .bytes = max_i64(status.st_size, status.st_blocks * DISK_BLOCK)};
    memcpy(entry.name, item->d_name, strlen(item->d_name) + 1);
    PUSH(arena, entries, entry);
  }
  trap_leave(&trap);
  return true;
}

static int newest_first(const void *a, const void *b) {
  struct timespec x = ((const Entry *)a)->used, y = ((const Entry *)b)->used;
  if (x.tv_sec != y.tv_sec) return x.tv_sec > y.tv_sec ? -1 : 1;
  return (x.tv_nsec < y.tv_nsec) - (x.tv_nsec > y.tv_nsec);
}

static int remove_oldest(int folder, EntryList *entries, int64_t most_bytes, StoreUsage *usage) {
  if (entries->count) qsort(entries->items, (size_t)entries->count, sizeof(Entry), newest_first);
  int failure = 0;
  int64_t bytes = 0;
  FOR_EACH (entry, entries) {
    bytes += entry->bytes;
    if (bytes <= most_bytes && most_bytes > 0) {
      usage->entries++;
      usage->bytes += entry->bytes;
    } else if (unlinkat(folder, entry->name, 0) && errno != ENOENT) {
      failure = errno;
    }
  }
  return failure;
}

int store_trim(const KernelStore *store, int shard, int64_t most_bytes, StoreUsage *usage) {
  Path path;
  snprintf(path.text, sizeof path.text, "%s/%x", store->folder, (unsigned)shard);
  DIR *listing = opendir(path.text);
  if (!listing) return errno == ENOENT ? 0 : errno;
  int folder = dirfd(listing);
  Arena arena = {0};
  EntryList entries = {0};
  int failure = folder >= 0 && list_entries(&arena, folder, listing, &entries)
                    ? remove_oldest(folder, &entries, most_bytes, usage)
                    : ENOMEM;
  arena_free(&arena);
  closedir(listing);
  return failure;
}
