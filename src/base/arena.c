#include "base/arena.h"

#include <limits.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/integer.h"
#include "base/memory.h"

// AddressSanitizer sees only whole chunks, unless it is told where the allocations in them end.
#ifdef __has_feature
#define ADDRESSES_CHECKED __has_feature(address_sanitizer)
#else
#define ADDRESSES_CHECKED __SANITIZE_ADDRESS__
#endif
#if ADDRESSES_CHECKED
#include <sanitizer/asan_interface.h>
enum { GAP = 1 };
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) (void)0
enum { GAP = 0 };
#endif

enum { SMALLEST_CHUNK = 4 << 10, LARGEST_CHUNK = 256 << 10 };

typedef struct ArenaChunk {
  struct ArenaChunk *next;
  alignas(max_align_t) char bytes[];
} ArenaChunk;

typedef struct ArenaCleanup {
  struct ArenaCleanup *next;
  void (*run)(void *);
  void *resource;
} ArenaCleanup;

static char *add_chunk(Arena *arena, size_t bytes) {
  ArenaChunk *chunk = memory_allocate(sizeof *chunk + bytes);
  if (!chunk) return NULL;
  chunk->next = arena->chunks;
  arena->chunks = chunk;
  arena->bytes += bytes;
  return chunk->bytes;
}

static void *try_allocate(Arena *arena, size_t asked) {
  size_t bytes = (size_t)round_up(max_i64((int64_t)asked + GAP, 1), alignof(max_align_t));
  if (!arena->next || bytes > (size_t)(arena->end - arena->next)) {
    size_t chunk_bytes = (size_t)clamp_i64((int64_t)arena->bytes, SMALLEST_CHUNK, LARGEST_CHUNK);
    if (bytes > chunk_bytes / 4) return add_chunk(arena, GAP ? asked : bytes);
    char *chunk = add_chunk(arena, chunk_bytes);
    if (!chunk) return NULL;
    ASAN_POISON_MEMORY_REGION(chunk, chunk_bytes);
    arena->next = chunk;
    arena->end = chunk + chunk_bytes;
  }
  ASAN_UNPOISON_MEMORY_REGION(arena->next, asked);
  arena->next += bytes;
  return arena->next - bytes;
}

void *arena_allocate(Arena *arena, size_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) raise_out_of_memory();
  void *memory = try_allocate(arena, bytes);
  if (!memory) raise_out_of_memory();
  return memory;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
  void *copy = arena_allocate(arena, count, size);
  if (count) memcpy(copy, items, count * size);
  return copy;
}

void arena_defer(Arena *arena, void (*cleanup)(void *), void *resource) {
  ArenaCleanup *entry = try_allocate(arena, sizeof *entry);
  if (!entry) {
    cleanup(resource);
    raise_out_of_memory();
  }
  *entry = (ArenaCleanup){arena->cleanups, cleanup, resource};
  arena->cleanups = entry;
}

static void free_child(void *arena) { arena_free(arena); }

Arena *arena_child(Arena *parent) {
  Arena *child = NEW(parent, Arena);
  arena_defer(parent, free_child, child);
  return child;
}

void arena_free(Arena *arena) {
  for (ArenaCleanup *entry = arena->cleanups; entry; entry = entry->next) entry->run(entry->resource);
  for (ArenaChunk *chunk = arena->chunks, *next = NULL; chunk; chunk = next) {
    next = chunk->next;
    memory_free(chunk);
  }
  *arena = (Arena){0};
}

void *list_make_room(Arena *arena, void *items, int count, int *capacity, size_t size) {
  if (count < *capacity) return items;
  if (count > INT_MAX / 2) raise_out_of_memory();
  int larger = count ? 2 * count : 4;
  void *moved = arena_allocate(arena, (size_t)larger, size);
  if (count) memcpy(moved, items, (size_t)count * size);
  *capacity = larger;
  return moved;
}

void text_append_list(Text *text, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  size_t added = (size_t)max_int(vsnprintf(NULL, 0, format, again), 0);
  va_end(again);
  if (text->length + added >= text->capacity) {
    size_t capacity = 2 * text->length + added + 1;
    char *larger = arena_allocate(text->arena, capacity, 1);
    if (text->length) memcpy(larger, text->characters, text->length);
    text->characters = larger;
    text->capacity = capacity;
  }
  vsnprintf(text->characters + text->length, added + 1, format, arguments);
  text->length += added;
}

void text_append(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_append_list(text, format, arguments);
  va_end(arguments);
}

const char *text_string(const Text *text) { return text->characters ? text->characters : ""; }

char *arena_format(Arena *arena, const char *format, ...) {
  Text text = {.arena = arena};
  va_list arguments;
  va_start(arguments, format);
  text_append_list(&text, format, arguments);
  va_end(arguments);
  return text.characters;
}
