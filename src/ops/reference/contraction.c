// Matrix products and convolutions. Floats accumulate in double, and are rounded once.
#include "ops/reference/value.h"

static Scalar multiply_add(bool is_float, Scalar total, Scalar a, Scalar b) {
  return is_float ? (Scalar){.f = total.f + a.f * b.f} : (Scalar){.u = total.u + a.u * b.u};
}

// The elements in row-major order, loaded once because each is used many times.
static const Scalar *widened(Arena *arena, const Strided *value) {
  Scalar *scalars = NEW_ARRAY(arena, Scalar, value_count(value)), *next = scalars;
  for (Rows rows = rows_begin(&value, 1); rows.length; rows_next(&rows))
    for (int64_t i = 0; i < rows.length; i++) *next++ = scalar_load(value->dtype, row_element(&rows, 0, i));
  return scalars;
}

static void store_at(const Strided *result, int64_t position, Scalar value) {
  scalar_store(result->dtype, result->data + position * dtype_bytes(result->dtype), value);
}

void evaluate_matmul(const Evaluation *task) {
  Strided *result = task->result;
  value_allocate(result);
  if (!value_count(result)) return;
  int last = result->rank - 1;
  int64_t rows = result->sizes[last - 1], columns = result->sizes[last];
  int64_t depth = task->operands[0]->sizes[last], all_rows = value_count(result) / columns;
  const Scalar *a = widened(task->scratch, task->operands[0]), *b = widened(task->scratch, task->operands[1]);
  Scalar *totals = NEW_ARRAY(task->scratch, Scalar, columns);
  bool is_float = dtype_is_float(result->dtype);
  for (int64_t row = 0; row < all_rows; row++) {
    const Scalar *left = a + row * depth, *right = b + row / rows * depth * columns;
    for (int64_t k = 0; k < depth; k++)
      for (int64_t column = 0; column < columns; column++)
        totals[column] = multiply_add(is_float, totals[column], left[k], right[k * columns + column]);
    for (int64_t column = 0; column < columns; column++) {
      store_at(result, row * columns + column, totals[column]);
      totals[column].u = 0;
    }
  }
}

typedef struct {
  const ConvOptions *options;
  int rank;  // spatial
  bool is_float;
  const int64_t *image_sizes, *tap_sizes;
  int64_t before[MAX_SPATIAL_RANK];
  int64_t channels, pixels, taps;  // of a group, of an image, of a filter
} Conv;

// Which pixel each tap of the window at `output` reads; -1 for padding.
static void locate_taps(const Conv *conv, const int64_t *output, int64_t *pixels) {
  int64_t tap[MAX_SPATIAL_RANK] = {0};
  do {
    int64_t pixel = 0;
    for (int i = 0; i < conv->rank && pixel >= 0; i++) {
      int64_t at =
          output[i] * conv->options->strides[i] + tap[i] * conv->options->dilations[i] - conv->before[i];
      pixel = at >= 0 && at < conv->image_sizes[i] ? pixel * conv->image_sizes[i] + at : -1;
    }
    *pixels++ = pixel;
  } while (advance(tap, conv->tap_sizes, conv->rank));
}

static Scalar apply_filter(const Conv *conv, const Scalar *image, const Scalar *filter,
                           const int64_t *pixels) {
  Scalar total = {0}, zero = {0};
  for (int64_t channel = 0; channel < conv->channels; channel++, image += conv->pixels, filter += conv->taps)
    for (int64_t tap = 0; tap < conv->taps; tap++)
      total = multiply_add(conv->is_float, total, pixels[tap] < 0 ? zero : image[pixels[tap]], filter[tap]);
  return total;
}

static Conv describe_conv(const Evaluation *task) {
  const Strided *image = task->operands[0], *filters = task->operands[1];
  Conv conv = {.options = &task->node->attributes.conv,
               .rank = image->rank - 2,
               .is_float = dtype_is_float(image->dtype),
               .image_sizes = image->sizes + 2,
               .tap_sizes = filters->sizes + 2,
               .channels = filters->sizes[1],
               .pixels = 1,
               .taps = 1};
  for (int i = 0; i < conv.rank; i++) {
    conv.before[i] = expr_evaluate(conv.options->before[i], &task->bindings);
    conv.pixels *= conv.image_sizes[i];
    conv.taps *= conv.tap_sizes[i];
  }
  return conv;
}

void evaluate_conv(const Evaluation *task) {
  Strided *result = task->result;
  value_allocate(result);
  if (!value_count(result)) return;
  Conv conv = describe_conv(task);
  const Scalar *images = widened(task->scratch, task->operands[0]);
  const Scalar *filters = widened(task->scratch, task->operands[1]);
  int64_t *pixels = NEW_ARRAY(task->scratch, int64_t, conv.taps);
  int64_t filter_count = result->sizes[1], planes = result->sizes[0] * filter_count;
  int64_t per_group = filter_count / conv.options->groups, plane_size = value_count(result) / planes;
  int64_t output[MAX_SPATIAL_RANK] = {0};
  for (int64_t at = 0; at < plane_size; at++, advance(output, result->sizes + 2, conv.rank)) {
    locate_taps(&conv, output, pixels);
    for (int64_t plane = 0; plane < planes; plane++) {
      const Scalar *image = images + plane / per_group * conv.channels * conv.pixels;
      const Scalar *filter = filters + plane % filter_count * conv.channels * conv.taps;
      store_at(result, plane * plane_size + at, apply_filter(&conv, image, filter, pixels));
    }
  }
}
