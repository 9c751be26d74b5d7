// Text for people: made safe to show, measured in columns, and wrapped.
#pragma once

#include "base/dtype.h"
#include "display/outline.h"

// Has this thread read UTF-8, and write numbers as C does, until `arena` is freed. All else here needs that.
void text_use_utf8(Arena *arena);

typedef struct {
  wchar_t code;
  int bytes;
  bool is_valid;  // else `code` is one byte that is not UTF-8
} Character;

Character first_character(const char *text);
// With control characters, direction marks and bytes that are not UTF-8 as \n, \x1b or \u202e.
const char *safe_text(Arena *arena, const char *text);
// The columns that a safe text takes.
int text_width(const char *text);
// A safe text, cut short with "..." past this width.
const char *text_shortened(Arena *arena, const char *text, int width);
// Appends the lines of a safe text, each at most `width` wide unless that is 0. All but the first are
// indented.
void text_wrap(Arena *arena, const char *text, int width, int indent, TextList *lines);
// Appends any text as safe, wrapped lines.
void write_lines(Text *out, const char *text, int width, int indent);
PRINTF_LIKE(2) void write_line(Text *out, const char *format, ...);
void write_warnings(Text *out, const Outline *outline, int width);

const char *text_joined(Arena *arena, const TextList *texts, const char *separator);
// "11,689,512"
const char *count_text(Arena *arena, int64_t count);
// "1 kernel", "2 kernels"
const char *counted_text(Arena *arena, int64_t count, const char *noun);
// "44.6 MiB"
const char *bytes_text(Arena *arena, int64_t bytes);
// The fewest digits that give the same value of this dtype.
const char *scalar_text(Arena *arena, tg_dtype dtype, Scalar value);
