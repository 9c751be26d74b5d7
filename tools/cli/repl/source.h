// The text of a script or of one entry at the prompt, places in it, and faults at those places.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SOURCE_LIMIT = 16 << 20 };  // bytes

// Shared by the functions that it defines. It owns its syntax tree.
typedef struct {
  int references;
  char *name;
  char *text;  // without a byte order mark, and with "\n" for every line ending
  int length, first_line;
  bool is_prelude;
  struct SourceBlock *blocks;
} Source;

typedef struct {
  Source *source;
  int line, offset;
} Place;

typedef struct {
  Place place;      // holds a reference to its source, if it has one
  bool needs_more;  // further lines may mend it
  char message[1200];
} Fault;

// Copies the bytes, which may be anything. Those past SOURCE_LIMIT + 1 are dropped.
Source *source_new(const char *name, int first_line, const char *bytes, size_t length);
// Reads the standard input when `path` is NULL. NULL on failure, with errno set.
Source *source_read(const char *path);
Source *source_retain(Source *source);
void source_release(Source *source);
// Zeroed memory that lasts as long as the source.
void *source_allocate(Source *source, size_t bytes);

// Moves the fault to a place; the message is the caller's to fill.
void fault_locate(Fault *fault, Place place);
void fault_clear(Fault *fault);
// Prints the file, line and column if asked to, the cause, the line and a caret, on stderr.
void fault_report(const Fault *fault, bool with_position);
