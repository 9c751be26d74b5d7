#include "runtime/spans.h"

void spans_add(Spans *spans, const void *start, size_t bytes, int owner) {
  if (bytes) spans->items[spans->count++] = (Span){(uintptr_t)start, {{(uintptr_t)start + bytes, owner}}};
}

static void sink(Span *heap, int count, int at, Span span) {
  for (int child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
    if (child + 1 < count && heap[child + 1].start > heap[child].start) child++;
    if (heap[child].start <= span.start) break;
    heap[at] = heap[child];
  }
  heap[at] = span;
}

// qsort may allocate, which a call must not.
static void heap_sort(Span *items, int count) {
  for (int at = count / 2; at--;) sink(items, count, at, items[at]);
  while (count-- > 1) {
    Span last = items[count];
    items[count] = items[0];
    sink(items, count, 0, last);
  }
}

void spans_sort(Spans *spans) {
  heap_sort(spans->items, spans->count);
  for (int i = 1; i < spans->count; i++) {
    const SpanEnd *before = spans->items[i - 1].furthest;
    SpanEnd *furthest = spans->items[i].furthest, own = furthest[0];
    if (own.end > before[0].end) {
      furthest[1] = before[0];
    } else {
      furthest[0] = before[0];
      furthest[1] = own.end > before[1].end ? own : before[1];
    }
  }
}

int spans_find(const Spans *spans, const void *start, size_t bytes, int except) {
  int earlier = 0;  // how many start before the range ends
  for (int high = bytes ? spans->count : 0; earlier < high;) {
    int middle = earlier + (high - earlier) / 2;
    if (spans->items[middle].start < (uintptr_t)start + bytes) {
      earlier = middle + 1;
    } else {
      high = middle;
    }
  }
  if (!earlier) return NO_SPAN;
  const SpanEnd *furthest = spans->items[earlier - 1].furthest;
  if (furthest->owner == except) furthest++;
  return furthest->end > (uintptr_t)start ? furthest->owner : NO_SPAN;
}
