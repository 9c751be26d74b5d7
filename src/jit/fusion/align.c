#include "jit/fusion/align.h"

#include "base/integer.h"

typedef struct {
  ExprPool *pool;
  const FusionLimits *limits;
  const NestList *nests;
  GroupKind kind;
  Expr rows, columns;
  int row_ranks[MAX_GROUP_NESTS];
  bool reads_across;  // some way to cut rows failed only at a load
} Attempt;

static int leading_axes_counting(ExprPool *pool, const Nest *nest, Expr rows) {
  Expr count = expr_constant(pool, 1);
  for (int rank = 0; rank <= nest->rank; rank++) {
    if (count == rows) return rank;
    if (rank < nest->rank) count = expr_mul(count, nest->extents[rank]);
  }
  return -1;
}

static bool stays_in_row(const Attempt *attempt, int member, const Buffer *buffer, Expr offset) {
  const Nest *nest = attempt->nests->items[member];
  if (attempt->kind == GROUP_TILES) return offset == nest_position(attempt->pool, nest, 0, nest->rank);
  int row_rank = attempt->row_ranks[member];
  Expr width = expr_exact_quotient(buffer->count, attempt->rows);
  if (!width) return false;
  Expr column = expr_sub(offset, expr_mul(nest_position(attempt->pool, nest, 0, row_rank), width));
  return !(column->indices & slot_range(0, row_rank)) && expr_proves_nonnegative(column) &&
         expr_proves_nonnegative(expr_sub(expr_plus(width, -1), column));
}

// Whether the members that write what `load` reads keep to their rows, as the reader must too.
static bool load_is_aligned(const Attempt *attempt, int reader, Term load) {
  const Nest *nest = attempt->nests->items[reader];
  for (int writer = 0; writer < reader; writer++) {
    FOR_EACH (store, &attempt->nests->items[writer]->stores) {
      if (store->buffer != load->buffer) continue;
      if (nest->kind == NEST_PRODUCT && (load != nest->left || attempt->kind == GROUP_TILES)) return false;
      if (!stays_in_row(attempt, writer, store->buffer, store->offset)) return false;
      if (!stays_in_row(attempt, reader, load->buffer, load->expr)) return false;
    }
  }
  return true;
}

static bool rows_are_worth_keeping(const Attempt *attempt, const Nest *nest, int row_rank) {
  if (nest->in_chain || nest->is_patch ||
      expr_estimate(attempt->rows, 1, NULL) >= attempt->limits->enough_rows)
    return true;
  Expr width = nest_count(attempt->pool, nest, row_rank, nest_axis_count(nest));
  if (expr_is_constant(width) && width->value <= attempt->limits->short_row) return true;
  return !expr_is_constant(attempt->rows) && nest_axis_count(nest) - row_rank <= 1;
}

static bool member_fits(const Attempt *attempt, const Nest *nest, int row_rank) {
  if (nest->kind == NEST_PRODUCT && row_rank != product_row_rank(nest)) return false;
  if (attempt->kind == GROUP_TILES)
    return row_rank < nest->rank && nest_count(attempt->pool, nest, row_rank, nest->rank) == attempt->columns;
  // Without an inner axis a nest is scalar, unless its reduction fills the vectors.
  bool is_first = nest == attempt->nests->items[0];
  if (row_rank == nest->rank && (is_first || nest->depth_rank) && !nest_reduces_along_memory(nest))
    return false;
  return rows_are_worth_keeping(attempt, nest, row_rank);
}

static bool attempt_succeeds(Attempt *attempt) {
  for (int member = 0; member < attempt->nests->count; member++) {
    const Nest *nest = attempt->nests->items[member];
    int row_rank = attempt->row_ranks[member] = leading_axes_counting(attempt->pool, nest, attempt->rows);
    if (row_rank < 0 || !member_fits(attempt, nest, row_rank)) return false;
    FOR_EACH (part, &nest->parts) {
      if ((*part)->kind == TERM_LOAD && !load_is_aligned(attempt, member, *part)) {
        attempt->reads_across = true;
        return false;
      }
    }
  }
  return true;
}

static Expr batch_count(ExprPool *pool, const Nest *product) {
  return nest_count(pool, product, 0, product_batch_rank(product));
}

// The first product, if all of them can share a kernel; `*agree` is false otherwise.
static const Nest *leading_product(ExprPool *pool, const NestList *nests, bool *agree) {
  const Nest *first = NULL;
  FOR_EACH (member, nests) {
    const Nest *nest = *member;
    *agree &= nest->kind == NEST_MAP || nest->kind == NEST_PRODUCT;
    if (nest->kind != NEST_PRODUCT) continue;
    if (!first) first = nest;
    *agree &= nest->in_chain == first->in_chain && batch_count(pool, nest) == batch_count(pool, first);
  }
  return first;
}

static bool align_on_product(Attempt *attempt, const Nest *product) {
  attempt->rows = nest_count(attempt->pool, product, 0, product_row_rank(product));
  if (!product->in_chain) {
    attempt->kind = GROUP_TILES;
    attempt->columns = product->extents[product->rank - 1];
  }
  return attempt_succeeds(attempt);
}

// The shortest rows that work keep the least in scratch.
static bool align_on_rows(Attempt *attempt) {
  const Nest *first = attempt->nests->items[0];
  for (int row_rank = first->rank; row_rank >= 0; row_rank--) {
    attempt->rows = nest_count(attempt->pool, first, 0, row_rank);
    if (attempt_succeeds(attempt)) return true;
  }
  return false;
}

static bool is_too_large(const NestList *nests, const FusionLimits *limits) {
  if (nests->count > MAX_GROUP_NESTS) return true;
  const Buffer *buffers[MAX_GROUP_BUFFERS];
  int count = 0;
  FOR_EACH (nest, nests) {
    FOR_EACH (part, &(*nest)->parts) {
      int known = 0;
      if (!(*part)->buffer) continue;
      while (known < count && buffers[known] != (*part)->buffer) known++;
      if (known == min_i64(limits->most_buffers, MAX_GROUP_BUFFERS)) return true;
      if (known == count) buffers[count++] = (*part)->buffer;
    }
  }
  return false;
}

bool align_nests(Terms *terms, const FusionLimits *limits, const NestList *nests, Group *group) {
  Attempt attempt = {terms->pool, limits, .nests = nests, .kind = GROUP_ROWS,
                     .columns = expr_constant(terms->pool, 1)};
  Nest *last = nests->items[nests->count - 1];
  if (is_too_large(nests, limits)) return nest_stays_apart(last, "the kernel before it is full");
  bool agree = true;
  const Nest *product = leading_product(terms->pool, nests, &agree);
  if (!agree) return nest_stays_apart(last, "their kinds of loop cannot share a kernel");
  if (!(product ? align_on_product(&attempt, product) : align_on_rows(&attempt)))
    return nest_stays_apart(last, attempt.reads_across
                                      ? "it reads elements that other threads compute"
                                      : "its loops do not divide among threads like those before it");
  group->kind = attempt.kind;
  group->rows = attempt.rows;
  group->columns = attempt.columns;
  for (int member = 0; member < nests->count; member++)
    nests->items[member]->row_rank = attempt.row_ranks[member];
  return true;
}
