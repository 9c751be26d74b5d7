// A view says where each element of a result lies in a source, and copies nothing.
#pragma once

#include "shape/shape.h"

typedef struct {
  Shape shape;
  Shape source;
  Expr indices[MAX_RANK];  // one per source axis, over shape_index(&shape, axis)
  Expr valid;              // where this is 0 the element is padding, and `indices` mean nothing
} View;

View view_identity(const Shape *shape);
// `outer` looks at the result of `inner`; the result looks at the source of `inner`.
View view_compose(const View *outer, const View *inner);
// The row-major position in the source.
Expr view_flat_index(const View *view);

// One movement of a source. Arguments are taken as checked: movement.h checks them.
View view_permute(const Shape *source, const int *order);  // result axis a is source axis order[a]
View view_reshape(const Shape *source, const Shape *shape);
// Equal ranks. A source size that is neither 1 nor the result's is tested at call time.
View view_expand(const Shape *source, const Shape *shape);
// Element i along the axis is element start + i * step; a flip has step -1.
View view_slice(const Shape *source, int axis, Expr start, Expr count, Expr step);
// Negative widths crop.
View view_pad(const Shape *source, int axis, Expr before, Expr after);
// The axis comes to count windows, and a new last axis runs inside each.
View view_window(const Shape *source, int axis, Expr size, Expr stride, Expr dilation);
