// Ranges of addresses, sorted so that one which overlaps a given range is found by bisection.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { NO_SPAN = -1 };

typedef struct {
  uintptr_t end;
  int owner;
} SpanEnd;

typedef struct {
  uintptr_t start;
  SpanEnd furthest[2];  // once sorted: the two last ends among this span and those before it
} Span;

// Its maker provides the room, so nothing here allocates.
typedef struct {
  Span *items;
  int count;
} Spans;

// Each span needs an owner of its own. An empty one overlaps nothing.
void spans_add(Spans *spans, const void *start, size_t bytes, int owner);
void spans_sort(Spans *spans);
// The owner, other than `except`, of a span that overlaps the range; else NO_SPAN.
int spans_find(const Spans *spans, const void *start, size_t bytes, int except);
