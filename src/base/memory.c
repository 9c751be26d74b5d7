#include "base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/integer.h"

static AllocationHook *allocation_hook;

void memory_set_hook(AllocationHook *hook) { allocation_hook = hook; }

static bool allowed(size_t bytes) {
  return bytes <= PTRDIFF_MAX / 2 && (!allocation_hook || allocation_hook(bytes));
}

void *memory_allocate(size_t bytes) { return allowed(bytes) ? calloc(1, bytes ? bytes : 1) : NULL; }

void memory_free(void *memory) { free(memory); }

void memory_return_freed(void) {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

static size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

// A huge page is what one page of 8-byte table entries maps: 2 MB with pages of 4 KB, and 512 MB with 64 KB.
static size_t alignment_for(size_t bytes) {
  size_t huge_page = page_bytes() / sizeof(uint64_t) * page_bytes();
  return bytes >= huge_page ? huge_page : SMALLEST_HUGE_PAGE;
}

// The kernel only uses huge pages for aligned ranges, so map more than is needed and trim it.
static char *map_huge_pages(size_t bytes) {
  size_t alignment = alignment_for(bytes);
  char *mapped = mmap(NULL, bytes + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  size_t before = -(uintptr_t)mapped % alignment;
  if (before) munmap(mapped, before);
  munmap(mapped + before + bytes, alignment - before);
  madvise(mapped + before, bytes, MADV_HUGEPAGE);
  return mapped + before;
}

// What has grown once, as a decoder's buffers do at every token, will grow again.
static size_t with_headroom(size_t held, size_t bytes) {
  return held && bytes < PTRDIFF_MAX ? bytes + bytes / 8 : bytes;
}

size_t pages_growth(size_t held, size_t bytes) {
  return held >= bytes ? 0 : with_headroom(held, bytes) - held;
}

bool pages_reserve(Pages *pages, size_t bytes) {
  if (pages->data && pages->bytes >= bytes) return true;
  bytes = with_headroom(pages->bytes, bytes);
  pages_free(pages);
  if (!allowed(bytes)) return false;
  size_t grain = bytes >= page_bytes() ? page_bytes() : CACHE_LINE;
  bytes = (size_t)round_up(max_i64((int64_t)bytes, 1), (int64_t)grain);
  pages->data = bytes >= SMALLEST_HUGE_PAGE ? map_huge_pages(bytes) : aligned_alloc(CACHE_LINE, bytes);
  pages->bytes = pages->data ? bytes : 0;
  return pages->data != NULL;
}

void pages_discard_from(const Pages *pages, size_t offset) {
  size_t page = page_bytes();
  offset += -((uintptr_t)pages->data + offset) % page;
  if (offset + page <= pages->bytes)
    madvise(pages->data + offset, (pages->bytes - offset) / page * page, MADV_DONTNEED);
}

void pages_clear(const Pages *pages) {
  if (pages->bytes < SMALLEST_HUGE_PAGE || madvise(pages->data, pages->bytes, MADV_DONTNEED))
    memset(pages->data, 0, pages->bytes);
}

void pages_free(Pages *pages) {
  if (pages->bytes >= SMALLEST_HUGE_PAGE) {
    munmap(pages->data, pages->bytes);
  } else {
    free(pages->data);
  }
  *pages = (Pages){0};
}
