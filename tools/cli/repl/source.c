// Reads sources, and shows faults in them.
#include "source.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "../terminal.h"

struct SourceBlock {
  struct SourceBlock *next;
  max_align_t data[];
};

Source *source_new(const char *name, int first_line, const char *bytes, size_t length) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  bool is_too_long = length > SOURCE_LIMIT;
  if (is_too_long) length = SOURCE_LIMIT + 1;
  Source *source = allocate(1, sizeof *source);
  *source = (Source){1, text_new("%s", name), allocate(length + 1, 1), .first_line = first_line};
  for (size_t i = length >= 3 && memcmp(bytes, byte_order_mark, 3) == 0 ? 3 : 0; i < length; i++) {
    if (bytes[i] == '\r' && i + 1 < length && bytes[i + 1] == '\n') continue;
    source->text[source->length++] = bytes[i] == '\r' ? '\n' : bytes[i];
  }
  if (is_too_long) source->length = SOURCE_LIMIT + 1;
  return source;
}

Source *source_read(const char *path) {
  FILE *file = path ? fopen(path, "rb") : stdin;
  if (!file) return NULL;
  char *bytes = allocate(SOURCE_LIMIT + 1, 1);
  size_t length = fread(bytes, 1, SOURCE_LIMIT + 1, file);
  int cause = errno;
  Source *source = ferror(file) ? NULL : source_new(path ? path : "<stdin>", 1, bytes, length);
  free(bytes);
  if (path) fclose(file);
  errno = cause;
  return source;
}

Source *source_retain(Source *source) {
  if (source) source->references++;
  return source;
}

void source_release(Source *source) {
  if (!source || --source->references) return;
  for (struct SourceBlock *block = source->blocks, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  free(source->name);
  free(source->text);
  free(source);
}

void *source_allocate(Source *source, size_t bytes) {
  struct SourceBlock *block = allocate(1, sizeof *block + bytes);
  block->next = source->blocks;
  source->blocks = block;
  return block->data;
}

// ---- Faults ----

void fault_locate(Fault *fault, Place place) {
  source_retain(place.source);
  fault_clear(fault);
  fault->place = place;
}

void fault_clear(Fault *fault) {
  source_release(fault->place.source);
  fault->place = (Place){0};
  fault->needs_more = false;
}

static bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// Shows the bytes up to `end`, and returns how many columns they took.
static int show_piece(const char *text, const char *end) {
  int columns = 0;
  while (text < end) {
    size_t length = printable_length(text);
    wchar_t character = L' ';
    if (length) mbrtowc(&character, text, length, &(mbstate_t){0});
    fprintf(stderr, "%.*s", length ? (int)length : 1, length ? text : *text == '\t' ? " " : "?");
    columns += wcwidth(character);
    text += length ? length : 1;
  }
  return columns;
}

// Of a long line, only the part around the caret.
static void show_line(const char *start, const char *at) {
  enum { REACH = 70 };
  const char *end = at + strcspn(at, "\n"), *from = at - start > REACH ? at - REACH : start;
  const char *to = end - at > REACH ? at + REACH : end;
  while (from > start && continues_character(*from)) from--;
  int columns = fprintf(stderr, "    %s", from > start ? "..." : "");
  columns += show_piece(from, at);
  show_piece(at, to);
  fprintf(stderr, "%s\n%*s%s^%s\n", to < end ? "..." : "", columns, "", colour(stderr, COLOUR_RED),
          colour(stderr, COLOUR_NONE));
}

void fault_report(const Fault *fault, bool with_position) {
  const Source *source = fault->place.source;
  const char *at = source ? source->text + fault->place.offset : NULL, *start = at;
  int column = 1;
  for (; source && start > source->text && start[-1] != '\n'; start--)
    column += !continues_character(start[-1]);
  fflush(stdout);
  if (source && with_position) {
    write_text(stderr, source->name);
    fprintf(stderr, ":%d:%d: ", fault->place.line, column);
  }
  fprintf(stderr, "%serror:%s ", colour(stderr, COLOUR_RED), colour(stderr, COLOUR_NONE));
  say_on(stderr, "%s", fault->message);
  if (source) show_line(start, at);
}
