// Writes the terms and indices of nests as loop IR, for any device. A back end's schedules make the loops,
// and say through a Dialect how its kernels reach the world outside.
#pragma once

#include "jit/backend.h"

typedef struct Dialect Dialect;

typedef struct {
  Value from, to;
} Span;

// One kernel, while it is written.
typedef struct {
  const Dialect *dialect;
  void *own;     // the back end's part
  Arena *arena;  // the function's
  Module *module;
  Terms *terms;
  const Group *group;
  Function *f;
  Kernel *kernel;
  int lanes;      // of a plain vector
  Map arguments;  // from a subject to its Value
  Map anchors;    // from a Buffer to the Expr that its offsets count from
} Emitter;

// Where the code stands inside a nest.
typedef struct {
  Emitter *e;
  Function *f;
  const Nest *nest;
  Value indices[INDEX_SLOTS];  // along the vector axis, that of the first lane
  int vector_axis, lanes;      // -1 and 1 in scalar code
  bool is_aligned;             // the first lane's index is a multiple of `lanes`
  uint64_t varying;            // the slots whose index differs from lane to lane
  Value mask;                  // the lanes that count; NULL for all
  bool mask_may_be_empty;
  const Map *assumed;  // conditions known to hold
  Map memo;
} Site;

struct Dialect {
  Value (*next_argument)(Emitter *e, Type type);
  // Of the counted loop at this depth around the kernel.
  Value (*counter)(Emitter *e, int depth);
  Value (*load)(Site *s, const Buffer *buffer, Expr offset);
  Value (*reduce)(Site *s, Term reduction);
  // Takes the fields of a Fault.
  void (*report)(Emitter *e, Value site, Value index, Value size);
};

// ---- Arguments and indices (indices.c) ----

Value emit_argument(Emitter *e, ArgumentKind kind, const void *subject);
// An expression without indices.
Value emit_size(Emitter *e, Expr size);
// The address at which the kernel first meets a buffer, which is an argument, and from which `*offset` then
// counts. So the same work on another slice of it, or another part of a concatenation, is the same code.
Value emit_anchor(Emitter *e, const Buffer *buffer, Expr *offset);

static inline const Store *only_store(const Site *s) { return &s->nest->stores.items[0]; }
Site site_of_nest(Emitter *e, const Nest *nest);
Site site_with(const Site *outer, int slot, Value index);
// Vector code for `count` elements from `first` along an axis; a NULL count fills all the lanes.
Site site_of_vector(const Site *outer, int axis, Value first, int lanes, Value count);
// Binds axes first..end-1 from their row-major position.
Site site_at_position(const Site *outer, int first, int end, Value position);

// An i64, and a bool. They are scalars when all lanes agree.
Value emit_index(Site *s, Expr index);
Value emit_condition(Site *s, Expr condition);
// Writes an index as first + lane * stride; false when it does not have that form. Both are scalars.
bool emit_progression(Site *s, Expr index, Value *first, Value *stride);

// ---- Terms (terms.c) ----

Value emit_term(Site *s, Term term);
// total + the body of a reduction, or whatever else it combines by.
Value emit_accumulation(Site *s, Term reduction, Value total);
// Combines the halves of a vector until it has this many lanes.
Value fold_to(Function *f, Op combine, Value x, int lanes);
