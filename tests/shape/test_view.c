// The index expressions that views simplify to.
#include "shape/shapes.h"

TestSuite(view, .init = set_up, .fini = tear_down);

static const char *const SHAPES[] = {"2, 3, 4",
                                     "a, b, c",
                                     "a, 12, 64",
                                     "a, b, 12, 64",
                                     "a, 4, past + seq, 8",
                                     "1, a, 1, b, 1",
                                     "a + 1, b + 2, c + 3",
                                     "a, (b + 1)/2, min(c, 512)",
                                     "a, a, a",
                                     "h - 2, w - 2, 3",
                                     "2*a, 3*b, a*b"};

static void expect_identity(const View *view, const char *name) {
  for (int axis = 0; axis < view->shape.rank; axis++)
    cr_expect_eq(view->indices[axis], shape_index(&view->shape, axis), "[%s], axis %d: %s", name, axis,
                 text_of(view->indices[axis]));
}

Test(view, flattening_undoes_unflattening) {
  for (int k = 0; k < COUNT_OF(SHAPES); k++) {
    Shape *sizes = shape(SHAPES[k]);
    Expr whole = expr_index(0, shape_count(sizes)), indices[MAX_RANK];
    Expr lanes = expr_add(expr_times(expr_index(0, parse("vectors")), 8), expr_index(1, number(8)));
    Expr positions[] = {whole, lanes, parse("x + 5"), parse("x%48")};
    for (int p = 0; p < COUNT_OF(positions); p++) {
      shape_unflatten(sizes, positions[p], indices);
      Expr again = shape_flatten(sizes, indices);
      cr_expect_eq(again, positions[p], "[%s]: %s", SHAPES[k], text_of(again));
    }
  }
}

static void expect_round_trip(const Shape *source, const Shape *other) {
  View there = view_reshape(source, other), back = view_reshape(other, source);
  View both = view_compose(&back, &there), plain = view_identity(other);
  expect_identity(&both, shape_text(&arena, source));
  cr_expect_eq(view_flat_index(&there), view_flat_index(&plain), "%s", text_of(view_flat_index(&there)));
}

Test(view, reshaping_there_and_back_is_the_identity) {
  for (int k = 0; k < COUNT_OF(SHAPES); k++) {
    Shape *sizes = shape(SHAPES[k]), flat = shape_of(pool, (Expr[]){shape_count(sizes)}, 1);
    Shape reversed = {.pool = pool};
    for (int axis = sizes->rank - 1; axis >= 0; axis--) shape_append(&reversed, sizes->sizes[axis]);
    expect_round_trip(sizes, &flat);
    expect_round_trip(&flat, sizes);
    expect_round_trip(sizes, &reversed);
  }
}

Test(view, untouched_axes_keep_plain_indices) {
  declare_index("i", 0, "n/3");
  declare_index("j", 1, "3");
  declare_index("k", 2, "c");
  View split = view_reshape(shape("n, c"), shape("n/3, 3, c"));
  EXPECT_EXPR(split.indices[0], "3*i + j");
  EXPECT_EXPR(split.indices[1], "k");
  declare_index("i", 0, "b");
  declare_index("j", 1, "768");
  View merged = view_reshape(shape("b, 12, 64, c"), shape("b, 768, c"));
  EXPECT_EXPR(merged.indices[0], "i");
  EXPECT_EXPR(merged.indices[1], "j/64");
  EXPECT_EXPR(merged.indices[2], "j%64");
  EXPECT_EXPR(merged.indices[3], "k");
}

Test(view, slicing_the_padding_off_leaves_no_test) {
  View padded = view_pad(shape("h"), 0, number(1), number(1));
  Range range = resolve_slice(&conditions, padded.shape.sizes[0], number(1), number(-1), NULL);
  View sliced = view_slice(&padded.shape, 0, range.start, range.count, range.step);
  View both = view_compose(&sliced, &padded);
  expect_identity(&both, "h");
  EXPECT_EXPR(both.valid, "1");
}

Test(view, an_unsure_expansion_tests_the_size) {
  declare_index("i", 0, "m");
  EXPECT_EXPR(view_expand(shape("n"), shape("m")).indices[0], "select(n == 1, 0, i)");
  EXPECT_EXPR(view_expand(shape("m"), shape("m")).indices[0], "i");
  EXPECT_EXPR(view_expand(shape("1"), shape("m")).indices[0], "0");
}
