// Reading and writing files. The errors here leave the path for the caller, or file_work, to add.
#pragma once

#include <stdio.h>

#include "base/arena.h"

// The error that errno describes, as "cannot <action>: <reason>".
tg_status file_error(tg_error *error, const char *action);

// Reads exactly this many bytes; a file that ends sooner is damaged. `what` names them in the error.
tg_status file_read(FILE *file, void *to, size_t bytes, const char *what, tg_error *error);
// Fails as file_read would if the file is known to end sooner, before memory is spent on its claims.
tg_status file_expect(FILE *file, size_t bytes, const char *what, tg_error *error);

typedef struct {
  const void *data;
  size_t bytes;
} FilePart;

typedef LIST(FilePart) FileParts;

// Replaces the file at `path` with these parts in a row, all at once or not at all, and waits for the disk.
tg_status file_replace(const char *path, const FilePart *parts, int count, tg_error *error);
// The same for a file that must be new. Where the name is taken nothing happens, and `*is_made` is false.
// It gets the permissions of the file `like`, if there is one.
tg_status file_create(const char *path, const char *like, const FilePart *parts, int count, bool *is_made,
                      tg_error *error);

// For a public function: runs `work`, which may raise, with an arena that is then freed. Errors name the
// path.
typedef void FileWork(Arena *scratch, const char *path, void *request);
tg_status file_work(const char *path, FileWork *work, void *request, tg_error *error);
