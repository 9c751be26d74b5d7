// Chooses a safe, distinct file name for each output.
#include "output_files.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "terminal.h"
#include "tgjit/io.h"

enum { STEM_LIMIT = 200 };

typedef struct {
  const char *path;
  ino_t *written;
  int written_count;
} Folder;

static void make_folders(const char *folder) {
  char *path = text_new("%s/", folder);
  for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    if (mkdir(path, ACCESSPERMS) != 0 && errno != EEXIST)
      fail("%s: cannot create: %s", path, strerror(errno));
    *slash = '/';
  }
  free(path);
}

// The name, with "_" for whatever a path, a shell or a terminal would act on.
static char *stem_for(const char *name) {
  char *stem = allocate(STEM_LIMIT + MB_CUR_MAX + 1, 1), *end = stem;
  while (*name && end < stem + STEM_LIMIT) {
    size_t length = printable_length(name);
    bool plain = length > 1 || isalnum((unsigned char)*name) || (end > stem && strchr(".-+:", *name));
    end = plain ? mempcpy(end, name, length) : stpcpy(end, "_");
    name += length ? length : 1;
  }
  if (end == stem) *end = '_';
  return stem;
}

// Asking the file system also catches names that only it takes for the same, as when it ignores case.
static bool was_written(const Folder *folder, const char *path) {
  struct stat info;
  if (lstat(path, &info) != 0) return false;
  for (int i = 0; i < folder->written_count; i++)
    if (folder->written[i] == info.st_ino) return true;
  return false;
}

static char *save(Folder *folder, const char *stem, const tg_array *array) {
  const char *slash = strchr(folder->path, '\0')[-1] == '/' ? "" : "/";
  char *path = text_new("%s%s%s.npy", folder->path, slash, stem);
  for (int number = 2; was_written(folder, path); number++) {
    free(path);
    path = text_new("%s%s%s-%d.npy", folder->path, slash, stem, number);
  }
  tg_error error;
  check(tg_npy_save(path, array, &error), &error);
  struct stat info;
  if (lstat(path, &info) == 0) folder->written[folder->written_count++] = info.st_ino;
  return path;
}

char **save_outputs(const Workload *workload, const char *folder) {
  make_folders(folder);
  int count = tg_program_output_count(workload->program);
  Folder target = {.path = folder, .written = allocate((size_t)count, sizeof(ino_t))};
  char **paths = allocate((size_t)count, sizeof *paths);
  // Names that need no change go first, so that "a/b" cannot take a_b.npy from "a_b".
  for (int changed = 0; changed <= 1; changed++) {
    for (int i = 0; i < count; i++) {
      const char *name = tg_port_name(tg_program_output(workload->program, i));
      char *stem = stem_for(name);
      if ((strcmp(stem, name) != 0) == changed)
        paths[i] = save(&target, stem, tg_call_output(workload->call, i));
      free(stem);
    }
  }
  free(target.written);
  return paths;
}
