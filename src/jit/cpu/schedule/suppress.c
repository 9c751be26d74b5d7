// Suppression. Each box in turn meets those taken so far, a vector at a time, until enough are taken.
#include "jit/cpu/schedule/serial.h"
#include "jit/emit/boxes.h"

typedef struct {
  Type type;
  Box arrays;   // of the boxes taken, and then empty ones, which overlap nothing
  Value count;  // a variable
} Taken;

static Taken none_taken(Site *s) {
  Function *f = s->f;
  tg_dtype dtype = s->nest->box[0]->dtype;
  Taken taken = {vector_of(dtype, target_lanes(target_of(s->e), dtype)),
                 .count = ir_variable_from(f, ir_index(f, 0))};
  Expr vectors = expr_ceil_div(s->nest->kept, taken.type.lanes);
  for (int i = 0; i < BOX_FIELDS; i++)
    taken.arrays.fields[i] = reserve_scratch(s->e, vectors, target_of(s->e)->vector_bytes);
  Value vector = ir_loop(f, ir_index(f, 0), emit_size(s->e, vectors));
  for (int i = 0; i < BOX_FIELDS; i++)
    ir_write(f, taken.arrays.fields[i], vector, ir_constant(f, taken.type, (Scalar){0}));
  ir_next(f);
  return taken;
}

static Value is_suppressed(Function *f, const Taken *taken, const Box *box, Value limit) {
  Value zero = ir_index(f, 0), answer = ir_variable_from(f, ir_less(f, zero, zero));
  Value vectors = ir_ceil_div(f, ir_get(f, taken->count), ir_index(f, taken->type.lanes));
  Value vector = ir_loop(f, zero, vectors);
  Box others;
  for (int i = 0; i < BOX_FIELDS; i++)
    others.fields[i] = ir_read(f, taken->type, taken->arrays.fields[i], vector);
  Value overlaps = ir_any(f, overlaps_too_much(f, box, &others, limit));
  ir_set(f, answer, overlaps);
  ir_end_loop_unless(f, overlaps, ir_index(f, 1));
  return ir_get(f, answer);
}

static void store_position(const Site *s, Value place, Value position) {
  Site result = site_with(s, s->nest->rank, place);
  emit_store(&result, only_store(s), position);
}

static void consider(Site *s, const Taken *taken) {
  Function *f = s->f;
  Box box = emit_box(s);
  ir_if(f, ir_not(f, is_suppressed(f, taken, &box, emit_term(s, s->nest->box[BOX_LIMIT]))));
  Value count = ir_get(f, taken->count);
  for (int i = 0; i < BOX_FIELDS; i++) ir_write(f, taken->arrays.fields[i], count, box.fields[i]);
  store_position(s, count, s->indices[s->nest->rank]);
  ir_set(f, taken->count, ir_plus(f, count, 1));
  ir_end_if(f);
}

// A kernel whose result is empty does not run, so there is room for one box.
void emit_suppress(Site *s) {
  Function *f = s->f;
  Span all = whole_axis(s, s->nest->rank);
  Value most = emit_size(s->e, s->nest->kept);
  Taken taken = none_taken(s);
  Site box = site_with(s, s->nest->rank, ir_loop(f, all.from, all.to));
  ir_if(f, emit_value(&box));
  consider(&box, &taken);
  ir_end_if(f);
  ir_end_loop_unless(f, ir_equal(f, ir_get(f, taken.count), most), ir_index(f, 1));
  store_position(s, ir_loop(f, ir_get(f, taken.count), most), all.to);
  ir_next(f);
}
