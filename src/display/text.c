#include "display/text.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/integer.h"

static void restore_locale(void *previous) { freelocale(uselocale(previous)); }

void text_use_utf8(Arena *arena) {
  locale_t utf8 = newlocale(LC_ALL_MASK, "C.UTF-8", (locale_t)0);
  if (!utf8) raise_error(TG_ERROR_UNSUPPORTED, "the C.UTF-8 locale is not installed");
  arena_defer(arena, restore_locale, uselocale(utf8));
}

// ---- Characters ----

Character first_character(const char *text) {
  Character byte = {(unsigned char)*text, 1, (unsigned char)*text < 0x80};
  if (byte.is_valid) return byte;
  wchar_t code = 0;
  size_t bytes = mbrtowc(&code, text, strnlen(text, 4), &(mbstate_t){0});
  return bytes <= 4 ? (Character){code, (int)bytes, true} : byte;
}

// These count as printable, yet reorder the line or hide in it.
static bool is_invisible(wchar_t c) {
  return c == 0x61c || c == 0x200b || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2060 && c <= 0x206f) || c == 0xfeff;
}

static bool is_safe(Character c) { return c.is_valid && iswprint((wint_t)c.code) && !is_invisible(c.code); }

static void write_escape(Text *out, Character c) {
  if (c.code == '\n' || c.code == '\t' || c.code == '\r') {
    text_append(out, "\\%c", c.code == '\n' ? 'n' : c.code == '\t' ? 't' : 'r');
  } else if (c.bytes == 1) {
    text_append(out, "\\x%02x", (unsigned)c.code);
  } else {
    text_append(out, c.code > 0xffff ? "\\U%08x" : "\\u%04x", (unsigned)c.code);
  }
}

const char *safe_text(Arena *arena, const char *text) {
  Text safe = {.arena = arena};
  for (const char *at = text; *at;) {
    Character c = first_character(at);
    if (!is_safe(c)) {
      text_append(&safe, "%.*s", (int)(at - text), text);
      write_escape(&safe, c);
      text = at + c.bytes;
    }
    at += c.bytes;
  }
  if (!safe.length) return text;
  text_append(&safe, "%s", text);
  return text_string(&safe);
}

// ---- Columns ----

// Where the longest beginning that fits ends. Combining marks stay with their letter.
static const char *end_of_fit(const char *text, int width, int *used) {
  for (*used = 0; *text;) {
    Character c = first_character(text);
    int columns = max_int(wcwidth(c.code), 0);
    if (*used && columns && *used + columns > width) break;
    *used += columns;
    text += c.bytes;
  }
  return text;
}

int text_width(const char *text) {
  int width = 0;
  end_of_fit(text, INT32_MAX - 2, &width);
  return width;
}

const char *text_shortened(Arena *arena, const char *text, int width) {
  const char *end = end_of_fit(text, width, &(int){0});
  return *end ? arena_format(arena, "%.*s...", (int)(end - text), text) : text;
}

// A line ends best at a space, and else after a part of a name.
static const char *best_break(const char *start, const char *end) {
  const char *middle = start + (end - start) / 2;
  for (const char *at = end; at > start + (end - start) / 4; at--)
    if (*at == ' ' && at[-1] != ' ' && at[-1] != '-') return at;
  for (const char *at = end; at > middle; at--)
    if (strchr("/._*=", at[-1])) return at;
  return end;
}

void text_wrap(Arena *arena, const char *text, int width, int indent, TextList *lines) {
  if (width < 3 * indent) indent = 0;
  int margin = 0;
  do {
    const char *end = width ? end_of_fit(text, width - margin, &(int){0}) : text + strlen(text);
    if (*end) end = best_break(text, end);
    PUSH(arena, lines, arena_format(arena, "%*s%.*s", width ? margin : 0, "", (int)(end - text), text));
    text = end + (*end == ' ');
    margin = indent;
  } while (*text);
}

void write_lines(Text *out, const char *text, int width, int indent) {
  TextList lines = {0};
  text_wrap(out->arena, safe_text(out->arena, text), width, indent, &lines);
  FOR_EACH (line, &lines) text_append(out, "%s\n", *line);
}

void write_line(Text *out, const char *format, ...) {
  Text line = {.arena = out->arena};
  va_list arguments;
  va_start(arguments, format);
  text_append_list(&line, format, arguments);
  va_end(arguments);
  write_lines(out, text_string(&line), 0, 0);
}

void write_warnings(Text *out, const Outline *outline, int width) {
  FOR_EACH (warning, &outline->warnings)
    write_lines(out, arena_format(out->arena, "Warning: %s", *warning), width, 2);
}

// ---- Lists and numbers ----

const char *text_joined(Arena *arena, const TextList *texts, const char *separator) {
  Text joined = {.arena = arena};
  FOR_EACH (text, texts) text_append(&joined, "%s%s", text == texts->items ? "" : separator, *text);
  return text_string(&joined);
}

const char *count_text(Arena *arena, int64_t count) {
  if (count < 1000) return arena_format(arena, "%" PRId64, count);
  return arena_format(arena, "%s,%03d", count_text(arena, count / 1000), (int)(count % 1000));
}

const char *counted_text(Arena *arena, int64_t count, const char *noun) {
  return arena_format(arena, "%s %s%s", count_text(arena, count), noun, count == 1 ? "" : "s");
}

const char *bytes_text(Arena *arena, int64_t bytes) {
  if (bytes < 1024) return counted_text(arena, bytes, "byte");
  const char *prefix = "KMGTPE";
  double size = (double)bytes / 1024;
  for (; size >= 1024; prefix++) size /= 1024;
  return arena_format(arena, "%.1f %ciB", size, *prefix);
}

const char *scalar_text(Arena *arena, tg_dtype dtype, Scalar value) {
  enum { MOST_DIGITS = 17 };
  if (dtype == TG_BOOL) return value.u ? "true" : "false";
  if (dtype_is_signed(dtype)) return arena_format(arena, "%" PRId64, value.i);
  if (!dtype_is_float(dtype)) return arena_format(arena, "%" PRIu64, value.u);
  if (isnan(value.f)) return "nan";
  if (value.f == floor(value.f) && fabs(value.f) < 1e6) return arena_format(arena, "%.1f", value.f);
  char text[32];
  for (int digits = 1; digits <= MOST_DIGITS; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value.f);
    if (scalar_narrow(dtype, (Scalar){.f = strtod(text, NULL)}).f == value.f) break;
  }
  return arena_format(arena, "%s", text);
}
