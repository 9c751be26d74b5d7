// Sorts, whole or of the first few. One pass over a row collects the items whose keys lie in a range, which
// are then sorted and stored. An item is a key, and its position if that is wanted, which keeps ties in
// order.
//
// The range does two jobs. Threads share a long row by ranges, whose ends they all read from one sample of
// it; counting the keys below a range says where its results go. And where few results are wanted, the range
// ends just past them: first where the sample suggests, and then lower each time that the items are thinned
// out.
#include "base/memory.h"
#include "jit/cpu/positions.h"
#include "jit/cpu/schedule/items.h"
#include "jit/cpu/schedule/serial.h"
#include "jit/ir/sort_keys.h"

enum {
  SMALLEST_SHARE = 8192,   // of the results; a row that is shorter has no sample either
  SHORTEST_CHECKED = 256,  // row, for being in order already
  SAMPLE_SPACING = 128,
  LARGEST_SAMPLE = 1024,
  SPARE_SAMPLES = 6,  // with a quarter more, so that a range seldom ends too soon
  CHUNK = 128,        // elements between two chances to thin out
  SPARE_ITEMS = 64,   // beyond twice those wanted, before that is worth it
};

typedef struct {
  ItemFormat format;
  tg_dtype dtype;  // of the values
  bool has_positions, packs;
  Value routine, spare, unsorted, sorted;
  Value length, wanted;
  Value has_low;
  // Variables. The range excludes `low`.
  Value low, high;
  Value count, below;  // the items collected, and the keys below the range
  Value has_lost;      // of floats without positions: some key does not give its value back
} Sorter;

Expr sort_shares(const Nest *nest) { return shares_of(nest->kept, SMALLEST_SHARE); }

// ---- Items ----

static Value highest_key(const Sorter *o) {
  return ir_constant(o->format.f, scalar_of(key_dtype(o->dtype)), scalar_highest(key_dtype(o->dtype)));
}

static Value positions_of_lanes(const Site *s) {
  return ir_add(s->f, s->indices[s->vector_axis], ir_lane_numbers(s->f, vector_of(TG_I64, s->lanes)));
}

static Items items_of(const Sorter *o, Value key, Value position) {
  Function *f = o->format.f;
  if (!o->packs) return (Items){{key, o->has_positions ? position : NULL}};
  Value upper = ir_binary(f, IR_SHIFT_LEFT, ir_convert(f, key, TG_I64), ir_index(f, 32));
  return (Items){{ir_or(f, upper, position)}};
}

static Value sorted_keys(const Sorter *o, Value index, int lanes) {
  Function *f = o->format.f;
  Value word = items_load(&o->format, o->sorted, index, lanes).words[0];
  return o->packs ? ir_convert(f, ir_binary(f, IR_SHIFT_RIGHT, word, ir_index(f, 32)), TG_I32) : word;
}

static Value sorted_positions(const Sorter *o, Value index, int lanes) {
  Items items = items_load(&o->format, o->sorted, index, lanes);
  return o->packs ? ir_and(o->format.f, items.words[0], ir_index(o->format.f, PACKED_POSITIONS - 1))
                  : items.words[1];
}

static void sort_items(const Sorter *o, Value count) {
  call_sort(&o->format, o->routine, o->spare, o->sorted, count);
}

static void reserve_items(Site *s, Sorter *o) {
  Emitter *e = s->e;
  ItemFormat *format = &o->format;
  Expr most = expr_plus(expr_times(s->nest->kept, 2), SPARE_ITEMS + CHUNK + LARGEST_SAMPLE);
  Expr room = expr_plus(expr_min(s->nest->extents[s->nest->rank], most), sort_margin(format));
  Expr bytes = expr_round_up(expr_times(room, dtype_bytes(format->word)), CACHE_LINE);
  format->plane = format->words > 1 ? emit_size(e, bytes) : ir_index(e->f, 0);
  o->sorted = reserve_scratch(e, bytes, format->words);
  o->spare = reserve_scratch(e, bytes, format->words);
  o->unsorted = unsorted_items(format, o->spare);
}

static Sorter new_sorter(Site *s) {
  Function *f = s->f;
  const Nest *nest = s->nest;
  Sorter o = {.dtype = only_store(s)->value->dtype, .has_positions = nest->kind == NEST_ARGSORT};
  o.packs = o.has_positions && sort_packs_positions(o.dtype, nest->extents[nest->rank]);
  tg_dtype word = o.has_positions ? TG_I64 : key_dtype(o.dtype);
  o.format =
      (ItemFormat){f, word, o.has_positions && !o.packs ? 2 : 1, target_lanes(target_of(s->e), word), NULL};
  reserve_items(s, &o);
  o.routine = emit_argument(s->e, ARGUMENT_ROUTINE, sort_routine(s->e->module, &o.format));
  o.length = whole_axis(s, nest->rank).to;
  o.wanted = emit_size(s->e, nest->kept);
  o.has_low =
      ir_less(f, ir_index(f, 0), expr_is(sort_shares(nest), 1) ? ir_index(f, 0) : task_shares(s->e).from);
  o.low = ir_variable_from(f, highest_key(&o));
  o.high = ir_variable_from(f, highest_key(&o));
  o.count = ir_variable(f, scalar_of(TG_I64));
  o.below = ir_variable(f, scalar_of(TG_I64));
  if (!o.has_positions && dtype_is_float(o.dtype))
    o.has_lost = ir_variable_from(f, ir_constant(f, scalar_of(TG_BOOL), (Scalar){0}));
  return o;
}

// ---- The range ----

// One element from each stretch, at a place that no period in the data will follow.
static void sort_sample(Site *s, const Sorter *o, Value size) {
  enum { GOLDEN_RATIO = 40503, WHOLE = 1 << 16 };
  Function *f = s->f;
  Value stretch = ir_quotient(f, o->length, size), i = ir_loop(f, ir_index(f, 0), size);
  Value fraction = ir_remainder(f, ir_times(f, i, GOLDEN_RATIO), ir_index(f, WHOLE));
  Value place =
      ir_add(f, ir_mul(f, i, stretch), ir_quotient(f, ir_mul(f, fraction, stretch), ir_index(f, WHOLE)));
  Site element = site_with(s, s->nest->rank, place);
  items_store(&o->format, o->unsorted, i,
              items_of(o, key_of(f, emit_value(&element), s->nest->descending), i));
  ir_next(f);
  sort_items(o, size);
}

static Value has_last_share(const Site *s) {
  return ir_equal(s->f, task_shares(s->e).to, emit_size(s->e, sort_shares(s->nest)));
}

static void choose_range(Site *s, const Sorter *o) {
  Function *f = s->f;
  Value has_all = ir_and(f, ir_not(f, o->has_low), has_last_share(s));
  Value takes_all = ir_and(f, has_all, ir_equal(f, o->wanted, o->length));
  ir_if(f, ir_and(f, ir_at_most(f, ir_index(f, SMALLEST_SHARE), o->length), ir_not(f, takes_all)));
  Value size = ir_min(f, ir_quotient(f, o->length, ir_index(f, SAMPLE_SPACING)), ir_index(f, LARGEST_SAMPLE));
  sort_sample(s, o, size);
  Span own = task_shares(s->e);
  Value shares = emit_size(s->e, sort_shares(s->nest)),
        reach = ir_quotient(f, ir_mul(f, size, o->wanted), o->length);
  Value beyond = ir_plus(f, ir_add(f, reach, ir_quotient(f, reach, ir_index(f, 4))), SPARE_SAMPLES);
  Value end = ir_select(f, has_last_share(s), beyond, ir_quotient(f, ir_mul(f, reach, own.to), shares));
  ir_set(f, o->low, sorted_keys(o, ir_quotient(f, ir_mul(f, reach, own.from), shares), 1));
  ir_set(f, o->high, sorted_keys(o, ir_min(f, end, size), 1));  // or the padding
  ir_end_if(f);
}

// ---- Collecting ----

static void collect_vector(Site *s, void *data) {
  const Sorter *o = data;
  Function *f = s->f;
  Value x = emit_value(s), key = key_of(f, x, s->nest->descending),
        passes = ir_at_most(f, key, ir_get(f, o->high));
  if (s->mask) passes = ir_and(f, passes, s->mask);
  ir_if(f, ir_any(f, passes));
  Value is_below = ir_and(f, ir_and(f, passes, o->has_low), ir_at_most(f, key, ir_get(f, o->low)));
  ir_set(f, o->below, ir_add(f, ir_get(f, o->below), ir_count(f, is_below)));
  Value count = items_append(&o->format, o->unsorted, ir_get(f, o->count),
                             items_of(o, key, positions_of_lanes(s)), ir_binary(f, IR_XOR, passes, is_below));
  ir_set(f, o->count, count);
  if (o->has_lost) ir_set(f, o->has_lost, ir_or(f, ir_get(f, o->has_lost), ir_any(f, is_lost_in_key(f, x))));
  ir_end_if(f);
}

// Keeps as many as are wanted. Later elements lose ties, so they must be less than the last of those.
static void thin_out(const Sorter *o) {
  Function *f = o->format.f;
  sort_items(o, ir_get(f, o->count));
  items_copy(&o->format, o->sorted, o->unsorted, o->wanted);
  ir_set(f, o->count, o->wanted);
  Value last = sorted_keys(o, ir_plus(f, o->wanted, -1), 1);
  ir_set(f, o->high, ir_plus(f, ir_max(f, last, ir_plus(f, ir_not(f, highest_key(o)), 1)), -1));
}

static void collect_row(Site *s, Sorter *o) {
  Function *f = s->f;
  Value zero = ir_index(f, 0), crowd = ir_plus(f, ir_times(f, o->wanted, 2), SPARE_ITEMS);
  ir_set(f, o->count, zero);
  ir_set(f, o->below, zero);
  Value first = ir_loop(f, zero, o->length);
  ir_if(f, ir_at_most(f, crowd, ir_get(f, o->count)));
  thin_out(o);
  ir_end_if(f);
  emit_sweep(s, s->nest->rank, (Span){first, ir_min(f, ir_plus(f, first, CHUNK), o->length)}, 1,
             collect_vector, o);
  ir_end_loop(f, ir_index(f, CHUNK));
}

// If the sample has ended the last range too soon, that is collected again without an end.
static void collect(Site *s, Sorter *o) {
  Function *f = s->f;
  ir_loop(f, ir_index(f, 0), ir_index(f, 2));
  collect_row(s, o);
  Value has_enough = ir_at_most(f, o->wanted, ir_add(f, ir_get(f, o->below), ir_get(f, o->count)));
  ir_set(f, o->high, highest_key(o));
  ir_end_loop_unless(f, ir_or(f, has_enough, ir_not(f, has_last_share(s))), ir_index(f, 1));
}

// ---- Storing ----

static void store_vector(Site *s, void *data) {
  const Sorter *o = data;
  Function *f = s->f;
  Value index = ir_sub(f, s->indices[s->vector_axis], ir_get(f, o->below));
  emit_store(s, only_store(s),
             o->has_positions
                 ? sorted_positions(o, index, s->lanes)
                 : value_of_key(f, sorted_keys(o, index, s->lanes), o->dtype, s->nest->descending));
}

static Value count_less_than(const Sorter *o, Value key, Value end) {
  Function *f = o->format.f;
  Value count = ir_variable_from(f, ir_index(f, 0));
  Value keys = sorted_keys(o, ir_loop(f, ir_index(f, 0), end), o->format.lanes);
  ir_set(f, count, ir_add(f, ir_get(f, count), ir_count(f, ir_less(f, keys, key))));
  ir_end_loop(f, ir_index(f, o->format.lanes));
  return ir_get(f, count);
}

// Stores the results that have this key again, as they are in the row and in its order.
static void restore_values(Site *s, const Sorter *o, Value key, Span results) {
  Function *f = s->f;
  Value end = ir_sub(f, results.to, results.from), first = count_less_than(o, key, end);
  Value next = ir_variable_from(f, ir_add(f, results.from, first));
  Value has_key = ir_equal(f, sorted_keys(o, ir_min(f, first, ir_get(f, o->count)), 1), key);
  ir_if(f, ir_and(f, ir_less(f, first, end), has_key));
  Site element = site_with(s, s->nest->rank, ir_loop(f, ir_index(f, 0), o->length));
  Value x = emit_value(&element);
  ir_if(f, ir_equal(f, key_of(f, x, s->nest->descending), key));
  Site result = site_with(s, s->nest->rank, ir_get(f, next));
  emit_store(&result, only_store(s), x);
  ir_set(f, next, ir_plus(f, ir_get(f, next), 1));
  ir_end_if(f);
  ir_end_loop_unless(f, ir_equal(f, ir_get(f, next), results.to), ir_index(f, 1));
  ir_end_if(f);
}

static void restore_zeros_and_nans(Site *s, const Sorter *o, Span results) {
  Function *f = s->f;
  ir_if(f, ir_get(f, o->has_lost));
  Value is_of_nans = ir_convert(f, ir_loop(f, ir_index(f, 0), ir_index(f, 2)), TG_BOOL);
  Value key = ir_select(f, is_of_nans, highest_key(o), ir_like(f, highest_key(o), 0));
  restore_values(s, o, s->nest->descending ? ir_not(f, key) : key, results);
  ir_next(f);
  ir_end_if(f);
}

static void sort_row(Site *s) {
  Function *f = s->f;
  Sorter o = new_sorter(s);
  if (s->nest->extents[s->nest->rank]->bounds.high >= SMALLEST_SHARE) choose_range(s, &o);
  collect(s, &o);
  Value count = ir_get(f, o.count), below = ir_get(f, o.below);
  sort_items(&o, count);
  Span results = {below, ir_min(f, ir_add(f, below, count), o.wanted)};
  emit_unaligned_sweep(s, s->nest->rank, results, store_vector, &o);
  if (o.has_lost) restore_zeros_and_nans(s, &o, results);
}

// ---- Rows that are in order already ----

static Value keys_from(const Site *s, Value first) {
  Site vector = site_of_vector(s, s->nest->rank, first, s->e->lanes, NULL);
  vector.is_aligned = false;
  return key_of(s->f, emit_value(&vector), s->nest->descending);
}

// False for a short row. Most that are not in order show it at once.
static Value is_in_order(Site *s) {
  Function *f = s->f;
  Span row = whole_axis(s, s->nest->rank);
  Value is_long = ir_at_most(f, ir_index(f, SHORTEST_CHECKED), row.to), answer = ir_variable_from(f, is_long);
  Value first = ir_loop(f, row.from, ir_select(f, is_long, row.to, row.from));
  first = ir_min(f, first, ir_plus(f, row.to, -1 - s->e->lanes));
  Value keys = keys_from(s, first), falls = ir_any(f, ir_less(f, keys_from(s, ir_plus(f, first, 1)), keys));
  ir_set(f, answer, ir_not(f, falls));
  ir_end_loop_unless(f, falls, ir_index(f, s->e->lanes));
  return ir_get(f, answer);
}

static void store_unmoved(Site *s, void *data) {
  (void)data;
  emit_store(s, only_store(s), s->nest->kind == NEST_SORT ? emit_value(s) : positions_of_lanes(s));
}

static void copy_row(Site *s) {
  Function *f = s->f;
  Span own = task_shares(s->e);
  Value wanted = emit_size(s->e, s->nest->kept),
        size = ir_ceil_div(f, wanted, emit_size(s->e, sort_shares(s->nest)));
  Span results = {ir_mul(f, own.from, size), ir_min(f, ir_mul(f, own.to, size), wanted)};
  emit_unaligned_sweep(s, s->nest->rank, results, store_unmoved, NULL);
}

// A kernel whose result is empty does not run, so at least one element is wanted.
void emit_sort(Site *s) {
  if (s->nest->kept->bounds.high < SHORTEST_CHECKED) {
    sort_row(s);
    return;
  }
  ir_if(s->f, is_in_order(s));
  copy_row(s);
  ir_else(s->f);
  sort_row(s);
  ir_end_if(s->f);
}
