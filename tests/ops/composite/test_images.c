// Convolution, pooling and resizing against plain loops, over seeded random geometries.
#include "bench.h"

TestSuite(composite_images, .init = bench_open, .fini = bench_close);

enum { TRIALS = 150 };

// Axes past the rank have one element and one tap.
typedef struct {
  int rank, groups;
  int64_t sizes[3], taps[3], outputs[3];
  WindowOptions window;
} Geometry;

static int volume(const int64_t *sizes) { return (int)(sizes[0] * sizes[1] * sizes[2]); }
static int64_t span(const Geometry *g, int i) { return (g->taps[i] - 1) * g->window.dilations[i] + 1; }

static Geometry random_geometry(int trial, int longest_stride) {
  bench_close();
  bench_open();
  bench.noise = trial;
  Geometry g = {1 + trial % 3, .groups = 1 + noise_below(2)};
  for (int i = 0; i < 3; i++) {
    bool used = i < g.rank;
    g.taps[i] = used ? 1 + noise_below(5 - g.rank) : 1;
    g.window.strides[i] = used ? 1 + noise_below(longest_stride) : 1;
    g.window.dilations[i] = used ? 1 + noise_below(5 - g.rank) : 1;
    g.window.before[i] = noise_below((int)g.taps[i]);
    g.window.after[i] = noise_below((int)g.taps[i]);
    g.sizes[i] = used ? span(&g, i) + noise_below(4) : 1;
    bind_symbol((const char *[]){"d", "h", "w"}[i], g.sizes[i]);
  }
  return g;
}

static Node *random_image(const Geometry *g, int channels) {
  return noise(arena_format(&bench.arena, "1, %d, %.*s", channels, 3 * g->rank - 2, "d, h, w"));
}

static Node *random_filters(const Geometry *g, int first, int second) {
  Text shape = {.arena = &bench.arena};
  text_append(&shape, "%d, %d", first, second);
  for (int i = 0; i < g->rank; i++) text_append(&shape, ", %d", (int)g->taps[i]);
  return noise(text_string(&shape));
}

// Where a tap of a window falls in an image with these sizes; -1 outside it.
static int tap_position(const Geometry *g, int window, const int64_t *windows, int tap,
                        const int64_t *sizes) {
  int64_t position = 0, stride = 1;
  for (int i = 2; i >= 0; i--) {
    int64_t at = window % windows[i] * g->window.strides[i] + tap % g->taps[i] * g->window.dilations[i] -
                 g->window.before[i];
    if (at < 0 || at >= sizes[i]) return -1;
    position += at * stride;
    stride *= sizes[i];
    window /= (int)windows[i];
    tap /= (int)g->taps[i];
  }
  return (int)position;
}

// Sets the outputs, and the padding that a rule asks for.
static void place_windows(Geometry *g, bool ceil_mode) {
  WindowOptions *w = &g->window;
  for (int i = 0; i < 3; i++) {
    if (w->padding != PADDING_EXPLICIT) {
      int64_t total =
          max_i64(0, (ceil_div(g->sizes[i], w->strides[i]) - 1) * w->strides[i] + span(g, i) - g->sizes[i]);
      w->before[i] = (total + (w->padding == PADDING_SAME_LOWER)) / 2;
      w->after[i] = total - w->before[i];
    }
    int64_t room = g->sizes[i] + w->before[i] + w->after[i] - span(g, i);
    g->outputs[i] = 1 + (ceil_mode ? ceil_div(room, w->strides[i]) : room / w->strides[i]);
    if (ceil_mode && (g->outputs[i] - 1) * w->strides[i] >= g->sizes[i] + w->before[i]) g->outputs[i]--;
  }
}

// Each group takes 2 channels to 3.
static void check_convolution(const Geometry *g, Node *got, Node *image, Node *filters, Node *bias,
                              bool transposed) {
  const double *x = evaluate(image).at, *w = evaluate(filters).at, *b = evaluate(bias).at;
  int inputs = volume(g->sizes), outputs = volume(g->outputs), taps = volume(g->taps),
      count = 3 * g->groups * outputs;
  double *want = NEW_ARRAY(&bench.arena, double, count + 1);
  for (int i = 0; i < count; i++) want[i] = b[i / outputs];
  for (int pair = 0; pair < 6 * g->groups; pair++) {
    int group = pair / 6, to = pair / 2, from = 2 * group + pair % 2;
    const double *filter = w + (transposed ? 3 * from + to % 3 : pair) * taps;
    for (int i = 0; i < (transposed ? inputs : outputs); i++)
      for (int tap = 0; tap < taps; tap++) {
        int at = transposed ? tap_position(g, i, g->sizes, tap, g->outputs)
                            : tap_position(g, i, g->outputs, tap, g->sizes);
        if (at >= 0)
          want[to * outputs + (transposed ? at : i)] +=
              x[from * inputs + (transposed ? i : at)] * filter[tap];
      }
  }
  EXPECT_ALL(got, want, count);
}

Test(composite_images, convolution) {
  for (int trial = 0; trial < TRIALS; trial++) {
    Geometry g = random_geometry(trial, 3);
    g.window.padding = (PaddingRule)noise_below(3);
    Node *image = random_image(&g, 2 * g.groups), *filters = random_filters(&g, 3 * g.groups, 2);
    Node *bias = noise(g.groups == 1 ? "3" : "6"), *got = nd_conv(image, filters, bias, &g.window, g.groups);
    place_windows(&g, false);
    check_convolution(&g, got, image, filters, bias, false);
  }
}

Test(composite_images, transposed_convolution) {
  for (int trial = 0; trial < TRIALS; trial++) {
    Geometry g = random_geometry(trial, 6 - 2 * (trial % 3));
    TransposedOptions options = {g.window, .groups = g.groups};
    options.window.padding = (PaddingRule)noise_below(3);
    for (int i = 0; i < 3; i++) {
      options.output_padding[i] = noise_below((int)g.window.strides[i]);
      int64_t uncut = (g.sizes[i] - 1) * g.window.strides[i] + span(&g, i) + options.output_padding[i];
      g.outputs[i] = uncut - g.window.before[i] - g.window.after[i];
      if (options.window.padding == PADDING_EXPLICIT) continue;
      g.outputs[i] = g.sizes[i] * g.window.strides[i];
      g.window.before[i] =
          (max_i64(0, uncut - g.outputs[i]) + (options.window.padding == PADDING_SAME_LOWER)) / 2;
    }
    Node *image = random_image(&g, 2 * g.groups), *filters = random_filters(&g, 2 * g.groups, 3);
    Node *bias = noise(g.groups == 1 ? "3" : "6");
    check_convolution(&g, nd_conv_transpose(image, filters, bias, &options), image, filters, bias, true);
  }
}

Test(composite_images, pooling) {
  for (int trial = 0; trial < TRIALS; trial++) {
    Geometry g = random_geometry(trial, 3);
    PoolOptions options = {.ceil_mode = noise_below(2), .count_include_pad = noise_below(2)};
    if (!options.ceil_mode) g.window.padding = (PaddingRule)noise_below(3);
    options.window = g.window;
    memcpy(options.taps, g.taps, sizeof g.taps);
    place_windows(&g, options.ceil_mode);
    Geometry padded = g;
    for (int i = 0; i < 3; i++) {
      padded.sizes[i] += g.window.before[i] + g.window.after[i];
      padded.window.before[i] = 0;
    }
    Node *image = random_image(&g, 1);
    int count = volume(g.outputs);
    double *x = evaluate(image).at, *peaks = NEW_ARRAY(&bench.arena, double, 2 * count),
           *means = peaks + count;
    for (int i = 0; i < count; i++) {
      int counted = 0;
      peaks[i] = -INFINITY;
      for (int tap = 0; tap < volume(g.taps); tap++) {
        int at = tap_position(&g, i, g.outputs, tap, g.sizes);
        counted +=
            (options.count_include_pad ? tap_position(&padded, i, g.outputs, tap, padded.sizes) : at) >= 0;
        if (at < 0) continue;
        peaks[i] = fmax(peaks[i], x[at]);
        means[i] += x[at];
      }
      means[i] /= max_int(counted, 1);
    }
    EXPECT_ALL(nd_max_pool(image, &options), peaks, count);
    EXPECT_ALL(nd_average_pool(image, &options), means, count);
  }
}

Test(composite_images, global_pooling_and_refusals) {
  Node *image = input(TG_F32, "1, 2, 1, 2", NUMBERS(1, 2, -5, -3));
  EXPECT(nd_global_average_pool(image), "f32[1, 2, 1, 1]", 1.5, -4);
  EXPECT(nd_global_max_pool(image), "f32[1, 2, 1, 1]", 2, -3);
  EXPECT_RAISES(nd_conv(image, noise("1, 2, 1"), NULL, &(WindowOptions){0}, 1), TG_ERROR_SHAPE,
                "rank 4 for the filters");
  EXPECT_RAISES(nd_conv(image, image, NULL, &(WindowOptions){.strides = {-1}}, 1), TG_ERROR_ARGUMENT,
                "stride");
  EXPECT_RAISES(nd_max_pool(image, &(PoolOptions){0}), TG_ERROR_ARGUMENT, "window's size");
}

static Node *resized(Node *x, const char *sizes, Interpolation mode, ResizeCoordinates coordinates,
                     NearestRounding rounding) {
  Shape shape = shape_from(sizes);
  return nd_resize(x, &shape, &(ResizeOptions){mode, coordinates, .rounding = rounding});
}

Test(composite_images, nearest_resizing) {
  bind_symbol("n", 4);
  Node *x = input(TG_I32, "n", NUMBERS(1, 2, 3, 4));
  EXPECT(resized(x, "2*n", INTERPOLATE_NEAREST, COORDINATES_ASYMMETRIC, NEAREST_FLOOR), "i32[2*n]", 1, 1, 2,
         2, 3, 3, 4, 4);
  EXPECT(resized(x, "2*n", INTERPOLATE_NEAREST, COORDINATES_HALF_PIXEL, NEAREST_CEIL), NULL, 1, 2, 2, 3, 3, 4,
         4, 4);
  EXPECT(resized(x, "2*n", INTERPOLATE_NEAREST, COORDINATES_ALIGN_CORNERS, NEAREST_FLOOR), NULL, 1, 1, 1, 2,
         2, 3, 3, 4);
  EXPECT(resized(x, "2", INTERPOLATE_NEAREST, COORDINATES_HALF_PIXEL, NEAREST_HALF_DOWN), NULL, 1, 3);
  EXPECT(resized(x, "2", INTERPOLATE_NEAREST, COORDINATES_HALF_PIXEL, NEAREST_HALF_UP), NULL, 2, 4);
}

Test(composite_images, linear_resizing) {
  bind_symbol("n", 2);
  Node *x = input(TG_F32, "n, 2", NUMBERS(1, 2, 3, 4));
  EXPECT(resized(x, "2*n, 3", INTERPOLATE_LINEAR, COORDINATES_HALF_PIXEL, 0), "f32[2*n, 3]", 1, 1.5, 2, 1.5,
         2, 2.5, 2.5, 3, 3.5, 3, 3.5, 4);
  EXPECT(resized(x, "n + 1, 1", INTERPOLATE_LINEAR, COORDINATES_ALIGN_CORNERS, 0), NULL, 1, 2, 3);
  EXPECT(resized(x, "1, 2", INTERPOLATE_LINEAR, COORDINATES_PYTORCH_HALF_PIXEL, 0), NULL, 1, 2);

  Node *line = input(TG_F32, "2*n", NUMBERS(1, 2, 3, 4));
  Fraction scale = fraction_of_scale(bench.graph->pool, 0.6F);
  Shape shape = shape_of(bench.graph->pool, (Expr[]){size_of("6*n/5")}, 1);
  ResizeOptions options = {INTERPOLATE_LINEAR, .axes = {{.scale = scale}}};
  EXPECT(nd_resize(line, &shape, &options), NULL, 4.0 / 3, 3);
  options.coordinates = COORDINATES_HALF_PIXEL_SYMMETRIC;
  EXPECT(nd_resize(line, &shape, &options), NULL, 5.0 / 3, 10.0 / 3);
  cr_expect(expr_is(fraction_of_scale(bench.graph->pool, 0.7F).denominator, 10));
}
