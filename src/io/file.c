// Exact reads, and writes that go to a draft which is then renamed.
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

tg_status file_error(tg_error *error, const char *action) {
  return set_error(error, TG_ERROR_IO, "cannot %s: %s", action, strerror(errno));
}

static tg_status cut_short(size_t present, size_t bytes, const char *what, tg_error *error) {
  return set_error(error, TG_ERROR_FORMAT, "the file is cut short: it holds %zu of the %zu bytes of %s",
                   present, bytes, what);
}

tg_status file_read(FILE *file, void *to, size_t bytes, const char *what, tg_error *error) {
  size_t got = fread(to, 1, bytes, file);
  if (got == bytes) return TG_OK;
  return ferror(file) ? file_error(error, "read") : cut_short(got, bytes, what, error);
}

tg_status file_expect(FILE *file, size_t bytes, const char *what, tg_error *error) {
  struct stat info;
  if (fstat(fileno(file), &info) != 0 || !S_ISREG(info.st_mode)) return TG_OK;
  size_t left = (size_t)(info.st_size - ftello(file));
  return left < bytes ? cut_short(left, bytes, what, error) : TG_OK;
}

// With its slash.
static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

// The draft lies in the file's own folder, since a rename cannot cross file systems.
static FILE *open_draft(const char *path, char draft[PATH_MAX]) {
  for (int attempt = 0;; attempt++) {
    if (snprintf(draft, PATH_MAX, "%.*s.tgjit-%d-%d", folder_length(path), path, gettid(), attempt) >=
        PATH_MAX) {
      errno = ENAMETOOLONG;
      return NULL;
    }
    FILE *file = fopen(draft, "wbxe");
    if (file || errno != EEXIST) return file;
  }
}

static bool write_parts(FILE *file, const FilePart *parts, int count) {
  for (int i = 0; i < count; i++)
    if (parts[i].bytes && fwrite(parts[i].data, 1, parts[i].bytes, file) != parts[i].bytes) return false;
  return fflush(file) == 0 && fsync(fileno(file)) == 0;
}

// A rename survives a power cut once its folder is on the disk. Some folders cannot be opened or synced.
static tg_status sync_folder(const char *path, tg_error *error) {
  char name[PATH_MAX];
  snprintf(name, sizeof name, "%.*s.", folder_length(path), path);
  int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return TG_OK;
  tg_status status = fsync(folder) == 0 || errno == EINVAL ? TG_OK : file_error(error, "sync the folder");
  close(folder);
  return status;
}

// Leaves no draft if it fails. `old` is a file whose permissions it takes, or NULL.
static tg_status write_draft(const char *path, char draft[PATH_MAX], const struct stat *old,
                             const FilePart *parts, int count, tg_error *error) {
  FILE *file = open_draft(path, draft);
  if (!file) return file_error(error, "write");
  if (old) fchmod(fileno(file), old->st_mode & ACCESSPERMS);  // a private file stays private
  tg_status status = write_parts(file, parts, count) ? TG_OK : file_error(error, "write");
  if (fclose(file) != 0 && !status) status = file_error(error, "write");
  if (status) unlink(draft);
  return status;
}

tg_status file_replace(const char *path, const FilePart *parts, int count, tg_error *error) {
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    return set_error(error, TG_ERROR_IO, "cannot write: it exists, and is not a regular file");

  char draft[PATH_MAX];
  tg_status status = write_draft(path, draft, exists ? &old : NULL, parts, count, error);
  if (status) return status;
  if (rename(draft, path) == 0) return sync_folder(path, error);
  status = file_error(error, "write");
  unlink(draft);
  return status;
}

// A file system that cannot rename in this way, such as NFS, has the name reserved first.
static bool rename_to_free_name(const char *draft, const char *path) {
  if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0) return true;
  int reserved = errno == EEXIST ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
  if (reserved < 0) return false;
  close(reserved);
  return rename(draft, path) == 0;
}

tg_status file_create(const char *path, const char *like, const FilePart *parts, int count, bool *is_made,
                      tg_error *error) {
  char draft[PATH_MAX];
  struct stat other;
  *is_made = false;
  tg_status status = write_draft(
      path, draft, stat(like, &other) == 0 && S_ISREG(other.st_mode) ? &other : NULL, parts, count, error);
  if (status) return status;
  *is_made = rename_to_free_name(draft, path);
  if (*is_made) return sync_folder(path, error);
  if (errno != EEXIST) status = file_error(error, "write");
  unlink(draft);
  return status;
}

static bool try_work(Arena *scratch, const char *path, FileWork *work, void *request, tg_error *cause) {
  Trap trap;
  if (TRAPPED(&trap, cause)) return false;
  work(scratch, path, request);
  trap_leave(&trap);
  return true;
}

tg_status file_work(const char *path, FileWork *work, void *request, tg_error *error) {
  if (!path) return set_error(error, TG_ERROR_ARGUMENT, "the path is NULL");
  Arena scratch = {0};
  tg_error cause;
  bool is_done = try_work(&scratch, path, work, request, &cause);
  arena_free(&scratch);
  if (is_done) return TG_OK;
  bool names_path = strncmp(cause.message, "cannot read '", strlen("cannot read '")) == 0 &&
                    cause.code == TG_ERROR_IO;  // blob_open_file's
  if (!names_path) prefix_error(&cause, "%s", path);
  return copy_error(error, &cause);
}
