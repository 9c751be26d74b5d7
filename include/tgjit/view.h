/* Views: where each element of a result lies in a row-major source, for symbolic sizes.
 *
 * A view holds no elements. It is immutable and belongs to its context: it lives as long as its scope
 * (lazy.h), and one thread at a time may use them. No function here returns NULL: after an error the result
 * is poisoned, and carries that first error through all later calls. Negative axes count from the end. */
#ifndef TGJIT_VIEW_H
#define TGJIT_VIEW_H

#include "tgjit/expr.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tg_view tg_view;

/* ---- Sources ---- */

/* All of a source with these sizes, in order. */
TG_API tg_view *tg_view_new(tg_context *context, tg_expr *const *sizes, int rank);
/* The same from text, such as "batch, ?, 784". */
TG_API tg_view *tg_view_parse(tg_context *context, const char *sizes);
/* A source of one element, seen at every position of these sizes. */
TG_API tg_view *tg_view_all_broadcast(tg_context *context, tg_expr *const *sizes, int rank);
/* The view that a row-major copy of the elements would have. */
TG_API tg_view *tg_view_contiguous(tg_view *view);

/* ---- Movements ----
 * They compose in any order. What cannot be proved yet, such as n % 3 == 0, joins tg_view_guard. */

/* Axis a of the result is axis order[a] of `view`. */
TG_API tg_view *tg_view_permute(tg_view *view, const int64_t *order, int count);
/* NumPy's broadcast_to: axes of size 1 grow, and new ones come first. */
TG_API tg_view *tg_view_expand(tg_view *view, tg_expr *const *sizes, int rank);
/* A broadcast axis, which is axis `axis` of the result. A NULL size is 1. */
TG_API tg_view *tg_view_add_axis(tg_view *view, int axis, tg_expr *size);
/* The axis must have size 1, or be broadcast and not empty. */
TG_API tg_view *tg_view_remove_axis(tg_view *view, int axis);
/* Python's start:stop:step; NULL stands for an omitted part. */
TG_API tg_view *tg_view_slice(tg_view *view, int axis, tg_expr *start, tg_expr *stop, tg_expr *step);
/* Negative widths crop. Each padding keeps its own fill. */
TG_API tg_view *tg_view_pad(tg_view *view, int axis, tg_expr *before, tg_expr *after, double fill);
TG_API tg_view *tg_view_flip(tg_view *view, int axis);
/* Each element along the axis, `count` times in a row: a a b b. */
TG_API tg_view *tg_view_repeat(tg_view *view, int axis, tg_expr *count);
/* The whole axis, `count` times in a row: a b a b. */
TG_API tg_view *tg_view_tile(tg_view *view, int axis, tg_expr *count);
/* One size may be -1. */
TG_API tg_view *tg_view_reshape(tg_view *view, tg_expr *const *sizes, int rank);
/* The axis comes to count sliding windows, and a new last axis runs inside each. A NULL stride or
 * dilation is 1. */
TG_API tg_view *tg_view_window(tg_view *view, int axis, tg_expr *size, tg_expr *stride, tg_expr *dilation);

/* ---- Other sizes ---- */

/* The same movements, made on a source with these sizes in place of those that the view began with. */
TG_API tg_view *tg_view_replace_sizes(tg_view *view, tg_expr *const *sizes, int rank);
/* Replaces each of `symbols` by the entry of `replacements` at its position, all at once. */
TG_API tg_view *tg_view_substitute(tg_view *view, tg_expr *const *symbols, int symbol_count,
                                   tg_expr *const *replacements, int replacement_count);
/* Each axis whose size is unknown takes the size of the partner's; shapes meet at their last axes. Of two
 * unknown sizes the older one stays. */
TG_API tg_view *tg_view_unify(tg_view *view, tg_view *partner);
/* Every size that is still unknown becomes 1. */
TG_API tg_view *tg_view_default_unknowns(tg_view *view);
/* Gives every symbol its value, as tg_expr_evaluate does. TG_ERROR_GUARD when they break a guard. */
TG_API tg_view *tg_view_resolve(tg_view *view, const tg_binding *bindings, int binding_count);

/* ---- Asking ----
 * For a poisoned view, numbers are -1, truth values false and expressions poisoned. */

/* TG_OK, or the error that a poisoned view carries. */
TG_API tg_status tg_view_status(const tg_view *view, tg_error *error);
TG_API int tg_view_rank(const tg_view *view);
TG_API tg_expr *tg_view_size(const tg_view *view, int axis);
/* How many elements the view shows, and how many its source holds. */
TG_API tg_expr *tg_view_count(const tg_view *view);
TG_API tg_expr *tg_view_physical_count(const tg_view *view);
/* The condition that the symbols must meet. */
TG_API tg_expr *tg_view_guard(const tg_view *view);

/* The variable that runs along an axis, printed as i0, i1 and so on; 0 where the size is at most 1. */
TG_API tg_expr *tg_view_index(const tg_view *view, int axis);
/* Over those variables: the position of an element in the source, and the condition that it has one and
 * is no padding. */
TG_API tg_expr *tg_view_flat_index(const tg_view *view);
TG_API tg_expr *tg_view_valid(const tg_view *view);
/* How far one step along the axis moves in the source: 0 where the size is at most 1, and TG_ERROR_SHAPE
 * where the steps may differ, as after a repeat. */
TG_API tg_expr *tg_view_stride(const tg_view *view, int axis);
/* The flat index where all indices are 0. */
TG_API tg_expr *tg_view_offset(const tg_view *view);

/* Paddings with different fills stack, the latest first. An element takes the fill of the first level
 * whose condition it fails. `fill` may be NULL. */
TG_API int tg_view_padding_count(const tg_view *view);
TG_API tg_expr *tg_view_padding(const tg_view *view, int level, double *fill);

/* Proved to be one unbroken row-major run of the source, which may start at an offset. */
TG_API bool tg_view_is_contiguous(const tg_view *view);
/* May leave out elements of the source, even when it is not empty. */
TG_API bool tg_view_is_sliced(const tg_view *view);
/* May show padding. */
TG_API bool tg_view_is_padded(const tg_view *view);
/* The size may exceed 1, and the flat index is the same all along the axis. */
TG_API bool tg_view_is_broadcast(const tg_view *view, int axis);

/* Finds one element of a view without symbols. `*position` is its flat index, or -1 for padding, and then
 * `*fill`, which may be NULL, is its value. */
TG_API tg_status tg_view_locate(const tg_view *view, const int64_t *indices, int rank, int64_t *position,
                                double *fill, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif
