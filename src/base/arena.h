// Arenas, whose allocations are freed all at once, and lists and text that grow inside them.
// Everything here raises when memory runs out, and leaves its container as it was.
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/error.h"

// A zeroed arena is empty and ready.
typedef struct Arena {
  struct ArenaChunk *chunks;
  struct ArenaCleanup *cleanups;
  char *next, *end;
  size_t bytes;
} Arena;

// Zeroed, and aligned for any type.
void *arena_allocate(Arena *arena, size_t count, size_t size);
void *arena_copy(Arena *arena, const void *items, size_t count, size_t size);
PRINTF_LIKE(2) char *arena_format(Arena *arena, const char *format, ...);
// Calls `cleanup(resource)` when the arena is freed, last in first out, or at once if this raises.
void arena_defer(Arena *arena, void (*cleanup)(void *), void *resource);
// An arena that is freed with `parent`, and may be freed before.
Arena *arena_child(Arena *parent);
// Leaves the arena empty and ready.
void arena_free(Arena *arena);

#define NEW(arena, type) ((type *)arena_allocate(arena, 1, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_allocate(arena, (size_t)(count), sizeof(type)))
#define COPY_ARRAY(arena, type, items, count) \
  ((type *)arena_copy(arena, (const void *)(items), (size_t)(count), sizeof(type)))

// A growing array; a zeroed one is empty. Pointers to its items last until the next PUSH.
#define LIST(type)       \
  struct {               \
    type *items;         \
    int count, capacity; \
  }

void *list_make_room(Arena *arena, void *items, int count, int *capacity, size_t size);

// The item is evaluated first, so it may raise or push to the same list.
#define PUSH(arena, list, ...)                                                                               \
  do {                                                                                                       \
    __typeof__(*(list)->items) pushed_ = __VA_ARGS__;                                                        \
    (list)->items = (__typeof__((list)->items))list_make_room(                                               \
        arena, (void *)(list)->items, (list)->count, &(list)->capacity, sizeof(__typeof__(*(list)->items))); \
    (list)->items[(list)->count++] = pushed_;                                                                \
  } while (0)

// Runs over pointers to the items: FOR_EACH(guard, &layer->guards) check(guard->condition);
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare
#define FOR_EACH(item, list) \
  for (__auto_type item = (list)->items; item && item < (list)->items + (list)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

// A growing string: Text text = {.arena = arena}.
typedef struct {
  Arena *arena;
  char *characters;
  size_t length, capacity;
} Text;

PRINTF_LIKE(2) void text_append(Text *text, const char *format, ...);
void text_append_list(Text *text, const char *format, va_list arguments);
const char *text_string(const Text *text);

// For a public function that returns text: runs `write`, which may raise and may allocate in text->arena,
// under a trap. Returns a string for tg_text_free, or NULL with `error` filled.
typedef void TextWriter(Text *text, const void *subject);
char *text_for_user(TextWriter *write, const void *subject, tg_error *error);
