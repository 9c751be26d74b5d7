// Printing, escaping and failing.
#include "terminal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "progress.h"

static void *needed(void *memory) {
  if (memory) return memory;
  progress_end();
  fputs("tgjit: out of memory\n", stderr);
  exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) { return needed(calloc(count ? count : 1, size)); }

void *reallocate(void *memory, size_t count, size_t size) {
  return needed(reallocarray(memory, count, size));
}

static char *formatted(const char *format, va_list arguments) {
  char *text;
  return needed(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_new(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = formatted(format, arguments);
  va_end(arguments);
  return text;
}

void text_append(char **list, const char *separator, const char *item) {
  char *longer = *list ? text_new("%s%s%s", *list, separator, item) : text_new("%s", item);
  free(*list);
  *list = longer;
}

// Unicode's direction overrides count as printable, yet they reorder the rest of the line.
static bool changes_direction(wchar_t c) {
  return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

size_t printable_length(const char *text) {
  wchar_t character;
  size_t length = mbrtowc(&character, text, MB_CUR_MAX, &(mbstate_t){0});
  return length <= MB_CUR_MAX && iswprint((wint_t)character) && !changes_direction(character) ? length : 0;
}

static char *escaped(const char *text) {
  char *result = allocate(strlen(text) + 1, strlen("\\xNN")), *end = result;
  while (*text) {
    size_t length = printable_length(text);
    end = length ? mempcpy(end, text, length) : end + sprintf(end, "\\x%02x", (unsigned char)*text);
    text += length ? length : 1;
  }
  return result;
}

static void print_line(FILE *stream, const char *prefix, const char *format, va_list arguments) {
  char *text = formatted(format, arguments), *safe = escaped(text);
  progress_end();
  fprintf(stream, "%s%s\n", prefix, safe);
  fflush(stream);
  free(text);
  free(safe);
}

void say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_line(stdout, "", format, arguments);
  va_end(arguments);
}

void say_on(FILE *stream, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_line(stream, "", format, arguments);
  va_end(arguments);
}

void write_text(FILE *stream, const char *text) {
  progress_end();
  while (*text) {
    size_t length = *text == '\n' || *text == '\t' ? 1 : printable_length(text);
    if (length) fwrite(text, 1, length, stream);
    if (!length) fprintf(stream, "\\x%02x", (unsigned char)*text);
    text += length ? length : 1;
  }
}

bool write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  bool is_written = file && fputs(text, file) >= 0;
  return file && fclose(file) == 0 && is_written;
}

const char *colour(FILE *stream, Colour tint) {
  static const char *const codes[] = {"\033[0m", "\033[2m", "\033[1;31m", "\033[33m", "\033[36m"};
  const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
  bool is_plain = (refusal && *refusal) || (terminal && strcmp(terminal, "dumb") == 0);
  return is_plain || !isatty(fileno(stream)) ? "" : codes[tint];
}

int terminal_columns(void) {
  struct winsize size;
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_line(stderr, "tgjit: ", format, arguments);
  va_end(arguments);
  exit(EXIT_FAILURE);
}

void fail_usage(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_line(stderr, "tgjit: ", format, arguments);
  va_end(arguments);
  fputs("Try 'tgjit --help'.\n", stderr);
  exit(EXIT_USAGE);
}

void check(tg_status status, const tg_error *error) {
  if (status) fail("%s", error->message);
}

json_t *json_name(const char *name) {
  json_t *string = json_string(name);
  if (string) return string;
  char *safe = escaped(name);
  string = json_string(safe);
  free(safe);
  return string;
}

void say_json(json_t *value) {
  char *text = needed(json_dumps(value, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6)));
  progress_end();
  puts(text);
  free(text);
  json_decref(value);
}
