// Reference-counted bytes, such as the elements of constants, shared by graphs and programs.
#pragma once

#include "base/arena.h"

typedef struct Blob Blob;

// Each of these raises on failure, and gives `owner` a reference that it holds until it is freed.
// Cache-line aligned and not zeroed; fill it through blob_data before sharing it.
Blob *blob_allocate(Arena *owner, size_t bytes);
Blob *blob_allocate_zeros(Arena *owner, size_t bytes);
// The file's name is in the error; an empty file gives an empty blob.
Blob *blob_map_file(Arena *owner, const char *path);
// Memory of another's. `release(resource)`, unless it is NULL, follows the last reference, or a failure.
Blob *blob_adopt(Arena *owner, void *data, size_t bytes, void (*release)(void *), void *resource);
void blob_share(Arena *owner, Blob *blob);

// For a holder that is no arena, such as an array.
Blob *blob_retain(Blob *blob);
void blob_release(void *reference);

char *blob_data(const Blob *blob);
size_t blob_bytes(const Blob *blob);
// Says that a range will not be read again soon, so that a mapped file's pages can leave memory.
void blob_evict(const Blob *blob, const void *from, size_t bytes);
