// A random chain of symbolic views against the same steps on a real array.
#include "shape/shapes.h"

#ifndef ROUNDS
#define ROUNDS 1500
#endif

enum { SYMBOLS = 3, LARGEST_RANK = 5, MOST_ELEMENTS = 600, PADDING = -1 };

// Each element holds its position in the first array.
typedef struct {
  int rank, sizes[LARGEST_RANK + 1], count;
  int *elements;
} Array;

static Expr symbols[SYMBOLS];
static int64_t values[SYMBOLS];

TestSuite(chains, .fini = tear_down);

static int value_at(Expr e, const int64_t *indices) {
  return (int)expr_evaluate(e, &(Bindings){symbols, values, SYMBOLS, indices});
}

static int value_of(Expr e) { return value_at(e, NULL); }

static Expr random_size(int least) {
  if (random_between(0, 1)) return number(random_between(least, 4));
  return expr_plus(symbols[random_between(0, SYMBOLS - 1)], least);
}

static Array new_array(const Shape *sizes) {
  Array array = {.rank = sizes->rank, .count = 1};
  for (int axis = 0; axis < sizes->rank; axis++)
    array.count *= array.sizes[axis] = value_of(sizes->sizes[axis]);
  array.elements = NEW_ARRAY(&arena, int, array.count);
  return array;
}

static void coordinates(const Array *array, int position, int64_t *at) {
  for (int axis = array->rank - 1; axis >= 0; axis--) {
    at[axis] = position % array->sizes[axis];
    position /= array->sizes[axis];
  }
}

typedef enum { PERMUTE, RESHAPE, EXPAND, SLICE, PAD, WINDOW } Kind;

// Along `axis`, an element comes from offset + index * step, plus last index * dilation in a window.
typedef struct {
  Kind kind;
  View view;
  int axis, other_axis, offset, step, dilation;
} Move;

static int moved_element(const Move *move, const Array *from, const Array *to, int position) {
  if (move->kind == RESHAPE) return from->elements[position];
  int64_t at[LARGEST_RANK + 1] = {0}, source = 0;
  coordinates(to, position, at);
  int64_t index = at[move->axis];
  if (move->kind == PERMUTE) {
    at[move->axis] = at[move->other_axis];
    at[move->other_axis] = index;
  } else {
    at[move->axis] = move->offset + index * move->step + at[to->rank - 1] * move->dilation;
  }
  for (int axis = 0; axis < from->rank; axis++) {
    if (at[axis] < 0 || at[axis] >= from->sizes[axis]) return move->kind == PAD ? PADDING : INT32_MIN;
    source = source * from->sizes[axis] + at[axis];
  }
  return from->elements[source];
}

// The same sizes in another order, some merged, and one split by a number that divides it.
static Shape regrouped(const Shape *source) {
  Shape result = {.pool = pool};
  int first = random_between(0, 1) ? 0 : random_between(0, source->rank - 1);
  for (int k = 0; k < source->rank; k++) {
    Expr size = source->sizes[(first + k) % source->rank];
    if (k && random_between(0, 1)) size = expr_mul(size, result.sizes[--result.rank]);
    shape_append(&result, size);
  }
  Expr factor = random_size(1), *last = &result.sizes[result.rank - 1];
  if (result.rank < LARGEST_RANK && value_of(*last) % value_of(factor) == 0) {
    *last = expr_div(*last, factor);
    shape_append(&result, factor);
  }
  return result;
}

static bool plan_reindexing(Move *move, const Shape *source) {
  Shape target = move->kind == RESHAPE ? regrouped(source) : *source;
  int order[] = {0, 1, 2, 3, 4};
  order[move->axis] = move->other_axis;
  order[move->other_axis] = move->axis;
  if (move->kind == EXPAND) target.sizes[move->axis] = random_size(0);
  int size = value_of(source->sizes[move->axis]);
  move->step = size != 1;
  move->view = move->kind == PERMUTE   ? view_permute(source, order)
               : move->kind == RESHAPE ? view_reshape(source, &target)
                                       : view_expand(source, &target);
  return move->kind != EXPAND || size == 1 || size == value_of(target.sizes[move->axis]);
}

// False when the move does not fit the sizes.
static bool plan(Move *move, const Shape *source) {
  if (move->kind <= EXPAND) return plan_reindexing(move, source);
  Expr size = source->sizes[move->axis], a = random_size(0), b = random_size(1), step = random_size(1);
  if (move->kind == SLICE) {
    step = expr_times(random_between(0, 1) ? step : number(1), random_between(0, 2) ? 1 : -1);
    Expr start = random_between(0, 1) ? expr_plus(a, -2) : NULL;
    Range range =
        resolve_slice(&conditions, size, start, random_between(0, 2) ? NULL : expr_plus(b, -3), step);
    move->view = view_slice(source, move->axis, range.start, range.count, range.step);
    move->offset = value_of(range.start);
    move->step = value_of(step);
  } else if (move->kind == PAD) {
    move->view = view_pad(source, move->axis, expr_plus(a, -1), expr_plus(b, -2));
    move->offset = 1 - value_of(a);
    move->step = 1;
  } else {
    move->dilation = random_between(1, 2);
    move->step = value_of(step);
    move->view = view_window(source, move->axis, b, step, number(move->dilation));
  }
  return move->view.shape.rank <= LARGEST_RANK && value_of(move->view.shape.sizes[move->axis]) >= 0;
}

static void compare(int seed, const View *view, const Array *array) {
  Expr flat = view_flat_index(view);
  for (int position = 0; position < array->count; position++) {
    int64_t at[LARGEST_RANK + 1];
    coordinates(array, position, at);
    int element = value_at(view->valid, at) ? value_at(flat, at) : PADDING;
    if (element != array->elements[position])
      cr_assert_fail("seed %d: element %d is %d, not %d, by %s where %s", seed, position, element,
                     array->elements[position], text_of(flat), text_of(view->valid));
  }
}

static void run_chain(int seed) {
  Shape first = {.pool = pool};
  for (int axis = random_between(1, 3); axis > 0; axis--)
    shape_append(&first, random_size(random_between(0, 1)));
  View view = view_identity(&first);
  Array array = new_array(&first);
  for (int position = 0; position < array.count; position++) array.elements[position] = position;
  for (int moves = 0; moves < 7 && view_flat_index(&view)->size < 3000; moves++) {
    Move move = {.kind = (Kind)random_between(PERMUTE, WINDOW)};
    move.axis = random_between(0, array.rank - 1);
    move.other_axis = random_between(0, array.rank - 1);
    if (!plan(&move, &view.shape) || value_of(shape_count(&move.view.shape)) > MOST_ELEMENTS) continue;
    Array next = new_array(&move.view.shape);
    for (int position = 0; position < next.count; position++)
      next.elements[position] = moved_element(&move, &array, &next, position);
    view = view_compose(&move.view, &view);
    array = next;
    compare(seed, &view, &array);
  }
}

Test(chains, equal_the_same_steps_on_an_array) {
  for (int seed = 0; seed < ROUNDS; seed++) {
    tear_down();
    set_up();
    forget_conditions();
    seed_random(seed);
    for (int k = 0; k < SYMBOLS; k++) {
      symbols[k] = parse((const char *[]){"a", "b", "c"}[k]);
      values[k] = random_between(0, 4);
    }
    run_chain(seed);
  }
}
