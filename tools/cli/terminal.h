// All that the command prints passes through here, so that no name from a file can steer the terminal.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "tgjit/core.h"

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

enum { EXIT_USAGE = 2 };

// The bytes in the first character of `text`, or 0 if it is not safe to show.
size_t printable_length(const char *text);

// Prints a line, with control characters and bytes that are not UTF-8 as \xNN.
PRINTF_LIKE void say(const char *format, ...);

__attribute__((format(printf, 2, 3))) void say_on(FILE *stream, const char *format, ...);
// The same for text of any number of lines, whose line breaks and tabs it keeps. It adds no line break.
void write_text(FILE *stream, const char *text);
// False on failure, with errno set.
bool write_file(const char *path, const char *text);

typedef enum { COLOUR_NONE, COLOUR_FAINT, COLOUR_RED, COLOUR_YELLOW, COLOUR_CYAN } Colour;

// The code that switches to it; "" unless the stream is a terminal, and NO_COLOR is not set.
const char *colour(FILE *stream, Colour tint);
// 0 when the standard output is no terminal.
int terminal_columns(void);

// These print a line on stderr, and exit with EXIT_FAILURE or EXIT_USAGE.
PRINTF_LIKE _Noreturn void fail(const char *format, ...);
PRINTF_LIKE _Noreturn void fail_usage(const char *format, ...);
void check(tg_status status, const tg_error *error);

// A JSON string, even where the name is not UTF-8.
json_t *json_name(const char *name);
// Takes the value over.
void say_json(json_t *value);

// These fail when memory runs out. The first zeroes it.
void *allocate(size_t count, size_t size);
void *reallocate(void *memory, size_t count, size_t size);
PRINTF_LIKE char *text_new(const char *format, ...);
// Adds `item` to a list that began as NULL.
void text_append(char **list, const char *separator, const char *item);
