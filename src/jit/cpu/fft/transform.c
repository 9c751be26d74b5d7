// Brings every transform to a complex, forward one of a size that has only small factors:
// - an inverse transform is a forward one between two conjugations;
// - a real signal of even length is a complex one of half as many points, whose spectrum is then untangled;
// - any other number of points becomes Bluestein's convolution, which is two transforms of such a size.
#include "jit/cpu/fft/transform.h"

#include "jit/cpu/fft/batch.h"

// With more points, a batch of signals no longer stays near the first-level cache.
enum { MOST_SHORT_POINTS = 512 };

typedef struct {
  Function *f;
  const FftJob *job;
  Workspace *w;
  Value is_halved, points, convolves;
  Batch batch;
  Pair chirp, filter;
  Pair line, half_roots;  // for a halved signal: as it is given, and the roots of its whole length
} Fft;

// ---- Sizes ----

Expr fft_batch_rows(FourierKind kind, Expr length, int lanes) {
  ExprPool *pool = length->pool;
  Expr one = expr_constant(pool, 1), two = expr_constant(pool, 2),
       most = expr_constant(pool, MOST_SHORT_POINTS);
  if (fourier_is_real(kind)) most = expr_mul(most, expr_sub(two, expr_mod(length, two)));
  return expr_select(expr_less_equal(length, most), expr_constant(pool, lanes), one);
}

// The sides of a matrix are within a factor of 7 of each other, and sqrt(7 * size) <= size / 1024 + 1792.
Expr fft_memory(Expr length, int lanes) {
  enum { LONG_ARRAYS = 8, LINES = 6, VECTORS_BY_SIDE = 20, TABLES = 12 };
  Expr size = expr_plus(expr_ceil_div(expr_times(length, 5), 2), 8);
  Expr side = expr_plus(expr_min(size, expr_plus(expr_ceil_div(size, 1024), 1792)), MOST_PASSES);
  return expr_add(expr_add(expr_times(size, LONG_ARRAYS), expr_times(length, LINES)),
                  expr_times(side, VECTORS_BY_SIDE * lanes + TABLES));
}

static bool is_known_to_suit(Value points) {
  int64_t rest = points->op == IR_CONSTANT ? points->immediate.i : 0;
  for (int factor = 2; rest && factor <= LARGEST_PRIME; factor++)
    while (rest % factor == 0) rest /= factor;
  return rest == 1;
}

// The points themselves, or the least of 5, 6, 7 and 8 times a power of two that holds their convolution.
static Value choose_size(Function *f, Value points) {
  if (is_known_to_suit(points)) return points;
  Value one = ir_index(f, 1), last = ir_variable_from(f, one), unit = ir_variable_from(f, one);
  Value done = ir_loop(f, one, points), radix = next_radix(f, ir_quotient(f, points, done));
  ir_set(f, last, radix);
  ir_end_loop(f, ir_mul(f, done, ir_plus(f, radix, -1)));
  Value least = ir_plus(f, ir_times(f, points, 2), -1);
  Value too_small = ir_loop(f, one, ir_ceil_div(f, least, ir_index(f, 8)));
  ir_set(f, unit, ir_times(f, too_small, 2));
  ir_end_loop(f, too_small);
  Value padded = ir_mul(f, ir_ceil_div(f, least, ir_get(f, unit)), ir_get(f, unit));
  return ir_select(f, ir_at_most(f, ir_get(f, last), ir_index(f, LARGEST_RADIX)), points, padded);
}

static Value zeros(const Fft *fft) { return ir_constant(fft->f, fft->w->vector, (Scalar){0}); }

static void clear_from(const Fft *fft, Pair arrays, Value first) {
  store_pairs(fft->w, arrays, ir_loop(fft->f, first, fft->batch.size), (Pair){zeros(fft), zeros(fft)});
  end_vectors(fft->w);
}

// ---- Bluestein's convolution: spectrum = chirp * ((chirp * signal) convolved with conj(chirp)) ----

// exp(-pi i k^2 / points). The squares are kept within a period as they grow, so that they stay exact.
static void make_chirp(const Fft *fft) {
  Function *f = fft->f;
  const Workspace *w = fft->w;
  Value period = ir_convert(f, ir_times(f, fft->points, 2), TG_F64), first = wide_indices(w, ir_index(f, 0));
  Value squares = ir_variable_from(f, ir_mul(f, first, first)), k = begin_vectors(w, fft->points);
  Value square = ir_get(f, squares);
  square = ir_sub(f, square, ir_mul(f, ir_unary(f, IR_FLOOR, ir_binary(f, IR_DIV, square, period)), period));
  store_pairs(w, fft->chirp, k, root_of_unity(f, square, period, w->vector.dtype));
  Value growth =
      ir_fma(f, wide_indices(w, k), ir_like(f, first, 2 * w->lanes), ir_like(f, first, w->lanes * w->lanes));
  ir_set(f, squares, ir_add(f, square, growth));
  end_vectors(w);
}

// The chirp's conjugate, on both sides of element 0.
static void write_filter(const Fft *fft, Pair signal) {
  Function *f = fft->f;
  const Workspace *w = fft->w;
  make_chirp(fft);
  Value k = begin_vectors(w, fft->points);
  store_pairs(w, signal, k, pair_conjugate(f, load_pairs(w, fft->chirp, k)));
  end_vectors(w);
  clear_from(fft, signal, fft->points);
  Value j = ir_loop(f, ir_index(f, 1), fft->points);
  store_pairs(w, signal, ir_sub(f, fft->batch.size, j), load_one_pair(w, signal, j));
  ir_next(f);
}

// With the factor of the inverse transform.
static void keep_filter(const Fft *fft, Pair signal) {
  Function *f = fft->f;
  const Workspace *w = fft->w;
  Value size = ir_convert(f, fft->batch.size, TG_F64), k = begin_vectors(w, fft->batch.size);
  Value factor = ir_convert(f, ir_binary(f, IR_DIV, ir_like(f, size, 1), size), w->vector.dtype);
  store_pairs(w, fft->filter, k, pair_scaled(f, load_pairs(w, signal, k), factor));
  end_vectors(w);
}

typedef enum { CONJUGATE_NOTHING, CONJUGATE_PRODUCT, CONJUGATE_SIGNAL } Conjugation;

static void multiply_signal(const Fft *fft, Pair signal, Pair by, Value count, Conjugation conjugation) {
  Function *f = fft->f;
  Value k = begin_vectors(fft->w, count);
  Pair x = load_pairs(fft->w, signal, k);
  x = pair_mul(f, conjugation == CONJUGATE_SIGNAL ? pair_conjugate(f, x) : x, load_pairs(fft->w, by, k));
  store_pairs(fft->w, signal, k, conjugation == CONJUGATE_PRODUCT ? pair_conjugate(f, x) : x);
  end_vectors(fft->w);
}

// ---- Real signals ----

// Lane i is lane first + i * step of `a` followed by `b`.
static Value every(const Fft *fft, Value a, Value b, int first, int step) {
  int *lanes = NEW_ARRAY(fft->f->arena, int, fft->w->lanes);
  for (int i = 0; i < fft->w->lanes; i++) lanes[i] = first + i * step;
  return ir_shuffle(fft->f, a, b, lanes, fft->w->lanes);
}

// From the spectrum of the halved signal to that of the whole, for frequencies other than 0; and for
// conjugates, back. Each frequency and its mirror image give those of the even and of the odd elements.
static Pair untangled(const Fft *fft, Pair spectrum, Value k) {
  Function *f = fft->f;
  const Workspace *w = fft->w;
  int last = w->lanes - 1;
  Pair own = load_pairs(w, spectrum, k),
       far = load_pairs(w, spectrum, ir_sub(f, ir_plus(f, fft->points, -last), k));
  Pair mirror = pair_conjugate(f, (Pair){every(fft, far.real, far.real, last, -1),
                                         every(fft, far.imaginary, far.imaginary, last, -1)});
  Pair odd = pair_mul(f, pair_over_i(f, pair_sub(f, own, mirror)), load_pairs(w, fft->half_roots, k));
  return pair_scaled(f, pair_add(f, pair_add(f, own, mirror), odd), ir_like(f, own.real, 0.5));
}

static void halve_signal(const Fft *fft, Pair signal) {
  Function *f = fft->f;
  const Workspace *w = fft->w;
  Value k = begin_vectors(w, fft->points), low = load_vector(w, fft->line.real, ir_times(f, k, 2));
  Value high = load_vector(w, fft->line.real, ir_plus(f, ir_times(f, k, 2), w->lanes));
  store_pairs(w, signal, k, (Pair){every(fft, low, high, 0, 2), every(fft, low, high, 1, 2)});
  end_vectors(w);
}

static void halve_spectrum(const Fft *fft, Pair signal) {
  Function *f = fft->f;
  const Workspace *w = fft->w;
  Value k = begin_vectors(w, fft->points), zero = ir_index(f, 0);
  store_pairs(w, signal, k, untangled(fft, fft->line, k));
  end_vectors(w);
  Value first = load_one_pair(w, fft->line, zero).real, last = load_one_pair(w, fft->line, fft->points).real;
  store_pairs(w, signal, zero, (Pair){ir_add(f, last, first), ir_sub(f, last, first)});
}

static Value frequencies(const Fft *fft) {
  return ir_plus(fft->f, ir_quotient(fft->f, fft->job->length, ir_index(fft->f, 2)), 1);
}

// What has been given becomes a complex signal of all the points.
static void complete_signal(const Fft *fft, Pair signal) {
  Function *f = fft->f;
  bool is_spectrum = fft->job->kind == FOURIER_TO_REAL;
  ir_if(f, fft->is_halved);
  (is_spectrum ? halve_spectrum : halve_signal)(fft, signal);
  ir_else(f);
  if (is_spectrum) clear_from(fft, signal, frequencies(fft));
  if (!is_spectrum) clear_from(fft, (Pair){signal.imaginary, signal.imaginary}, ir_index(f, 0));
  ir_end_if(f);
}

// ---- Results ----

// As much of the vector as lies before `end`.
static void store_before(const Fft *fft, Value array, Value first, Value end, Value vector) {
  Function *f = fft->f;
  Value address = element_at(fft->w, array, first), left = ir_sub(f, end, first);
  ir_if(f, ir_at_most(f, ir_index(f, vector->type.lanes), left));
  ir_store(f, address, vector, NULL);
  ir_else(f);
  Value lanes = ir_lane_numbers(f, vector_of(TG_I32, vector->type.lanes));
  ir_store(f, address, vector, ir_less(f, lanes, ir_convert(f, left, TG_I32)));
  ir_end_if(f);
}

static void store_elements(const Fft *fft, Value result, Value count, Pair spectrum, bool untangles) {
  Function *f = fft->f;
  int lanes = fft->w->lanes, *zipped = NEW_ARRAY(f->arena, int, 2 * lanes);
  for (int i = 0; i < 2 * lanes; i++) zipped[i] = i / 2 + i % 2 * lanes;
  Value k = begin_vectors(fft->w, count);
  Pair x = untangles ? untangled(fft, spectrum, k) : load_pairs(fft->w, spectrum, k);
  if (fourier_is_inverse(fft->job->kind)) x.imaginary = ir_sub(f, zeros(fft), x.imaginary);  // never -0.0
  store_before(fft, result, ir_times(f, k, 2), ir_times(f, count, 2),
               ir_shuffle(f, x.real, x.imaginary, zipped, 2 * lanes));
  end_vectors(fft->w);
}

// The first frequency is real, and so is the last of an even length.
static void store_frequencies(const Fft *fft, Value result, Pair spectrum) {
  Function *f = fft->f;
  Pair first = load_one_pair(fft->w, spectrum, ir_index(f, 0));
  Value zero = ir_like(f, first.real, 0);
  ir_if(f, fft->is_halved);
  store_elements(fft, result, fft->points, spectrum, true);
  ir_write(f, result, ir_index(f, 0), ir_add(f, first.real, first.imaginary));
  ir_write(f, result, fft->job->length, ir_sub(f, first.real, first.imaginary));
  ir_write(f, result, ir_plus(f, fft->job->length, 1), zero);
  ir_else(f);
  store_elements(fft, result, frequencies(fft), spectrum, false);
  ir_end_if(f);
  ir_write(f, result, ir_index(f, 1), zero);
}

static void store_real_signal(const Fft *fft, Value result, Pair spectrum) {
  ir_if(fft->f, fft->is_halved);
  store_elements(fft, result, fft->points, spectrum, false);
  ir_else(fft->f);
  Value k = begin_vectors(fft->w, fft->points);
  store_before(fft, result, k, fft->points, load_vector(fft->w, spectrum.real, k));
  end_vectors(fft->w);
  ir_end_if(fft->f);
}

// ---- Batches ----

static void begin_signal(const Fft *fft, Pair signal, Value row) {
  Function *f = fft->f;
  fft->job->write_signal(pair_select(f, fft->is_halved, fft->line, signal), row, fft->job->data);
  if (fourier_is_real(fft->job->kind)) complete_signal(fft, signal);
  ir_if(f, fft->convolves);
  multiply_signal(fft, signal, fft->chirp, fft->points, CONJUGATE_NOTHING);
  clear_from(fft, signal, fft->points);
  ir_end_if(f);
}

static void end_signal(const Fft *fft, Pair signal, Value row) {
  ir_if(fft->f, fft->convolves);
  multiply_signal(fft, signal, fft->chirp, fft->points, CONJUGATE_SIGNAL);
  ir_end_if(fft->f);
  Value result = fft->job->result_address(row, fft->job->data);
  switch (fft->job->kind) {
    case FOURIER_FORWARD:
    case FOURIER_INVERSE: store_elements(fft, result, fft->points, signal, false); break;
    case FOURIER_OF_REAL: store_frequencies(fft, result, signal); break;
    case FOURIER_TO_REAL: store_real_signal(fft, result, signal); break;
  }
}

static void visit_signals(const Fft *fft, Value first, Value count, void (*visit)(const Fft *, Pair, Value)) {
  Value row = ir_loop(fft->f, ir_index(fft->f, 0), count);
  visit(fft, batch_signal(&fft->batch, row), ir_add(fft->f, first, row));
  ir_next(fft->f);
}

static void apply_filter(const Fft *fft, Pair signal, Value row) {
  (void)row;
  multiply_signal(fft, signal, fft->filter, fft->batch.size, CONJUGATE_PRODUCT);
}

static void prepare(Fft *fft) {
  Function *f = fft->f;
  Workspace *w = fft->w;
  Value length = fft->job->length, zero = ir_index(f, 0), one = ir_index(f, 1);
  Value is_even = ir_equal(f, ir_and(f, length, one), zero);
  fft->is_halved = fourier_is_real(fft->job->kind) ? is_even : ir_less(f, zero, zero);
  fft->points = ir_select(f, fft->is_halved, ir_quotient(f, length, ir_index(f, 2)), length);
  Value size = choose_size(f, fft->points);
  fft->convolves = ir_less(f, fft->points, size);
  fft->batch = batch_prepare(w, size, ir_equal(f, fft->job->batch_rows, one));
  fft->line = take_arrays(w, ir_select(f, fft->is_halved, ir_plus(f, length, w->lanes), zero));
  Value root_count = ir_select(f, fft->is_halved, fft->points, zero);
  fft->half_roots = take_arrays(w, root_count);
  fft->chirp = take_arrays(w, fft->points);
  fft->filter = take_arrays(w, size);
  if (fourier_is_real(fft->job->kind)) fill_roots(w, fft->half_roots, root_count, one, length);
}

// The filter goes first as if it were a batch, and a convolution goes round twice, so that there is only one
// copy of the passes.
void emit_ffts(Function *f, const FftJob *job, Value from, Value to) {
  Workspace w = {f, job->vector, job->vector.lanes, dtype_bytes(job->vector.dtype), job->memory};
  Fft fft = {f, job, .w = &w};
  prepare(&fft);
  Value zero = ir_index(f, 0), one = ir_index(f, 1);
  Value first = ir_loop(f, ir_sub(f, from, ir_select(f, fft.convolves, job->batch_rows, zero)), to);
  Value is_filter = ir_and(f, fft.convolves, ir_less(f, first, from));
  Value count = ir_select(f, is_filter, zero, ir_min(f, job->batch_rows, ir_sub(f, to, first)));
  // What lanes without a signal hold could be subnormal, and slow.
  clear_from(&fft, batch_signal(&fft.batch, ir_loop(f, count, job->batch_rows)), zero);
  ir_next(f);
  visit_signals(&fft, first, count, begin_signal);
  ir_if(f, is_filter);
  write_filter(&fft, fft.batch.signals);
  ir_end_if(f);

  Value goes_twice = ir_and(f, fft.convolves, ir_not(f, is_filter));
  Value round = ir_loop(f, zero, ir_plus(f, ir_convert(f, goes_twice, TG_I64), 1));
  ir_if(f, ir_and(f, fft.convolves, ir_equal(f, round, one)));
  visit_signals(&fft, first, count, apply_filter);
  ir_end_if(f);
  batch_transform(&fft.batch);
  ir_next(f);

  visit_signals(&fft, first, count, end_signal);
  ir_if(f, is_filter);
  keep_filter(&fft, fft.batch.signals);
  ir_end_if(f);
  ir_end_loop(f, job->batch_rows);
}
