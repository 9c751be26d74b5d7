// All of the library's memory comes from here, so that one hook sees every allocation.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
  CACHE_LINE = 64,
  SMALLEST_HUGE_PAGE = 2 << 20,  // of any system; from this size on, Pages are a mapping of their own
};

// Asked before each allocation, which fails when it answers false. Set it while the library is idle.
typedef bool AllocationHook(size_t bytes);
void memory_set_hook(AllocationHook *hook);

// Zeroed; NULL on failure.
void *memory_allocate(size_t bytes);
void memory_free(void *memory);
// Hands freed heap memory back to the system.
void memory_return_freed(void);

// Room for tensor elements: aligned to a cache line, not zeroed, and on huge pages when large.
typedef struct {
  char *data;
  size_t bytes;
} Pages;

// Makes `pages` at least this large; growing loses the contents. On failure it is left empty.
bool pages_reserve(Pages *pages, size_t bytes);
// About how much pages_reserve would add to pages of `held` bytes.
size_t pages_growth(size_t held, size_t bytes);
// Hands the memory from `offset` on back to the system, until it is written again. Its contents are lost.
void pages_discard_from(const Pages *pages, size_t offset);
// Large ones take no memory until they are written again.
void pages_clear(const Pages *pages);
void pages_free(Pages *pages);
