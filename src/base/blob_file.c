// A file as a deferred blob. Each read is followed by a look at the file's times and size, so that bytes from
// before and after a change are never mixed.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/blob.h"
#include "base/memory.h"

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND, LONGEST_TICK_MS = 20, COARSEST_TIMES_S = 2 };

typedef struct {
  int descriptor;  // negative once it is closed
  struct stat opened;
  const char *place;  // absolute, with no link in it
  char path[];        // as it was given
} File;

static void close_file(File *file) {
  if (file->descriptor >= 0) close(file->descriptor);
  file->descriptor = -1;
}

static void release(void *file) {
  close_file(file);
  memory_free(file);
}

_Noreturn static void refuse(const char *path, const char *reason) {
  raise_error(TG_ERROR_IO, "cannot read '%s': %s", path, reason);
}

// ---- Changes ----

static bool same_time(struct timespec a, struct timespec b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

// Whatever sets the time of the last change of status, but for writing.
static bool was_handled(const File *file, const struct stat *now) {
  const struct stat *then = &file->opened;
  struct stat there;
  return now->st_nlink != then->st_nlink || now->st_mode != then->st_mode || now->st_uid != then->st_uid ||
         now->st_gid != then->st_gid || stat(file->place, &there) != 0 || there.st_ino != now->st_ino;
}

// A writer can put the time of modification back, as `cp -p` does, but not that of status.
static bool has_changed(const File *file) {
  struct stat now;
  if (fstat(file->descriptor, &now)) refuse(file->path, strerror(errno));
  if (now.st_size != file->opened.st_size || !same_time(now.st_mtim, file->opened.st_mtim)) return true;
  return !same_time(now.st_ctim, file->opened.st_ctim) && !was_handled(file, &now);
}

// Files are stamped by a clock that ticks, so a write in the tick of the last one would not show. This waits
// that tick out; false if it is too long for that.
static bool later_writes_will_show(const struct stat *status) {
  for (int waited = 0; waited < LONGEST_TICK_MS; waited++) {
    struct timespec now, last = status->st_ctim;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (labs(now.tv_sec - last.tv_sec) > COARSEST_TIMES_S) return true;
    if (!status->st_mtim.tv_nsec && !last.tv_nsec) return false;  // a file system that counts seconds
    if ((now.tv_sec - last.tv_sec) * SECOND + now.tv_nsec - last.tv_nsec > 0) return true;
    nanosleep(&(struct timespec){0, MILLISECOND}, NULL);
  }
  return false;
}

// ---- Reading ----

static void read_file(void *source, size_t offset, size_t bytes, char *to) {
  const File *file = source;
  size_t done = 0;
  for (ssize_t got = -1; done < bytes && got; done += got > 0 ? (size_t)got : 0) {
    got = pread(file->descriptor, to + done, bytes - done, (off_t)(offset + done));
    if (got < 0 && errno != EINTR) refuse(file->path, strerror(errno));
  }
  if (done < bytes || has_changed(file))
    refuse(file->path, "it has changed since it was opened; load it again");
}

// A model may have a file for each of a thousand weights.
static bool descriptors_are_scarce(int newest) {
  struct rlimit limit;
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)newest > limit.rlim_cur / 2;
}

// NULL, or why it failed.
static const char *open_file(File *file) {
  file->descriptor =
      open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // opening a named pipe must not wait
  if (file->descriptor < 0 || fstat(file->descriptor, &file->opened)) return strerror(errno);
  if (S_ISDIR(file->opened.st_mode)) return strerror(EISDIR);
  return S_ISREG(file->opened.st_mode) ? NULL : "Not a regular file";
}

Blob *blob_open_file(Arena *owner, const char *path) {
  char resolved[PATH_MAX];
  const char *place = realpath(path, resolved) ? resolved : path;
  size_t path_bytes = strlen(path) + 1, place_bytes = strlen(place) + 1;
  File *file = memory_allocate(sizeof *file + path_bytes + place_bytes);
  if (!file) raise_out_of_memory();
  file->place = memcpy(mempcpy(file->path, path, path_bytes), place, place_bytes);
  const char *failure = open_file(file);
  if (failure) {
    release(file);
    refuse(path, failure);
  }
  Blob *blob = blob_defer(owner, (size_t)file->opened.st_size, read_file, release, file);
  if (descriptors_are_scarce(file->descriptor) || !later_writes_will_show(&file->opened)) {
    blob_data(blob);
    close_file(file);
  }
  return blob;
}
