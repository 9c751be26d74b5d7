// What OpenCL's schedules share while they write one kernel.
#pragma once

#include "jit/emit/site.h"
#include "jit/ir/elementwise.h"
#include "jit/opencl/schedule/schedule.h"

// OpenCL's part of an Emitter.
typedef struct {
  const Tuning *tuning;
  Value group, item;  // this work-group's number, and the work-item's in it
  Expr groups;
  Map variables;  // from a variable's node to the one Buffer that stands for its old value and its next
  Map forwarded;  // from a Buffer to the Value of the element at hand, and from a reduction to its result
  Map held;       // from a Buffer to its HeldRow
  bool only_computes;  // with what it loads, so a NaN need not keep its bits
  // Where rows are held: in `rows`, which is local memory, unless there is a condition for them to spill.
  Value rows;
  Expr row_bytes, spills;
  Value pool;  // local memory that steps take turns in
} GroupKernel;

static inline GroupKernel *gpu_of(const Emitter *e) { return e->own; }
static inline const Tuning *tuning_of(const Emitter *e) { return gpu_of(e)->tuning; }
static inline Expr number_in(const Emitter *e, int64_t value) { return expr_constant(e->terms->pool, value); }
static inline Value emit_extent(const Site *s, int axis) { return emit_size(s->e, s->nest->extents[axis]); }
static inline bool is_multiple(Expr size, int64_t factor) {
  return expr_is(expr_mod(size, expr_constant(size->pool, factor)), 0);
}
// What long sums of a dtype are kept in.
static inline tg_dtype wide_dtype(const Function *f, tg_dtype dtype) {
  return dtype_is_float(dtype) && f->extensions & EXTENSION_DOUBLES ? TG_F64 : dtype;
}

// ---- Kernels (kernel.c) ----

Emitter *begin_kernel(const Request *request, int items);
// It runs where `applies` holds, and goes first among `alternatives`, which may be NULL.
Kernel *end_kernel(Emitter *e, Expr applies, const Kernel *alternatives);
// At least this many bytes, whose contents are anybody's after a barrier.
Value local_pool(Emitter *e, int64_t bytes);

// ---- Teams (team.c) ----

// The work-items that share one unit of work, such as a row. Its size is a power of two, which follows from
// the unit's own sizes alone, and so does the order of its sums.
typedef struct {
  Expr size, units;
  Value members, member;
  Value unit, is_active;  // the last work-group may have teams without a unit
  Value in_group;         // among the work-group's teams
  Value first, step;      // member m is work-item first + m * step
} Team;

// The least power of two, up to `most`, that leaves at most `each` of `work` to a member.
Expr team_size(const Emitter *e, Expr work, int64_t each, int most);
// Gives the kernel its work-groups. Interleaved, neighbouring work-items take neighbouring units.
Team form_teams(Emitter *e, Expr units, Expr size, bool is_interleaved);
// Over this member's share of 0..count-1.
Value team_loop(Function *f, const Team *team, Value count);
static inline void team_next(Function *f, const Team *team) { ir_end_loop(f, team->members); }
// Opens a branch for one member.
void if_leader(Function *f, const Team *team);
// Every work-item must reach these three.
void team_barrier(Function *f, const Team *team);
// Of all the members' values.
Value team_combine(Emitter *e, const Team *team, Op combine, Value x);
// Of those of the members before this one.
Value team_prefix(Emitter *e, const Team *team, Op combine, Value x);
// Room for this many elements, which only the team uses, aligned for vectors.
Value team_array(Emitter *e, const Team *team, tg_dtype dtype, Expr count);

// ---- Vectors and memory (access.c) ----

// The team's row of a buffer that only this kernel uses.
typedef struct {
  Value start;
  Expr width;
} HeldRow;

extern const Dialect opencl_dialect;

int lanes_along(const Emitter *e, Expr extent);
// From a multiple of the lanes, masked where the axis may end inside the vector.
Site site_along(const Site *outer, int axis, Value first, int lanes);
// Axes first..end-1 as a count of vectors along the last, and the site of one of those.
Expr vector_count(const Site *s, int first, int end, int lanes);
Site site_of_item(const Site *outer, int first, int end, Value item, int lanes);
void mask_further(Site *s, Value condition);

// Some of those vectors: every `step`th of a span, at most `most` in all.
typedef struct {
  int first_axis, end_axis, lanes;
  Span span;
  Value step;
  int64_t most;
} Items;

// This member's share of the vectors of some axes. `team` may be NULL for them all.
Items items_of_member(const Site *s, const Team *team, int first_axis, int end_axis, int lanes);
// `is_own` is NULL, or a bool that the site's mask includes, for an item that may lie past the span.
typedef void ItemBody(Site *s, Value is_own, void *data);
// Takes a few at once where they are cheap, so that their loads are all under way together.
void for_items(const Site *outer, const Items *items, ItemBody *body, void *data);

void store_value(Site *s, const Store *store, Value value);
// All of a map's.
void store_all(Site *s);
Value buffer_address(Emitter *e, const Buffer *buffer, Value offset);
// An aligned vector or a scalar, `offset` elements into an array that changes. Bools take a byte.
Value array_read(Function *f, Type type, Value array, Value offset);
void array_write(Function *f, Value array, Value offset, Value value);

// ---- Reductions (reduce.c) ----

// In vector code each lane has its own; in scalar code, vectors run along the depth.
Value reduce_alone(Site *s, Term reduction);
// Computes the nest's reductions ahead of its stores. Every work-item must come here.
void reduce_ahead(Site *s, const Team *team);

// ---- Schedules ----

void schedule_lone_map(Emitter *e);
void schedule_rows(Emitter *e);
void schedule_scan(Emitter *e);
void schedule_extreme(Emitter *e);
void schedule_scatter(Emitter *e);
void schedule_suppress(Emitter *e);
void schedule_sort(Emitter *e);
void schedule_fourier(Emitter *e);
Kernel *schedule_products(const Request *request);
Kernel *schedule_attention(const Request *request);

// The first nest of the kernel, at the unit of a team that has one element of its axes.
static inline Site site_of_unit(Emitter *e, const Team *team) {
  Site s = site_of_nest(e, e->group->nests.items[0]);
  return site_at_position(&s, 0, s.nest->rank, team->unit);
}
