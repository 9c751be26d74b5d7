// Shared bytes, in memory and in files.
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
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
  cr_expect_eq(blob_bytes(blob), 100);
  cr_expect_str_eq(blob_data(blob), "kept");
}

TrappedTest(blob, reads_files) {
  char path[] = "/tmp/tgjit-blob-XXXXXX";
  int file = mkstemp(path);
  Blob *empty = blob_open_file(arena, path);
  cr_assert_eq(write(file, "some text", 10), 10);
  close(file);
  Blob *blob = blob_open_file(arena, path);
  remove(path);
  cr_expect_eq(blob_bytes(empty), 0);
  cr_expect_eq(blob_bytes(blob), 10);
  cr_expect_str_eq(blob_data(blob), "some text");
  expect_raises(TG_ERROR_IO, path, blob_open_file(arena, path));
  expect_raises(TG_ERROR_IO, "directory", blob_open_file(arena, "."));
}

TrappedTest(blob, a_file_that_was_written_to_is_not_read) {
  char path[] = "/tmp/tgjit-blob-XXXXXX", text[5];
  int file = mkstemp(path);
  for (int change = 0; change < 3; change++) {
    cr_assert_eq(pwrite(file, "some text", 10, 0), 10);
    Blob *part = blob_part(arena, blob_open_file(arena, path), 5, 5);
    blob_read(part, 0, 5, text);
    cr_expect_str_eq(text, "text");
    struct stat old;
    cr_assert_eq(fstat(file, &old), 0);
    if (change == 0) cr_assert_eq(ftruncate(file, 0), 0);
    if (change >= 1) cr_assert_eq(pwrite(file, "other one", 10, 0), 10);
    if (change == 2) cr_assert_eq(futimens(file, (struct timespec[]){old.st_atim, old.st_mtim}), 0);
    expect_raises(TG_ERROR_IO, "has changed", blob_read(part, 0, 5, text));
  }
  close(file);
  remove(path);
}

TrappedTest(blob, a_part_that_is_read_often_stays_in_memory) {
  char path[] = "/tmp/tgjit-blob-XXXXXX", letter = 0;
  int file = mkstemp(path);
  cr_assert_eq(write(file, "some text", 10), 10);
  close(file);
  Blob *part = blob_part(arena, blob_open_file(arena, path), 5, 5);
  remove(path);
  blob_read(part, 1, 1, &letter);
  cr_expect_null(blob_resident(part));
  for (int i = 0; i < 100; i++) blob_read(part, 2, 1, &letter);
  cr_expect_eq(letter, 'x');
  cr_expect_str_eq(blob_resident(part), "text");
}
