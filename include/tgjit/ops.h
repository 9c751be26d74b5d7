/* Operations on tensors. tgjit/tensor.h says who owns them and how errors travel.
 *
 * Where nothing else is said they follow NumPy: operands broadcast, and negative axes and indices count
 * from the end. Dtypes are promoted by the table in docs/c-api.md. What cannot be proved about symbolic
 * sizes here is checked in each call of the program. */
#ifndef TGJIT_OPS_H
#define TGJIT_OPS_H

#include "tgjit/tensor.h"

/* Each expands to a pointer and a count. */
#define TG_AXES(...) TG_ITEMS(int64_t, __VA_ARGS__)
#define TG_ALL_AXES NULL, 0

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Arithmetic ---- Integers wrap, and dividing one by 0 gives 0. */

TG_API tg_tensor *tg_add(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_sub(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_mul(tg_tensor *a, tg_tensor *b);
/* Python's /, // and %; then C's fmod, whose result has the sign of `a`. */
TG_API tg_tensor *tg_div(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_floor_div(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_mod(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_fmod(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_pow(tg_tensor *a, tg_tensor *b);
/* NaN wins. */
TG_API tg_tensor *tg_minimum(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_maximum(tg_tensor *a, tg_tensor *b);
/* Either bound may be NULL. */
TG_API tg_tensor *tg_clip(tg_tensor *x, tg_tensor *low, tg_tensor *high);

TG_API tg_tensor *tg_neg(tg_tensor *x);
TG_API tg_tensor *tg_abs(tg_tensor *x);
TG_API tg_tensor *tg_sign(tg_tensor *x);
TG_API tg_tensor *tg_square(tg_tensor *x);
TG_API tg_tensor *tg_floor(tg_tensor *x);
TG_API tg_tensor *tg_ceil(tg_tensor *x);
TG_API tg_tensor *tg_trunc(tg_tensor *x);
/* Halves go to the even neighbour. */
TG_API tg_tensor *tg_round(tg_tensor *x);

/* These convert integers to f32. */
TG_API tg_tensor *tg_reciprocal(tg_tensor *x);
TG_API tg_tensor *tg_sqrt(tg_tensor *x);
TG_API tg_tensor *tg_rsqrt(tg_tensor *x);
TG_API tg_tensor *tg_exp(tg_tensor *x);
TG_API tg_tensor *tg_expm1(tg_tensor *x);
TG_API tg_tensor *tg_log(tg_tensor *x);
TG_API tg_tensor *tg_log1p(tg_tensor *x);
TG_API tg_tensor *tg_exp2(tg_tensor *x);
TG_API tg_tensor *tg_log2(tg_tensor *x);
TG_API tg_tensor *tg_log10(tg_tensor *x);
/* log(exp(a) + exp(b)), which does not overflow. */
TG_API tg_tensor *tg_log_add_exp(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_sin(tg_tensor *x);
TG_API tg_tensor *tg_cos(tg_tensor *x);
TG_API tg_tensor *tg_tan(tg_tensor *x);
TG_API tg_tensor *tg_asin(tg_tensor *x);
TG_API tg_tensor *tg_acos(tg_tensor *x);
TG_API tg_tensor *tg_atan(tg_tensor *x);
TG_API tg_tensor *tg_atan2(tg_tensor *y, tg_tensor *x);
TG_API tg_tensor *tg_hypot(tg_tensor *x, tg_tensor *y);
TG_API tg_tensor *tg_sinh(tg_tensor *x);
TG_API tg_tensor *tg_cosh(tg_tensor *x);
TG_API tg_tensor *tg_tanh(tg_tensor *x);
TG_API tg_tensor *tg_asinh(tg_tensor *x);
TG_API tg_tensor *tg_acosh(tg_tensor *x);
TG_API tg_tensor *tg_atanh(tg_tensor *x);
TG_API tg_tensor *tg_erf(tg_tensor *x);
/* C's copysign and nextafter. */
TG_API tg_tensor *tg_copy_sign(tg_tensor *x, tg_tensor *sign);
TG_API tg_tensor *tg_next_after(tg_tensor *x, tg_tensor *target);

/* Floats become integers by truncation, saturating, and NaN becomes 0. */
TG_API tg_tensor *tg_cast(tg_tensor *x, tg_dtype dtype);
/* Reads the same bits as another dtype of equal width. */
TG_API tg_tensor *tg_bitcast(tg_tensor *x, tg_dtype dtype);

/* ---- Comparisons and logic ---- */

TG_API tg_tensor *tg_equal(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_not_equal(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_less(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_less_equal(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_greater(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_greater_equal(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_is_nan(tg_tensor *x);
TG_API tg_tensor *tg_is_inf(tg_tensor *x);
TG_API tg_tensor *tg_is_finite(tg_tensor *x);
/* True for -0.0 too. */
TG_API tg_tensor *tg_sign_bit(tg_tensor *x);

/* Any value but 0 is true. */
TG_API tg_tensor *tg_logical_and(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_logical_or(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_logical_xor(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_logical_not(tg_tensor *x);
TG_API tg_tensor *tg_where(tg_tensor *condition, tg_tensor *then, tg_tensor *otherwise);

TG_API tg_tensor *tg_bitwise_and(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_bitwise_or(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_bitwise_xor(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_bitwise_not(tg_tensor *x);
/* A count that is negative or too large shifts all bits out. */
TG_API tg_tensor *tg_shift_left(tg_tensor *a, tg_tensor *b);
TG_API tg_tensor *tg_shift_right(tg_tensor *a, tg_tensor *b);

/* ---- Activations ---- As PyTorch defines them. */

TG_API tg_tensor *tg_relu(tg_tensor *x);
TG_API tg_tensor *tg_leaky_relu(tg_tensor *x, double slope);
/* A leaky ReLU whose slope is a tensor, which broadcasts as in NumPy. */
TG_API tg_tensor *tg_prelu(tg_tensor *x, tg_tensor *slope);
TG_API tg_tensor *tg_elu(tg_tensor *x, double alpha);
TG_API tg_tensor *tg_selu(tg_tensor *x);
TG_API tg_tensor *tg_sigmoid(tg_tensor *x);
TG_API tg_tensor *tg_silu(tg_tensor *x);
TG_API tg_tensor *tg_gelu(tg_tensor *x);
TG_API tg_tensor *tg_gelu_tanh(tg_tensor *x);
TG_API tg_tensor *tg_softplus(tg_tensor *x);
TG_API tg_tensor *tg_softsign(tg_tensor *x);
TG_API tg_tensor *tg_mish(tg_tensor *x);
TG_API tg_tensor *tg_hard_sigmoid(tg_tensor *x);
TG_API tg_tensor *tg_hard_swish(tg_tensor *x);

/* ---- Movements ---- */

/* One size may be -1. */
TG_API tg_tensor *tg_reshape(tg_tensor *x, const char *shape);
TG_API tg_tensor *tg_reshape_sized(tg_tensor *x, tg_expr *const *sizes, int rank);
TG_API tg_tensor *tg_broadcast_to(tg_tensor *x, const char *shape);
TG_API tg_tensor *tg_broadcast_to_sized(tg_tensor *x, tg_expr *const *sizes, int rank);
/* Merges the axes from `first` to `last` inclusive. */
TG_API tg_tensor *tg_flatten(tg_tensor *x, int first, int last);
/* Axis a of the result is axis order[a] of `x`; TG_ALL_AXES reverses them. */
TG_API tg_tensor *tg_transpose(tg_tensor *x, const int64_t *order, int count);
TG_API tg_tensor *tg_swap_axes(tg_tensor *x, int a, int b);
/* TG_ALL_AXES removes those whose size is the constant 1. */
TG_API tg_tensor *tg_squeeze(tg_tensor *x, const int64_t *axes, int count);
/* The axes are those of the result. */
TG_API tg_tensor *tg_unsqueeze(tg_tensor *x, const int64_t *axes, int count);
TG_API tg_tensor *tg_flip(tg_tensor *x, const int64_t *axes, int count);

/* Python's start:stop:step along one axis, so bounds clamp; NULL omits a part. */
TG_API tg_tensor *tg_slice(tg_tensor *x, int axis, tg_expr *start, tg_expr *stop, tg_expr *step);
/* What stands between NumPy's brackets, with expressions: "1:, :n/2, ::-1" or "..., None, -1". */
TG_API tg_tensor *tg_index(tg_tensor *x, const char *subscripts);
/* One shift serves all the axes. With TG_ALL_AXES, elements move along the flattened tensor. */
TG_API tg_tensor *tg_roll(tg_tensor *x, const char *shifts, const int64_t *axes, int count);
TG_API tg_tensor *tg_roll_sized(tg_tensor *x, tg_expr *const *shifts, int shift_count, const int64_t *axes,
                                int axis_count);
/* The axis counts the windows, which start `step` apart (NULL means 1), and a new last axis runs along each.
 * At least one must fit. Nothing is copied. */
TG_API tg_tensor *tg_sliding_windows(tg_tensor *x, tg_expr *size, int axis, tg_expr *step);

typedef enum tg_pad_mode {
  TG_PAD_CONSTANT = 0, /* v v | a b c | v v */
  TG_PAD_EDGE = 1,     /* a a | a b c | c c */
  TG_PAD_REFLECT = 2,  /* c b | a b c | b a */
  TG_PAD_WRAP = 3      /* b c | a b c | a b */
} tg_pad_mode;

/* One width per axis on each side; negative ones crop. */
TG_API tg_tensor *tg_pad(tg_tensor *x, const char *before, const char *after, tg_pad_mode mode, double value);
TG_API tg_tensor *tg_pad_sized(tg_tensor *x, tg_expr *const *before, int before_count, tg_expr *const *after,
                               int after_count, tg_pad_mode mode, double value);
/* Whole copies. The counts line up with the last axes, and extra ones make new leading axes. */
TG_API tg_tensor *tg_tile(tg_tensor *x, const char *counts);
TG_API tg_tensor *tg_tile_sized(tg_tensor *x, tg_expr *const *counts, int count);
/* Each element `count` times in a row. */
TG_API tg_tensor *tg_repeat(tg_tensor *x, tg_expr *count, int axis);

TG_API tg_tensor *tg_concat(tg_tensor *const *parts, int count, int axis);
TG_API tg_tensor *tg_stack(tg_tensor *const *parts, int count, int axis);
/* One result per size, or `count` equal ones; see tg_result. */
TG_API tg_tensor *tg_split(tg_tensor *x, const char *sizes, int axis);
TG_API tg_tensor *tg_split_sized(tg_tensor *x, tg_expr *const *sizes, int count, int axis);
TG_API tg_tensor *tg_split_evenly(tg_tensor *x, int count, int axis);

/* Zeroes what lies above (below) the diagonal where column - row is `diagonal`; NULL means 0. */
TG_API tg_tensor *tg_tril(tg_tensor *x, tg_expr *diagonal);
TG_API tg_tensor *tg_triu(tg_tensor *x, tg_expr *diagonal);

/* ---- Indexing by tensors ---- An index out of range fails the call with TG_ERROR_INDEX. */

/* The rows of the matrix `table` that `ids` name. Unlike other indices, these may not be negative. */
TG_API tg_tensor *tg_embedding(tg_tensor *table, tg_tensor *ids);
/* A new last axis, which holds 1 at each id and 0 elsewhere. These may not be negative either. */
TG_API tg_tensor *tg_one_hot(tg_tensor *ids, tg_expr *classes, tg_dtype dtype);
/* The axis is replaced by the axes of `indices`. */
TG_API tg_tensor *tg_take(tg_tensor *x, tg_tensor *indices, int axis);
TG_API tg_tensor *tg_take_along_axis(tg_tensor *x, tg_tensor *indices, int axis);
/* The last axis of `indices` holds coordinates in the axes of `x` after the `batch_rank` shared ones. */
TG_API tg_tensor *tg_gather_nd(tg_tensor *x, tg_tensor *indices, int batch_rank);

typedef enum tg_scatter_mode {
  TG_SCATTER_REPLACE = 0, /* of several updates to one place, the last in row-major order stays */
  TG_SCATTER_ADD = 1,
  TG_SCATTER_MUL = 2,
  TG_SCATTER_MIN = 3,
  TG_SCATTER_MAX = 4
} tg_scatter_mode;

/* A copy of `x`, in its dtype, with `updates` written where the three functions just above would read. */
TG_API tg_tensor *tg_put(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, int axis,
                         tg_scatter_mode mode);
TG_API tg_tensor *tg_put_along_axis(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, int axis,
                                    tg_scatter_mode mode);
TG_API tg_tensor *tg_scatter_nd(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, tg_scatter_mode mode);

/* As tg_index, where each "@" stands for the next of `indices`: integers, or a mask of bools. */
TG_API tg_tensor *tg_index_with(tg_tensor *x, const char *subscripts, tg_tensor *const *indices, int count);
/* A copy of `x`, in its dtype, with `updates` written where that would read. */
TG_API tg_tensor *tg_put_at(tg_tensor *x, const char *subscripts, tg_tensor *const *indices, int count,
                            tg_tensor *updates, tg_scatter_mode mode);

/* ---- Searching and counting ---- Positions and counts are i64. Each call finds the sizes that depend on
 * values. */

/* One result an axis: the coordinates of the elements that are not 0, in row-major order. */
TG_API tg_tensor *tg_nonzero(tg_tensor *x);
/* Four results: the distinct elements in order, the first row-major position of each, which of them each
 * element of `x` is, and how often each occurs. Without `equal_nan`, every NaN is distinct. */
TG_API tg_tensor *tg_unique(tg_tensor *x, bool equal_nan);
/* How often each of 0, 1, 2... is in the vector `x`, or the sum of its `weights`. All but `x` may be NULL. A
 * `length` fixes the size, and a value beyond it fails the call, as a negative one always does. */
TG_API tg_tensor *tg_bincount(tg_tensor *x, tg_tensor *weights, tg_expr *min_length, tg_expr *length);
/* As tg_repeat, with a count for each element of the axis, or one for all. */
TG_API tg_tensor *tg_repeat_each(tg_tensor *x, tg_tensor *counts, int axis);

typedef enum tg_side { TG_SIDE_LEFT = 0, TG_SIDE_RIGHT = 1 } tg_side;

/* Where each value belongs in a vector that is in tg_sort's order, on this side of the elements equal to it.
 */
TG_API tg_tensor *tg_searchsorted(tg_tensor *sorted, tg_tensor *values, tg_side side);
/* Whether each element of `x` equals one of `values`. */
TG_API tg_tensor *tg_is_in(tg_tensor *x, tg_tensor *values);

/* ---- Reductions ----
 * With `keep`, reduced axes stay with size 1. Sums and products of bools and narrower integers are i64, and
 * other dtypes are kept. The minimum of no elements is the dtype's highest value, the maximum its lowest. */

TG_API tg_tensor *tg_sum(tg_tensor *x, const int64_t *axes, int count, bool keep);
TG_API tg_tensor *tg_product(tg_tensor *x, const int64_t *axes, int count, bool keep);
TG_API tg_tensor *tg_min(tg_tensor *x, const int64_t *axes, int count, bool keep);
TG_API tg_tensor *tg_max(tg_tensor *x, const int64_t *axes, int count, bool keep);
TG_API tg_tensor *tg_any(tg_tensor *x, const int64_t *axes, int count, bool keep);
TG_API tg_tensor *tg_all(tg_tensor *x, const int64_t *axes, int count, bool keep);
/* These convert integers to f32. The variance divides by the number of elements less `correction`. */
TG_API tg_tensor *tg_mean(tg_tensor *x, const int64_t *axes, int count, bool keep);
TG_API tg_tensor *tg_variance(tg_tensor *x, const int64_t *axes, int count, bool keep, int correction);
TG_API tg_tensor *tg_var(tg_tensor *x, const int64_t *axes, int count, bool keep, double correction);
TG_API tg_tensor *tg_std(tg_tensor *x, const int64_t *axes, int count, bool keep, double correction);
/* NaN where there is one, or no element. */
TG_API tg_tensor *tg_median(tg_tensor *x, const int64_t *axes, int count, bool keep);
/* Of the axes as one vector. An order of 0 counts what is not 0, and infinite ones give the extremes of |x|.
 */
TG_API tg_tensor *tg_norm(tg_tensor *x, double order, const int64_t *axes, int count, bool keep);
TG_API tg_tensor *tg_log_sum_exp(tg_tensor *x, const int64_t *axes, int count, bool keep);
/* The i64 position of the first extreme, or of the first NaN. */
TG_API tg_tensor *tg_argmin(tg_tensor *x, int axis, bool keep);
TG_API tg_tensor *tg_argmax(tg_tensor *x, int axis, bool keep);

TG_API tg_tensor *tg_cumsum(tg_tensor *x, int axis);
TG_API tg_tensor *tg_cumprod(tg_tensor *x, int axis);
/* The differences of neighbours, `n` times over; of bools, whether they differ. */
TG_API tg_tensor *tg_diff(tg_tensor *x, int n, int axis);
/* Stable; NaN counts as the largest value. */
TG_API tg_tensor *tg_sort(tg_tensor *x, int axis, bool descending);
TG_API tg_tensor *tg_argsort(tg_tensor *x, int axis, bool descending);
/* Two results: the values, in order, and their i64 positions. */
TG_API tg_tensor *tg_top_k(tg_tensor *x, tg_expr *k, int axis, bool largest);

/* ---- Fourier transforms ----
 * A complex tensor has a last axis of 2, for real and imaginary parts, which `axis` does not count. The
 * signal is cut or padded with zeros to `n` elements; NULL leaves it as it is. Integers become f32. */

typedef enum tg_fft_norm {
  TG_FFT_BACKWARD = 0, /* the inverse divides by n */
  TG_FFT_ORTHO = 1,    /* both divide by sqrt(n) */
  TG_FFT_FORWARD = 2   /* the forward transform divides by n */
} tg_fft_norm;

TG_API tg_tensor *tg_fft(tg_tensor *x, tg_expr *n, int axis, tg_fft_norm norm);
TG_API tg_tensor *tg_ifft(tg_tensor *x, tg_expr *n, int axis, tg_fft_norm norm);
/* From a real signal to its first n/2 + 1 frequencies, and back. For m frequencies, NULL means 2 * (m - 1).
 */
TG_API tg_tensor *tg_rfft(tg_tensor *x, tg_expr *n, int axis, tg_fft_norm norm);
TG_API tg_tensor *tg_irfft(tg_tensor *x, tg_expr *n, int axis, tg_fft_norm norm);

/* ---- Products, softmax and norms ---- Every bias, and every norm's scale, may be NULL. */

TG_API tg_tensor *tg_matmul(tg_tensor *a, tg_tensor *b);
/* Of the flattened operands. */
TG_API tg_tensor *tg_outer(tg_tensor *a, tg_tensor *b);
/* x @ weights.T + bias, for weights [outputs, inputs]. */
TG_API tg_tensor *tg_linear(tg_tensor *x, tg_tensor *weights, tg_tensor *bias);

/* Such as "bij,bjk->bik", with ellipses, diagonals and implicit results. It multiplies left to right. */
TG_API tg_tensor *tg_einsum(const char *equation, tg_tensor *const *operands, int count);

TG_API tg_tensor *tg_softmax(tg_tensor *x, int axis);
TG_API tg_tensor *tg_log_softmax(tg_tensor *x, int axis);

/* Over `axis` and all after it. */
TG_API tg_tensor *tg_layer_norm(tg_tensor *x, tg_tensor *scale, tg_tensor *bias, int axis, double epsilon);
TG_API tg_tensor *tg_rms_norm(tg_tensor *x, tg_tensor *scale, int axis, double epsilon);
/* For [batch, channels, ...], with one of each parameter per channel. */
TG_API tg_tensor *tg_batch_norm(tg_tensor *x, tg_tensor *mean, tg_tensor *variance, tg_tensor *scale,
                                tg_tensor *bias, double epsilon);
TG_API tg_tensor *tg_group_norm(tg_tensor *x, tg_tensor *scale, tg_tensor *bias, int groups, double epsilon);
TG_API tg_tensor *tg_instance_norm(tg_tensor *x, tg_tensor *scale, tg_tensor *bias, double epsilon);

typedef struct tg_attention_options {
  size_t size;
  /* Broadcasts to [..., queries, keys]. A bool is true where a key is seen; a number is added. */
  tg_tensor *mask;
  /* The queries are the last positions of the keys' sequence, and see no later key. */
  bool causal;
  double scale;    /* default: 1 / sqrt(depth) */
  double soft_cap; /* scores become cap * tanh(score / cap) before they are masked; default: none */
} tg_attention_options;

/* [..., heads, queries, depth] against [..., key heads, keys, depth] and [..., key heads, keys, width].
 * Each key head serves a run of heads. A query that sees no key gives zeros. */
TG_API tg_tensor *tg_attention(tg_tensor *queries, tg_tensor *keys, tg_tensor *values,
                               const tg_attention_options *options);

/* ---- Images ---- [batch, channels, spatial...], with one to three spatial axes. */

#define TG_MAX_SPATIAL_RANK 3

typedef enum tg_padding {
  TG_PADDING_EXPLICIT = 0,   /* `before` and `after` */
  TG_PADDING_SAME_UPPER = 1, /* ceil(size / stride) windows, with the odd padding after the image */
  TG_PADDING_SAME_LOWER = 2  /* or before it */
} tg_padding;

typedef struct tg_conv_options {
  size_t size;
  int64_t strides[TG_MAX_SPATIAL_RANK];   /* default: 1 */
  int64_t dilations[TG_MAX_SPATIAL_RANK]; /* default: 1 */
  tg_padding padding;
  int64_t before[TG_MAX_SPATIAL_RANK];
  int64_t after[TG_MAX_SPATIAL_RANK];
  int64_t groups;                              /* default: 1 */
  int64_t output_padding[TG_MAX_SPATIAL_RANK]; /* tg_conv_transpose only: added after the result */
} tg_conv_options;

/* `filters` is [outputs, channels / groups, taps...]. */
TG_API tg_tensor *tg_conv(tg_tensor *image, tg_tensor *filters, tg_tensor *bias,
                          const tg_conv_options *options);
/* `filters` is [channels, outputs / groups, taps...]. Padding is cut from the result; SAME leaves
 * size * stride. */
TG_API tg_tensor *tg_conv_transpose(tg_tensor *image, tg_tensor *filters, tg_tensor *bias,
                                    const tg_conv_options *options);

typedef struct tg_pool_options {
  size_t size;
  int64_t strides[TG_MAX_SPATIAL_RANK];   /* default: the window's sizes */
  int64_t dilations[TG_MAX_SPATIAL_RANK]; /* default: 1 */
  tg_padding padding;
  int64_t before[TG_MAX_SPATIAL_RANK];
  int64_t after[TG_MAX_SPATIAL_RANK];
  bool ceil_mode;         /* keeps a last window that overhangs, unless it starts past the image */
  bool count_include_pad; /* padding, but not overhang, counts in an average */
} tg_pool_options;

/* `window` has one size per spatial axis, or one for all. */
TG_API tg_tensor *tg_max_pool(tg_tensor *image, const int64_t *window, int count,
                              const tg_pool_options *options);
TG_API tg_tensor *tg_average_pool(tg_tensor *image, const int64_t *window, int count,
                                  const tg_pool_options *options);
/* The spatial axes stay, with size 1. */
TG_API tg_tensor *tg_global_max_pool(tg_tensor *image);
TG_API tg_tensor *tg_global_average_pool(tg_tensor *image);

typedef enum tg_resize_mode { TG_RESIZE_NEAREST = 0, TG_RESIZE_LINEAR = 1 } tg_resize_mode;

/* Where element i of the result lies in the source, with scale = size / source size. */
typedef enum tg_coordinates {
  TG_COORDINATES_HALF_PIXEL = 0,   /* (i + 0.5) / scale - 0.5 */
  TG_COORDINATES_ASYMMETRIC = 1,   /* i / scale */
  TG_COORDINATES_ALIGN_CORNERS = 2 /* i * (source size - 1) / (size - 1) */
} tg_coordinates;

/* Gives the last axes new sizes. NEAREST rounds ASYMMETRIC coordinates down, and halves of others up. */
TG_API tg_tensor *tg_resize(tg_tensor *x, const char *sizes, tg_resize_mode mode, tg_coordinates coordinates);
TG_API tg_tensor *tg_resize_sized(tg_tensor *x, tg_expr *const *sizes, int count, tg_resize_mode mode,
                                  tg_coordinates coordinates);

/* ---- Recurrent layers ----
 * `x` is [steps, batch, inputs], and the weights are [gates * hidden, inputs] and [gates * hidden, hidden].
 * Gates are in ONNX's order: input, output, forget, cell for an LSTM; update, reset, hidden for a GRU.
 * The results are the sequence [steps, batch, hidden], the last hidden state, and an LSTM's last cell. */

typedef struct tg_recurrent_options {
  size_t size;
  tg_tensor *input_bias, *recurrent_bias; /* [gates * hidden] */
  tg_tensor *lengths;        /* integers [batch]; past its length a row keeps its state and emits zeros */
  tg_tensor *initial_hidden; /* [batch, hidden] */
  tg_tensor *initial_cell;   /* LSTM only: [batch, hidden] */
  tg_tensor *peepholes;      /* LSTM only: [3 * hidden], for the input, output and forget gates */
  bool reverse;
  bool linear_before_reset; /* GRU only: the reset gate scales the product, as in PyTorch, not the state */
} tg_recurrent_options;

TG_API tg_tensor *tg_lstm(tg_tensor *x, tg_tensor *input_weights, tg_tensor *recurrent_weights,
                          const tg_recurrent_options *options);
TG_API tg_tensor *tg_gru(tg_tensor *x, tg_tensor *input_weights, tg_tensor *recurrent_weights,
                         const tg_recurrent_options *options);
/* With tanh. */
TG_API tg_tensor *tg_rnn(tg_tensor *x, tg_tensor *input_weights, tg_tensor *recurrent_weights,
                         const tg_recurrent_options *options);

#ifdef __cplusplus
}
#endif

#include "tgjit/positions.h"

#ifndef TG_NO_SOURCE_POSITIONS
#define tg_add(...) TG_HERE(tg_add(__VA_ARGS__))
#define tg_sub(...) TG_HERE(tg_sub(__VA_ARGS__))
#define tg_mul(...) TG_HERE(tg_mul(__VA_ARGS__))
#define tg_div(...) TG_HERE(tg_div(__VA_ARGS__))
#define tg_floor_div(...) TG_HERE(tg_floor_div(__VA_ARGS__))
#define tg_mod(...) TG_HERE(tg_mod(__VA_ARGS__))
#define tg_fmod(...) TG_HERE(tg_fmod(__VA_ARGS__))
#define tg_pow(...) TG_HERE(tg_pow(__VA_ARGS__))
#define tg_minimum(...) TG_HERE(tg_minimum(__VA_ARGS__))
#define tg_maximum(...) TG_HERE(tg_maximum(__VA_ARGS__))
#define tg_clip(...) TG_HERE(tg_clip(__VA_ARGS__))
#define tg_neg(...) TG_HERE(tg_neg(__VA_ARGS__))
#define tg_abs(...) TG_HERE(tg_abs(__VA_ARGS__))
#define tg_sign(...) TG_HERE(tg_sign(__VA_ARGS__))
#define tg_square(...) TG_HERE(tg_square(__VA_ARGS__))
#define tg_floor(...) TG_HERE(tg_floor(__VA_ARGS__))
#define tg_ceil(...) TG_HERE(tg_ceil(__VA_ARGS__))
#define tg_trunc(...) TG_HERE(tg_trunc(__VA_ARGS__))
#define tg_round(...) TG_HERE(tg_round(__VA_ARGS__))
#define tg_reciprocal(...) TG_HERE(tg_reciprocal(__VA_ARGS__))
#define tg_sqrt(...) TG_HERE(tg_sqrt(__VA_ARGS__))
#define tg_rsqrt(...) TG_HERE(tg_rsqrt(__VA_ARGS__))
#define tg_exp(...) TG_HERE(tg_exp(__VA_ARGS__))
#define tg_expm1(...) TG_HERE(tg_expm1(__VA_ARGS__))
#define tg_log(...) TG_HERE(tg_log(__VA_ARGS__))
#define tg_log1p(...) TG_HERE(tg_log1p(__VA_ARGS__))
#define tg_sin(...) TG_HERE(tg_sin(__VA_ARGS__))
#define tg_cos(...) TG_HERE(tg_cos(__VA_ARGS__))
#define tg_tan(...) TG_HERE(tg_tan(__VA_ARGS__))
#define tg_tanh(...) TG_HERE(tg_tanh(__VA_ARGS__))
#define tg_erf(...) TG_HERE(tg_erf(__VA_ARGS__))
#define tg_cast(...) TG_HERE(tg_cast(__VA_ARGS__))
#define tg_bitcast(...) TG_HERE(tg_bitcast(__VA_ARGS__))
#define tg_equal(...) TG_HERE(tg_equal(__VA_ARGS__))
#define tg_not_equal(...) TG_HERE(tg_not_equal(__VA_ARGS__))
#define tg_less(...) TG_HERE(tg_less(__VA_ARGS__))
#define tg_less_equal(...) TG_HERE(tg_less_equal(__VA_ARGS__))
#define tg_greater(...) TG_HERE(tg_greater(__VA_ARGS__))
#define tg_greater_equal(...) TG_HERE(tg_greater_equal(__VA_ARGS__))
#define tg_is_nan(...) TG_HERE(tg_is_nan(__VA_ARGS__))
#define tg_is_inf(...) TG_HERE(tg_is_inf(__VA_ARGS__))
#define tg_logical_and(...) TG_HERE(tg_logical_and(__VA_ARGS__))
#define tg_logical_or(...) TG_HERE(tg_logical_or(__VA_ARGS__))
#define tg_logical_xor(...) TG_HERE(tg_logical_xor(__VA_ARGS__))
#define tg_logical_not(...) TG_HERE(tg_logical_not(__VA_ARGS__))
#define tg_where(...) TG_HERE(tg_where(__VA_ARGS__))
#define tg_bitwise_and(...) TG_HERE(tg_bitwise_and(__VA_ARGS__))
#define tg_bitwise_or(...) TG_HERE(tg_bitwise_or(__VA_ARGS__))
#define tg_bitwise_xor(...) TG_HERE(tg_bitwise_xor(__VA_ARGS__))
#define tg_bitwise_not(...) TG_HERE(tg_bitwise_not(__VA_ARGS__))
#define tg_shift_left(...) TG_HERE(tg_shift_left(__VA_ARGS__))
#define tg_shift_right(...) TG_HERE(tg_shift_right(__VA_ARGS__))
#define tg_relu(...) TG_HERE(tg_relu(__VA_ARGS__))
#define tg_leaky_relu(...) TG_HERE(tg_leaky_relu(__VA_ARGS__))
#define tg_elu(...) TG_HERE(tg_elu(__VA_ARGS__))
#define tg_asin(...) TG_HERE(tg_asin(__VA_ARGS__))
#define tg_acos(...) TG_HERE(tg_acos(__VA_ARGS__))
#define tg_atan(...) TG_HERE(tg_atan(__VA_ARGS__))
#define tg_sinh(...) TG_HERE(tg_sinh(__VA_ARGS__))
#define tg_cosh(...) TG_HERE(tg_cosh(__VA_ARGS__))
#define tg_asinh(...) TG_HERE(tg_asinh(__VA_ARGS__))
#define tg_acosh(...) TG_HERE(tg_acosh(__VA_ARGS__))
#define tg_atanh(...) TG_HERE(tg_atanh(__VA_ARGS__))
#define tg_exp2(...) TG_HERE(tg_exp2(__VA_ARGS__))
#define tg_log2(...) TG_HERE(tg_log2(__VA_ARGS__))
#define tg_log10(...) TG_HERE(tg_log10(__VA_ARGS__))
#define tg_atan2(...) TG_HERE(tg_atan2(__VA_ARGS__))
#define tg_hypot(...) TG_HERE(tg_hypot(__VA_ARGS__))
#define tg_log_add_exp(...) TG_HERE(tg_log_add_exp(__VA_ARGS__))
#define tg_prelu(...) TG_HERE(tg_prelu(__VA_ARGS__))
#define tg_einsum(...) TG_HERE(tg_einsum(__VA_ARGS__))
#define tg_embedding(...) TG_HERE(tg_embedding(__VA_ARGS__))
#define tg_one_hot(...) TG_HERE(tg_one_hot(__VA_ARGS__))
#define tg_selu(...) TG_HERE(tg_selu(__VA_ARGS__))
#define tg_sigmoid(...) TG_HERE(tg_sigmoid(__VA_ARGS__))
#define tg_silu(...) TG_HERE(tg_silu(__VA_ARGS__))
#define tg_gelu(...) TG_HERE(tg_gelu(__VA_ARGS__))
#define tg_gelu_tanh(...) TG_HERE(tg_gelu_tanh(__VA_ARGS__))
#define tg_softplus(...) TG_HERE(tg_softplus(__VA_ARGS__))
#define tg_softsign(...) TG_HERE(tg_softsign(__VA_ARGS__))
#define tg_mish(...) TG_HERE(tg_mish(__VA_ARGS__))
#define tg_hard_sigmoid(...) TG_HERE(tg_hard_sigmoid(__VA_ARGS__))
#define tg_hard_swish(...) TG_HERE(tg_hard_swish(__VA_ARGS__))
#define tg_reshape(...) TG_HERE(tg_reshape(__VA_ARGS__))
#define tg_reshape_sized(...) TG_HERE(tg_reshape_sized(__VA_ARGS__))
#define tg_broadcast_to(...) TG_HERE(tg_broadcast_to(__VA_ARGS__))
#define tg_broadcast_to_sized(...) TG_HERE(tg_broadcast_to_sized(__VA_ARGS__))
#define tg_flatten(...) TG_HERE(tg_flatten(__VA_ARGS__))
#define tg_transpose(...) TG_HERE(tg_transpose(__VA_ARGS__))
#define tg_swap_axes(...) TG_HERE(tg_swap_axes(__VA_ARGS__))
#define tg_squeeze(...) TG_HERE(tg_squeeze(__VA_ARGS__))
#define tg_unsqueeze(...) TG_HERE(tg_unsqueeze(__VA_ARGS__))
#define tg_flip(...) TG_HERE(tg_flip(__VA_ARGS__))
#define tg_slice(...) TG_HERE(tg_slice(__VA_ARGS__))
#define tg_index(...) TG_HERE(tg_index(__VA_ARGS__))
#define tg_pad(...) TG_HERE(tg_pad(__VA_ARGS__))
#define tg_pad_sized(...) TG_HERE(tg_pad_sized(__VA_ARGS__))
#define tg_tile(...) TG_HERE(tg_tile(__VA_ARGS__))
#define tg_tile_sized(...) TG_HERE(tg_tile_sized(__VA_ARGS__))
#define tg_repeat(...) TG_HERE(tg_repeat(__VA_ARGS__))
#define tg_concat(...) TG_HERE(tg_concat(__VA_ARGS__))
#define tg_stack(...) TG_HERE(tg_stack(__VA_ARGS__))
#define tg_split(...) TG_HERE(tg_split(__VA_ARGS__))
#define tg_split_sized(...) TG_HERE(tg_split_sized(__VA_ARGS__))
#define tg_split_evenly(...) TG_HERE(tg_split_evenly(__VA_ARGS__))
#define tg_tril(...) TG_HERE(tg_tril(__VA_ARGS__))
#define tg_triu(...) TG_HERE(tg_triu(__VA_ARGS__))
#define tg_take(...) TG_HERE(tg_take(__VA_ARGS__))
#define tg_take_along_axis(...) TG_HERE(tg_take_along_axis(__VA_ARGS__))
#define tg_gather_nd(...) TG_HERE(tg_gather_nd(__VA_ARGS__))
#define tg_put(...) TG_HERE(tg_put(__VA_ARGS__))
#define tg_put_along_axis(...) TG_HERE(tg_put_along_axis(__VA_ARGS__))
#define tg_scatter_nd(...) TG_HERE(tg_scatter_nd(__VA_ARGS__))
#define tg_sum(...) TG_HERE(tg_sum(__VA_ARGS__))
#define tg_product(...) TG_HERE(tg_product(__VA_ARGS__))
#define tg_min(...) TG_HERE(tg_min(__VA_ARGS__))
#define tg_max(...) TG_HERE(tg_max(__VA_ARGS__))
#define tg_any(...) TG_HERE(tg_any(__VA_ARGS__))
#define tg_all(...) TG_HERE(tg_all(__VA_ARGS__))
#define tg_mean(...) TG_HERE(tg_mean(__VA_ARGS__))
#define tg_variance(...) TG_HERE(tg_variance(__VA_ARGS__))
#define tg_log_sum_exp(...) TG_HERE(tg_log_sum_exp(__VA_ARGS__))
#define tg_argmin(...) TG_HERE(tg_argmin(__VA_ARGS__))
#define tg_argmax(...) TG_HERE(tg_argmax(__VA_ARGS__))
#define tg_cumsum(...) TG_HERE(tg_cumsum(__VA_ARGS__))
#define tg_cumprod(...) TG_HERE(tg_cumprod(__VA_ARGS__))
#define tg_sort(...) TG_HERE(tg_sort(__VA_ARGS__))
#define tg_argsort(...) TG_HERE(tg_argsort(__VA_ARGS__))
#define tg_top_k(...) TG_HERE(tg_top_k(__VA_ARGS__))
#define tg_copy_sign(...) TG_HERE(tg_copy_sign(__VA_ARGS__))
#define tg_next_after(...) TG_HERE(tg_next_after(__VA_ARGS__))
#define tg_is_finite(...) TG_HERE(tg_is_finite(__VA_ARGS__))
#define tg_sign_bit(...) TG_HERE(tg_sign_bit(__VA_ARGS__))
#define tg_roll(...) TG_HERE(tg_roll(__VA_ARGS__))
#define tg_roll_sized(...) TG_HERE(tg_roll_sized(__VA_ARGS__))
#define tg_sliding_windows(...) TG_HERE(tg_sliding_windows(__VA_ARGS__))
#define tg_index_with(...) TG_HERE(tg_index_with(__VA_ARGS__))
#define tg_put_at(...) TG_HERE(tg_put_at(__VA_ARGS__))
#define tg_nonzero(...) TG_HERE(tg_nonzero(__VA_ARGS__))
#define tg_unique(...) TG_HERE(tg_unique(__VA_ARGS__))
#define tg_bincount(...) TG_HERE(tg_bincount(__VA_ARGS__))
#define tg_repeat_each(...) TG_HERE(tg_repeat_each(__VA_ARGS__))
#define tg_searchsorted(...) TG_HERE(tg_searchsorted(__VA_ARGS__))
#define tg_is_in(...) TG_HERE(tg_is_in(__VA_ARGS__))
#define tg_var(...) TG_HERE(tg_var(__VA_ARGS__))
#define tg_std(...) TG_HERE(tg_std(__VA_ARGS__))
#define tg_median(...) TG_HERE(tg_median(__VA_ARGS__))
#define tg_norm(...) TG_HERE(tg_norm(__VA_ARGS__))
#define tg_diff(...) TG_HERE(tg_diff(__VA_ARGS__))
#define tg_fft(...) TG_HERE(tg_fft(__VA_ARGS__))
#define tg_ifft(...) TG_HERE(tg_ifft(__VA_ARGS__))
#define tg_rfft(...) TG_HERE(tg_rfft(__VA_ARGS__))
#define tg_irfft(...) TG_HERE(tg_irfft(__VA_ARGS__))
#define tg_outer(...) TG_HERE(tg_outer(__VA_ARGS__))
#define tg_matmul(...) TG_HERE(tg_matmul(__VA_ARGS__))
#define tg_linear(...) TG_HERE(tg_linear(__VA_ARGS__))
#define tg_softmax(...) TG_HERE(tg_softmax(__VA_ARGS__))
#define tg_log_softmax(...) TG_HERE(tg_log_softmax(__VA_ARGS__))
#define tg_layer_norm(...) TG_HERE(tg_layer_norm(__VA_ARGS__))
#define tg_rms_norm(...) TG_HERE(tg_rms_norm(__VA_ARGS__))
#define tg_batch_norm(...) TG_HERE(tg_batch_norm(__VA_ARGS__))
#define tg_group_norm(...) TG_HERE(tg_group_norm(__VA_ARGS__))
#define tg_instance_norm(...) TG_HERE(tg_instance_norm(__VA_ARGS__))
#define tg_attention(...) TG_HERE(tg_attention(__VA_ARGS__))
#define tg_conv(...) TG_HERE(tg_conv(__VA_ARGS__))
#define tg_conv_transpose(...) TG_HERE(tg_conv_transpose(__VA_ARGS__))
#define tg_max_pool(...) TG_HERE(tg_max_pool(__VA_ARGS__))
#define tg_average_pool(...) TG_HERE(tg_average_pool(__VA_ARGS__))
#define tg_global_max_pool(...) TG_HERE(tg_global_max_pool(__VA_ARGS__))
#define tg_global_average_pool(...) TG_HERE(tg_global_average_pool(__VA_ARGS__))
#define tg_resize(...) TG_HERE(tg_resize(__VA_ARGS__))
#define tg_resize_sized(...) TG_HERE(tg_resize_sized(__VA_ARGS__))
#define tg_lstm(...) TG_HERE(tg_lstm(__VA_ARGS__))
#define tg_gru(...) TG_HERE(tg_gru(__VA_ARGS__))
#define tg_rnn(...) TG_HERE(tg_rnn(__VA_ARGS__))
#endif

#endif
