// What stands behind tg_view: a view, its paddings and guards, and the steps that made it.
#pragma once

#include "context/expr.h"
#include "shape/movement.h"
#include "tgjit/view.h"

typedef struct {
  Expr inside;
  double fill;
} Padding;
typedef LIST(Padding) PaddingList;

typedef struct ViewStep ViewStep;
// Changes `view`, a new copy of the one before, in place. Raises.
typedef void ApplyStep(tg_view *view, const ViewStep *step);

// One call, kept so that it can be made again on other sizes.
struct ViewStep {
  ApplyStep *apply;
  int axis;
  double fill;
  Shape sizes;
  int order[TG_MAX_RANK];
  Expr arguments[3];  // NULL where omitted
  Substitution substitution;
};

struct tg_view {
  tg_context *context;    // NULL only in the shared views that report a null argument or no memory
  const tg_error *error;  // the first error on the way to a poisoned view, else NULL
  View view;
  Expr flat_index;
  PaddingList paddings;  // the latest first
  Conditions conditions;
  bool is_contiguous, is_sliced;
  const tg_view *before;  // NULL for a source
  ViewStep step;
};

// The arguments of any public builder, as they came.
typedef struct ViewRequest {
  tg_view *(*fulfil)(const struct ViewRequest *request);  // NULL to take one step from `view`
  tg_context *context;                                    // where there is no view
  const tg_view *view, *partner;
  ApplyStep *apply;
  int axis;
  double fill;
  const char *text;
  tg_expr *arguments[3];
  int required_arguments;
  tg_expr *const *sizes, *const *replacements;
  const int64_t *order;
  const tg_binding *bindings;
  int count, replacement_count;
} ViewRequest;

// Sets a trap, checks the view and gives the result, or a poisoned view.
tg_view *build_view(ViewRequest request);

// The rest raise.
void check_view(const tg_view *view);
// `before` is NULL for the step that makes a source.
tg_view *take_view_step(tg_context *context, const tg_view *before, const ViewStep *step);
// Lets `view` look through one more movement, whose padding, if any, holds `fill`.
void move_view(tg_view *view, View movement, double fill);
// Appends a padding below those that the view has.
void add_padding(tg_view *view, Padding padding);
void require_at_least(tg_view *view, Expr value, int64_t least, const char *what);
Shape unwrap_sizes(tg_context *context, tg_expr *const *sizes, int rank);
