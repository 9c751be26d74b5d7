#include "base/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

struct Blob {
  atomic_long references;
  char *data;
  size_t bytes;
  bool is_mapped;
  Pages pages;  // holds the data unless it is mapped or adopted
  void (*release)(void *);
  void *resource;
};

Blob *blob_retain(Blob *blob) {
  atomic_fetch_add(&blob->references, 1);
  return blob;
}

void blob_release(void *reference) {
  Blob *blob = reference;
  if (atomic_fetch_sub(&blob->references, 1) > 1) return;
  if (blob->is_mapped) munmap(blob->data, blob->bytes);
  if (blob->release) blob->release(blob->resource);
  pages_free(&blob->pages);
  memory_free(blob);
}

void blob_share(Arena *owner, Blob *blob) { arena_defer(owner, blob_release, blob_retain(blob)); }

Blob *blob_adopt(Arena *owner, void *data, size_t bytes, void (*release)(void *), void *resource) {
  Blob *blob = memory_allocate(sizeof *blob);
  if (!blob && release) release(resource);
  if (!blob) raise_out_of_memory();
  *blob = (Blob){.data = data, .bytes = bytes, .release = release, .resource = resource};
  blob_share(owner, blob);
  return blob;
}

Blob *blob_allocate(Arena *owner, size_t bytes) {
  Blob *blob = blob_adopt(owner, NULL, 0, NULL, NULL);
  if (!pages_reserve(&blob->pages, bytes)) raise_out_of_memory();
  blob->data = blob->pages.data;
  blob->bytes = bytes;
  return blob;
}

Blob *blob_allocate_zeros(Arena *owner, size_t bytes) {
  Blob *blob = blob_allocate(owner, bytes);
  pages_clear(&blob->pages);
  return blob;
}

// NULL, or why it failed.
static const char *map_open_file(Blob *blob, int file) {
  struct stat status;
  if (fstat(file, &status)) return strerror(errno);
  if (S_ISDIR(status.st_mode)) return strerror(EISDIR);
  if (!S_ISREG(status.st_mode)) return "Not a regular file";
  if (!status.st_size) return NULL;
  char *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) return strerror(errno);
  blob->data = data;
  blob->bytes = (size_t)status.st_size;
  blob->is_mapped = true;
  return NULL;
}

Blob *blob_map_file(Arena *owner, const char *path) {
  Blob *blob = blob_allocate(owner, 0);
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // opening a named pipe must not wait
  const char *failure = file < 0 ? strerror(errno) : map_open_file(blob, file);
  if (file >= 0) close(file);
  if (failure) raise_error(TG_ERROR_IO, "cannot read '%s': %s", path, failure);
  return blob;
}

char *blob_data(const Blob *blob) { return blob->data; }

size_t blob_bytes(const Blob *blob) { return blob->bytes; }

// The mapping is never written, so dropping the pages that the range shares with its neighbours is safe.
void blob_evict(const Blob *blob, const void *from, size_t bytes) {
  if (!blob || !blob->is_mapped || !bytes) return;
  size_t offset = (uintptr_t)from - (uintptr_t)blob->data;
  if (offset > blob->bytes || bytes > blob->bytes - offset) return;
  size_t into_page = offset % (size_t)sysconf(_SC_PAGESIZE);
  madvise(blob->data + offset - into_page, bytes + into_page, MADV_DONTNEED);
}
