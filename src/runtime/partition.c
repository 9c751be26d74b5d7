#include "runtime/partition.h"

#include "base/integer.h"

// What sharing costs, for waiting and for moving data between caches: at all, and per further thread.
enum { SHARING_CYCLES = 1500, THREAD_CYCLES = 150 };
enum { MOST_PIECES = 5, SMALLEST_PIECE_CYCLES = 10000, WORK_PER_OVERHEAD = 14 };
// Pieces are no narrower than the widest tile of a product.
enum { PIECE_COLUMN_GRAINS = 4 };

// Where a part begins, in grains spread as evenly as they go.
static int64_t cut(int64_t size, int grain, int parts, int part) {
  int64_t grains = ceil_div(size, grain);
  return min_i64(size, (grains / parts * part + ceil_div(grains % parts * part, parts)) * grain);
}

static double cycles_of(const Grid *grid, int row_parts, int column_parts) {
  int64_t rows = cut(grid->rows, grid->row_grain, row_parts, 1);
  double columns = (double)cut(grid->columns, grid->column_grain, column_parts, 1);
  double batches = (double)ceil_div(rows, max_i64(grid->batch_rows, 1));
  double own =
      (double)rows * (columns * grid->element_cost + grid->row_cost) + batches * columns * grid->column_cost;
  int parts = row_parts * column_parts;
  return parts == 1 ? own : own + SHARING_CYCLES + (double)THREAD_CYCLES * parts;
}

// Each further piece fetches one operand again.
static void choose_pieces(const Grid *grid, Partition *partition) {
  int64_t rows = cut(grid->rows, grid->row_grain, partition->row_parts, 1);
  int64_t columns = cut(grid->columns, grid->column_grain, partition->column_parts, 1);
  double across_rows = (double)columns * grid->column_cost, across_columns = (double)rows * grid->row_cost;
  int64_t row_grains = rows / grid->row_grain,
          column_grains = columns / grid->column_grain / PIECE_COLUMN_GRAINS;
  partition->pieces_cut_rows = column_grains < 2 || (across_rows < across_columns && row_grains >= 4);
  double overhead = partition->pieces_cut_rows ? across_rows : across_columns;
  int64_t grains = partition->pieces_cut_rows ? row_grains : column_grains;
  while (partition->pieces < MOST_PIECES && grains >> partition->pieces &&
         partition->cycles > (double)(SMALLEST_PIECE_CYCLES << partition->pieces) &&
         partition->cycles > WORK_PER_OVERHEAD * overhead * partition->pieces)
    partition->pieces++;
}

Partition partition_grid(const Grid *grid, int threads) {
  if (grid->rows <= 0 || grid->columns <= 0) return (Partition){0};
  Partition best = {1, 1, 1, .cycles = cycles_of(grid, 1, 1)};
  if (best.cycles < 2 * SHARING_CYCLES) return best;
  int64_t most_rows = min_i64(threads, ceil_div(grid->rows, grid->row_grain));
  int64_t most_columns = ceil_div(grid->columns, grid->column_grain);
  for (int row_parts = (int)most_rows; row_parts > 0; row_parts--) {
    for (int parts = (int)min_i64(threads / row_parts, most_columns); parts > 0; parts = parts * 3 / 4) {
      double cycles = cycles_of(grid, row_parts, parts);
      if (cycles < best.cycles) best = (Partition){row_parts, parts, 1, .cycles = cycles};
    }
  }
  if (partition_count(best) > 1) choose_pieces(grid, &best);
  return best;
}

void partition_part(const Grid *grid, Partition partition, int part, Task *task) {
  int row_part = part / partition.column_parts, column_part = part % partition.column_parts;
  task->row_begin = cut(grid->rows, grid->row_grain, partition.row_parts, row_part);
  task->row_end = cut(grid->rows, grid->row_grain, partition.row_parts, row_part + 1);
  task->column_begin = cut(grid->columns, grid->column_grain, partition.column_parts, column_part);
  task->column_end = cut(grid->columns, grid->column_grain, partition.column_parts, column_part + 1);
}

static int64_t piece_start(int64_t begin, int64_t end, int grain, int piece) {
  int64_t grains = ceil_div(end - begin, grain);
  return min_i64(begin + (grains - (grains >> piece)) * grain, end);
}

bool partition_piece(const Grid *grid, Partition partition, int piece, Task *task) {
  int64_t *begin = partition.pieces_cut_rows ? &task->row_begin : &task->column_begin;
  int64_t *end = partition.pieces_cut_rows ? &task->row_end : &task->column_end;
  int grain = partition.pieces_cut_rows ? grid->row_grain : grid->column_grain * PIECE_COLUMN_GRAINS;
  int64_t from = piece_start(*begin, *end, grain, piece);
  if (piece + 1 < partition.pieces) *end = piece_start(*begin, *end, grain, piece + 1);
  *begin = from;
  return *begin < *end;
}
