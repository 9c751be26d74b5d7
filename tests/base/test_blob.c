// Shared bytes, allocated and mapped.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/blob.h"
#include "support/trapped_test.h"

TrappedTest(blob, lives_as_long_as_any_owner) {
  Arena first = {0};
  Blob *blob = blob_allocate(&first, 100);
  cr_expect_eq((uintptr_t)blob_data(blob) % 64, 0);
  memcpy(blob_data(blob), "kept", 5);
  blob_share(arena, blob);
  arena_free(&first);
  blob_evict(blob, blob_data(blob), 100);
  cr_expect_eq(blob_bytes(blob), 100);
  cr_expect_str_eq(blob_data(blob), "kept");
}

TrappedTest(blob, maps_files) {
  char path[] = "/tmp/tgjit-blob-XXXXXX";
  int file = mkstemp(path);
  Blob *empty = blob_map_file(arena, path);
  cr_assert_eq(write(file, "some text", 10), 10);
  close(file);
  Blob *blob = blob_map_file(arena, path);
  remove(path);
  cr_expect_eq(blob_bytes(empty), 0);
  cr_expect_eq(blob_bytes(blob), 10);
  blob_evict(blob, blob_data(blob) + 5, 4);
  cr_expect_str_eq(blob_data(blob), "some text");
  expect_raises(TG_ERROR_IO, path, blob_map_file(arena, path));
  expect_raises(TG_ERROR_IO, "directory", blob_map_file(arena, "."));
}
