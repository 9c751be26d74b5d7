// What the schedules share while they write one kernel.
#pragma once

#include "jit/cpu/target.h"
#include "jit/emit/site.h"

enum { UNCUT_VECTORS = 2 };  // columns are only ever cut at multiples of this many

// A buffer, or the rows of it that a thread is at, in the thread's scratch.
typedef struct {
  Value start;
  Value origin;  // where element 0 of the whole buffer would lie
  Expr width;    // of a row of the buffer; NULL when offsets already describe the scratch
  Expr pitch;    // of a row in scratch: whole vectors, unless the width is 1
  bool spans_block;
} Local;

// The CPU's part of an Emitter.
typedef struct {
  const Target *target;
  Expr threads;
  Value values, slots, task;  // the parameters
  Map locals;                 // from a Buffer to its Local
  const Map *narrowed;        // NULL, or the nests whose last axis, inner or of the depth, runs only over:
  Span narrow;
} CpuKernel;

static inline CpuKernel *cpu_of(const Emitter *e) { return e->own; }
static inline const Target *target_of(const Emitter *e) { return cpu_of(e)->target; }

// ---- What a kernel is given (task.c) ----

extern const Dialect cpu_dialect;
Value emit_task_field(Emitter *e, size_t offset, Type type);

// ---- Memory (access.c) ----

Value reserve_scratch(Emitter *e, Expr count, int element_bytes);
// A vector of them where the lanes differ.
Value emit_address(Site *s, const Buffer *buffer, Expr offset);
Value emit_load(Site *s, const Buffer *buffer, Expr offset);
void emit_store(Site *s, const Store *store, Value value);

// ---- Reductions (reduce.c) ----

Value emit_reduction(Site *s, Term reduction);

// ---- Loops (sweep.c) ----

typedef void Body(Site *s, void *data);

// Runs `body` on vectors along an axis, from a multiple of the plain vector's lanes. Where it can, it takes
// `registers` vectors at once.
void emit_sweep(const Site *outer, int axis, Span span, int registers, Body *body, void *data);
// The same for plain vectors, from any index.
void emit_unaligned_sweep(const Site *outer, int axis, Span span, Body *body, void *data);
// Runs `body` for each index along an axis, without a loop if `unrolled` and the span is constant.
void emit_steps(const Site *outer, int axis, Span span, bool unrolled, Body *body, void *data);
// Runs `body` for each stretch of rows in which only the last row axis changes; `stretch` receives its span.
void emit_stretches(const Site *outer, Span rows, Span *stretch, Body *body, void *data);
Span whole_axis(Site *s, int axis);

// ---- Nests (map.c, transpose.c, serial.c) ----

// Any nest but a product. `columns` may be NULL for whole rows.
void emit_nest(Emitter *e, const Nest *nest, Span rows, const Span *columns, bool prefetches);
// The last two axes of a map, whose loads run along `read_axis` and whose store along the other.
void emit_transposed(Site *s, int read_axis, const Span *spans, bool prefetches);
// The depth axes of a nest that is neither a map nor a product.
void emit_serial(Site *s);
// Its last axis, with the depth axes.
void emit_serial_axis(Site *s, Span span);
// In fourier.c. Its tables serve all the batches.
void emit_fourier(Site *s, Span batches);

// Of what the widest load will read, `distance` further along an axis.
void prefetch_along(Site *s, int axis, int distance);

// ---- Costs (cost.c) ----

// Per element, in operations on single lanes.
enum { FETCH_COST = 6, SOFTMAX_COST = 40 };

// Of that many rows of one batch.
Expr product_cost(const Emitter *e, const Nest *nest, Expr rows);
// The work of a kernel that is one such nest, whose value costs `each`.
void estimate_serial(const Emitter *e, const Nest *nest, int64_t each);
void estimate_fourier(const Emitter *e, const Nest *nest);
// Fills in what the runtime needs to share the kernel among threads.
void estimate_work(const Emitter *e);
