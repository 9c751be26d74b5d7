// Keeps the memory of freed outputs for the next run.
#include "recycler.h"

#include <sys/mman.h>
#include <unistd.h>

#define CAPSULE_NAME "mem_handler"  // NumPy's choice

enum { CACHE_LINE = 64, HUGE_PAGES_FROM = 4 << 20 };

typedef struct Block {
  struct Block *next;
  size_t capacity;
  _Alignas(CACHE_LINE) char data[];
} Block;

typedef struct {
  PyDataMem_Handler handler;
  Block *spares;
  size_t spare_bytes;
  size_t limit;  // on spare_bytes: what the last run took
} Recycler;

static Recycler *recycler_of(PyObject *handler) { return PyCapsule_GetPointer(handler, CAPSULE_NAME); }

static Block *block_of(void *data) { return (Block *)((char *)data - offsetof(Block, data)); }

// Eight capacities to each power of two, so that an output that grows slowly keeps fitting.
static size_t capacity_for(size_t bytes) {
  size_t step = CACHE_LINE;
  while (step < bytes / 16) step *= 2;
  return (bytes + step - 1) / step * step;
}

static Block *take_spare(Recycler *recycler, size_t capacity) {
  for (Block **link = &recycler->spares; *link; link = &(*link)->next) {
    Block *block = *link;
    if (block->capacity != capacity) continue;
    *link = block->next;
    recycler->spare_bytes -= capacity;
    return block;
  }
  return NULL;
}

static void free_spares(Recycler *recycler) {
  while (recycler->spares) free(take_spare(recycler, recycler->spares->capacity));
}

static Block *block_new(size_t capacity) {
  Block *block = aligned_alloc(CACHE_LINE, sizeof(Block) + capacity);
  if (!block) return NULL;
  block->capacity = capacity;
  if (capacity < HUGE_PAGES_FROM) return block;
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  madvise((char *)block + -(uintptr_t)block % page, capacity - page, MADV_HUGEPAGE);
  return block;
}

static void *allocate(void *context, size_t bytes) {
  Recycler *recycler = context;
  size_t capacity = capacity_for(bytes);
  Block *block = take_spare(recycler, capacity);
  if (!block) block = block_new(capacity);
  if (!block) return NULL;
  recycler->limit += capacity;
  return block->data;
}

static void *allocate_zeros(void *context, size_t count, size_t size) {
  void *data = allocate(context, count * size);
  return data ? memset(data, 0, count * size) : NULL;
}

static void release(void *context, void *data, size_t Py_UNUSED(bytes)) {
  if (!data) return;
  Recycler *recycler = context;
  Block *block = block_of(data);
  if (recycler->spare_bytes + block->capacity > recycler->limit) {
    free(block);
    return;
  }
  block->next = recycler->spares;
  recycler->spares = block;
  recycler->spare_bytes += block->capacity;
}

static void *resize(void *context, void *data, size_t bytes) {
  Block *block = block_new(capacity_for(bytes));
  if (!block) return NULL;
  if (data) memcpy(block->data, data, Py_MIN(bytes, block_of(data)->capacity));
  release(context, data, 0);
  return block->data;
}

static void destroy(PyObject *handler) {
  free_spares(recycler_of(handler));
  PyMem_Free(recycler_of(handler));
}

PyObject *recycler_new(void) {
  Recycler *recycler = PyMem_Calloc(1, sizeof *recycler);
  if (!recycler) return PyErr_NoMemory();
  recycler->handler = (PyDataMem_Handler){"tgjit", 1, {recycler, allocate, allocate_zeros, resize, release}};
  PyObject *handler = PyCapsule_New(recycler, CAPSULE_NAME, destroy);
  if (!handler) PyMem_Free(recycler);
  return handler;
}

void recycler_trim(PyObject *handler) {
  Recycler *recycler = recycler_of(handler);
  free_spares(recycler);
  recycler->limit = 0;
}

void recycler_close(PyObject *handler) {
  recycler_trim(handler);
  Py_DECREF(handler);
}

PyObject *recycler_enter(PyObject *handler) {
  recycler_of(handler)->limit = 0;
  return PyDataMem_SetHandler(handler);
}

bool recycler_leave(PyObject *handler, PyObject *usual) {
  free_spares(recycler_of(handler));
  PyObject *replaced = PyDataMem_SetHandler(usual);
  Py_DECREF(usual);
  Py_XDECREF(replaced);
  return replaced != NULL;
}
