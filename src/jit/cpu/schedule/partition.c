// The order of bools needs no sorting: one pass lists the positions of those that come first, and another
// those of the rest, if they are wanted. This is how masks and nonzero find their elements.
#include "jit/cpu/schedule/items.h"
#include "jit/cpu/schedule/serial.h"

enum { CHUNK = 1024 };

typedef struct {
  ItemFormat format;
  Value sought;
  Value first;          // of the chunk, from which `offsets` count
  Value offsets;        // i32
  Value found, listed;  // variables: in this chunk, and before it
} Partition;

static void collect_vector(Site *s, void *data) {
  const Partition *p = data;
  Function *f = s->f;
  Value matches = ir_equal(f, emit_value(s), p->sought);
  if (s->mask) matches = ir_and(f, matches, s->mask);
  Value offsets = ir_add(f, ir_convert(f, ir_sub(f, s->indices[s->vector_axis], p->first), TG_I32),
                         ir_lane_numbers(f, vector_of(TG_I32, s->lanes)));
  // Compressing costs less than a branch that is guessed wrong.
  bool skips = !(f->extensions & EXTENSION_COMPRESS);
  if (skips) ir_if(f, ir_any(f, matches));
  ir_set(f, p->found, items_append(&p->format, p->offsets, ir_get(f, p->found), (Items){{offsets}}, matches));
  if (skips) ir_end_if(f);
}

static void store_vector(Site *s, void *data) {
  const Partition *p = data;
  Function *f = s->f;
  Value entry = ir_sub(f, s->indices[s->vector_axis], ir_get(f, p->listed));
  Value offsets = items_load(&p->format, p->offsets, entry, s->lanes).words[0];
  emit_store(s, only_store(s), ir_add(f, ir_convert(f, offsets, TG_I64), p->first));
}

void emit_partition(Site *s) {
  Function *f = s->f;
  int axis = s->nest->rank, lanes = s->e->lanes;
  Value zero = ir_index(f, 0), length = whole_axis(s, axis).to, wanted = emit_size(s->e, s->nest->kept);
  Partition p = {{f, TG_I32, 1, lanes, zero},
                 .offsets = ir_stack_array(f, (CHUNK + lanes) * (int)sizeof(int32_t)),
                 .listed = ir_variable_from(f, zero)};
  p.sought = ir_equal(f, ir_loop(f, zero, ir_index(f, 2)), ir_index(f, !s->nest->descending));
  p.first = ir_loop(f, zero, length);
  p.found = ir_variable_from(f, zero);
  emit_sweep(s, axis, (Span){p.first, ir_min(f, ir_plus(f, p.first, CHUNK), length)}, 1, collect_vector, &p);
  Value listed = ir_get(f, p.listed), end = ir_min(f, ir_add(f, listed, ir_get(f, p.found)), wanted);
  emit_unaligned_sweep(s, axis, (Span){listed, end}, store_vector, &p);
  ir_set(f, p.listed, end);
  ir_end_loop_unless(f, ir_equal(f, end, wanted), ir_index(f, CHUNK));
  ir_end_loop_unless(f, ir_equal(f, ir_get(f, p.listed), wanted), ir_index(f, 1));
}
