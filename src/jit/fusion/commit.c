// Lets kernels write the next values of variables in place. Such a kernel must follow all that read the old
// value, and all that can fail. Where no such order exists the value is staged in a temporary buffer, which
// the runtime copies once the call has succeeded.
#include <stdlib.h>

#include "jit/fusion/fusion.h"

// A small variable costs little to copy, and writing it early would make the rest of a call uncancellable.
enum { FEWEST_ELEMENTS = 4096 };

typedef struct Vertex Vertex;
typedef LIST(Vertex *) VertexList;

// A group, and the state of sorting it.
struct Vertex {
  Group *group;
  VertexList consumers;    // read its results
  VertexList overwriters;  // write variables that it reads
  int producers_left, readers_left;
  bool can_fail, overwrites, is_placed;
};

typedef struct {
  Arena *arena;
  Map vertices;  // by group
  VertexList all;
  int failures_left, level_after_failures;
} Order;

static bool can_fail(const Group *group) {
  FOR_EACH (nest, &group->nests) {
    FOR_EACH (part, &(*nest)->parts) {
      if ((*part)->kind == TERM_LOOKUP) return true;
    }
  }
  return false;
}

// Whether the writer's own kernel reads each old element only just before it replaces it.
static bool reads_only_what_it_replaces(const Nest *writer, const Buffer *old) {
  FOR_EACH (nest, &writer->group->nests) {
    FOR_EACH (part, &(*nest)->parts) {
      if ((*part)->buffer != old) continue;
      if ((*nest)->id > writer->id || !nests_run_in_step(*nest, writer) || writer->stores.count > 1 ||
          (*part)->expr != writer->stores.items[0].offset)
        return false;
    }
  }
  return true;
}

// The one group that could write the update in place, or NULL.
static Vertex *candidate(const Order *order, const VariableUpdate *update) {
  if (update->next->writers.count != 1 || update->next->count->value < FEWEST_ELEMENTS) return NULL;
  const Nest *writer = update->next->writers.items[0];
  Vertex *vertex = writer->group ? map_get(&order->vertices, writer->group) : NULL;
  return vertex && !vertex->can_fail && reads_only_what_it_replaces(writer, update->old) ? vertex : NULL;
}

static void link_read(Order *order, Vertex *reader, const Nest *nest, const Buffer *buffer,
                      const Map *overwriters) {
  FOR_EACH (writer, &buffer->writers) {
    Vertex *producer = (*writer)->id < nest->id ? map_get(&order->vertices, (*writer)->group) : NULL;
    if (!producer || producer == reader) continue;
    PUSH(order->arena, &producer->consumers, reader);
    reader->producers_left++;
  }
  Vertex *overwriter = map_get(overwriters, buffer);
  if (!overwriter || overwriter == reader) return;
  PUSH(order->arena, &reader->overwriters, overwriter);
  overwriter->readers_left++;
}

static void link_reads(Order *order, Vertex *vertex, const Map *overwriters) {
  FOR_EACH (nest, &vertex->group->nests) {
    FOR_EACH (part, &(*nest)->parts) {
      if ((*part)->buffer) link_read(order, vertex, *nest, (*part)->buffer, overwriters);
    }
    if ((*nest)->kind == NEST_SCATTER)
      link_read(order, vertex, *nest, (*nest)->stores.items[0].buffer, overwriters);
  }
}

static bool is_ready(const Order *order, const Vertex *vertex) {
  return !vertex->producers_left && (!vertex->overwrites || (!vertex->readers_left && !order->failures_left));
}

static void delay(Vertex *vertex, int level) { vertex->group->level = max_int(vertex->group->level, level); }

static void place(Order *order, Vertex *vertex) {
  if (vertex->overwrites) delay(vertex, order->level_after_failures);
  int next = vertex->group->level + 1;
  vertex->is_placed = true;
  order->failures_left -= vertex->can_fail;
  if (vertex->can_fail) order->level_after_failures = max_int(order->level_after_failures, next);
  FOR_EACH (consumer, &vertex->consumers) {
    (*consumer)->producers_left--;
    delay(*consumer, next);
  }
  FOR_EACH (overwriter, &vertex->overwriters) {
    (*overwriter)->readers_left--;
    if ((*overwriter)->overwrites) delay(*overwriter, next);
  }
}

// Each pass places what is ready. When nothing is, the first group that waits gives up writing in place.
static void place_all(Order *order) {
  for (VertexList waiting = order->all; waiting.count;) {
    int left = 0;
    FOR_EACH (vertex, &waiting) {
      if (is_ready(order, *vertex)) place(order, *vertex);
      if (!(*vertex)->is_placed) waiting.items[left++] = *vertex;
    }
    if (left == waiting.count) waiting.items[0]->overwrites = false;
    waiting.count = left;
  }
}

void order_updates(Arena *arena, Section *last, const UpdateList *updates) {
  Order order = {.arena = arena};
  FOR_EACH (group, &last->groups) {
    Vertex *vertex = COPY_ARRAY(arena, Vertex, (&(Vertex){*group, .can_fail = can_fail(*group)}), 1);
    map_put(arena, &order.vertices, *group, vertex);
    PUSH(arena, &order.all, vertex);
    order.failures_left += vertex->can_fail;
  }
  Map overwriters = {0};  // by the buffer of the old value
  FOR_EACH (update, updates) {
    Vertex *vertex = candidate(&order, update);
    if (vertex) map_put(arena, &overwriters, update->old, vertex);
    if (vertex) vertex->overwrites = true;
  }
  FOR_EACH (vertex, &order.all) link_reads(&order, *vertex, &overwriters);
  place_all(&order);
  FOR_EACH (update, updates) {
    const Vertex *vertex = map_get(&overwriters, update->old);
    if (!vertex || !vertex->overwrites) continue;
    update->next->kind = BUFFER_VARIABLE;
    update->next->source = update->old->source;
    vertex->group->commits = true;
  }
  sort_groups(&last->groups);
}
