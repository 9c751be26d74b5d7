// Sorts: a team takes a row's keys and positions through a bitonic network. Each merge begins by mirroring
// its second half, so that every exchange puts the smaller first, and a length that is no power of two needs
// no padding. Positions break ties, which makes it stable.
#include "jit/ir/sort_keys.h"
#include "jit/opencl/schedule/emitter.h"

enum { KEYS_OF_MEMBER = 4 };

typedef struct {
  Function *f;
  Team team;
  Value length, keys, positions;
  Type key, position;
} Row;

static void exchange(const Row *r, Value low, Value high) {
  Function *f = r->f;
  Value places[] = {low, high}, keys[2], positions[2];
  for (int i = 0; i < 2; i++) {
    keys[i] = array_read(f, r->key, r->keys, places[i]);
    positions[i] = array_read(f, r->position, r->positions, places[i]);
  }
  Value tied = ir_equal(f, keys[1], keys[0]), by_position = ir_less(f, positions[1], positions[0]);
  ir_if(f, ir_select(f, tied, by_position, ir_less(f, keys[1], keys[0])));
  for (int i = 0; i < 2; i++) {
    array_write(f, r->keys, places[i], keys[1 - i]);
    array_write(f, r->positions, places[i], positions[1 - i]);
  }
  ir_end_if(f);
}

// Pairs are `distance` apart, or mirrored if that is half of what is being merged.
static void exchange_pairs(const Row *r, Value half, Value distance) {
  Function *f = r->f;
  Value within = ir_plus(f, distance, -1);
  Value pair =
      team_loop(f, &r->team, ir_mul(f, ir_ceil_div(f, r->length, ir_times(f, distance, 2)), distance));
  Value low = ir_sub(f, ir_times(f, pair, 2), ir_and(f, pair, within));
  Value high = ir_binary(f, IR_XOR, low,
                         ir_select(f, ir_equal(f, distance, half), ir_add(f, distance, within), distance));
  ir_if(f, ir_less(f, high, r->length));
  exchange(r, low, high);
  ir_end_if(f);
  team_next(f, &r->team);
  team_barrier(f, &r->team);
}

static void sort_row(const Row *r) {
  Function *f = r->f;
  Value one = ir_index(f, 1), half = ir_loop(f, one, r->length);
  Value shrunk = ir_loop(f, one, ir_plus(f, half, 1));
  exchange_pairs(r, half, ir_quotient(f, half, shrunk));
  ir_end_loop(f, shrunk);
  ir_end_loop(f, half);
}

void schedule_sort(Emitter *e) {
  Function *f = e->f;
  const Nest *nest = e->group->nests.items[0];
  const Store *store = &nest->stores.items[0];
  Expr length = nest->extents[nest->rank], rows = nest_count(e->terms->pool, nest, 0, nest->rank);
  Row r = {f, form_teams(e, rows, team_size(e, length, KEYS_OF_MEMBER, f->work_items), false),
           .key = scalar_of(key_dtype(dtype_in_registers(store->value->dtype))),
           .position = scalar_of(TG_I64)};
  r.length = emit_size(e, length);
  r.keys = team_array(e, &r.team, r.key.dtype, length);
  r.positions = team_array(e, &r.team, r.position.dtype, length);
  Site unit = site_of_unit(e, &r.team);

  Value place = team_loop(f, &r.team, r.length);
  Site s = site_with(&unit, nest->rank, place);
  array_write(f, r.keys, place, key_of(f, emit_term(&s, store->value), nest->descending));
  array_write(f, r.positions, place, place);
  team_next(f, &r.team);
  team_barrier(f, &r.team);

  sort_row(&r);

  place = team_loop(f, &r.team, emit_size(e, nest->kept));
  Value position = array_read(f, r.position, r.positions, place);
  Site source = site_with(&unit, nest->rank, position);
  s = site_with(&unit, nest->rank, place);
  store_value(&s, store, nest->kind == NEST_SORT ? emit_term(&source, store->value) : position);
  team_next(f, &r.team);
}
