// Products, norms, attention and recurrent layers against plain loops.
#include "bench.h"

TestSuite(composite_network, .init = bench_open, .fini = bench_close);

static double dot(const double *a, const double *b, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += a[i] * b[i];
  return sum;
}

Test(composite_network, matmul_is_numpys) {
  bind_symbol("n", 2);
  Node *vector = input(TG_I32, "2", NUMBERS(1, 10)), *square = input(TG_F32, "2, 2", NUMBERS(1, 2, 3, 4));
  Node *rows = input(TG_F32, "n, 1, 2", NUMBERS(1, 0, 1, 1));
  EXPECT(nd_matmul(vector, vector), "i32[]", 101);
  EXPECT(nd_matmul(vector, square), "f32[2]", 31, 42);
  EXPECT(nd_matmul(square, vector), "f32[2]", 21, 43);
  EXPECT(nd_matmul(rows, square), "f32[n, 1, 2]", 1, 2, 4, 6);
  EXPECT(nd_matmul(square, nd_swap_axes(rows, 1, 2)), "f32[n, 2, 1]", 1, 3, 3, 7);
  EXPECT(nd_linear(rows, square, vector), "f32[n, 1, 2]", 2, 13, 4, 17);
  EXPECT_RAISES(nd_matmul(square, rows), TG_ERROR_SHAPE, "inner sizes differ: 2 and 1");
}

Test(composite_network, softmax_does_not_overflow) {
  Node *x = input(TG_F64, "2, 2", NUMBERS(1000, 1000, -INFINITY, 0));
  EXPECT(nd_softmax(x, one_axis(-1, 2)), NULL, 0.5, 0.5, 0, 1);
  EXPECT(nd_log_softmax(x, one_axis(-1, 2)), NULL, -M_LN2, -M_LN2, -INFINITY, 0);
}

Test(composite_network, norms) {
  bind_symbol("n", 2);
  Node *x = input(TG_F32, "1, 2, n", NUMBERS(1, 7, 1, -1));
  Node *scale = input(TG_F32, "2", NUMBERS(2, 3)), *bias = input(TG_F32, "2", NUMBERS(10, 20));
  Node *variance = input(TG_F32, "2", NUMBERS(3, 0));
  AxisSet last = one_axis(-1, 3);
  EXPECT(nd_layer_norm(x, scale, bias, last, 0), "f32[1, 2, n]", 8, 23, 12, 17);
  EXPECT(nd_layer_norm(x, NULL, NULL, last, 16), NULL, -0.6, 0.6, 1 / sqrt(17), -1 / sqrt(17));
  EXPECT(nd_rms_norm(x, scale, last, 0), NULL, 0.4, 4.2, 2, -3);
  EXPECT(nd_instance_norm(x, scale, bias, 0), NULL, 8, 12, 23, 17);
  EXPECT(nd_group_norm(x, scale, bias, 2, 0), NULL, 8, 12, 23, 17);
  EXPECT(nd_group_norm(x, NULL, bias, 1, 7), "f32[1, 2, n]", 9.75, 11.25, 19.75, 19.25);
  EXPECT(nd_batch_norm(x, scale, bias, scale, variance, 1), NULL, 9, 15, 14, 8);
  EXPECT_RAISES(nd_group_norm(x, NULL, NULL, 3, 0), TG_ERROR_SHAPE, "2 channels into 3 groups");
  EXPECT_RAISES(nd_instance_norm(x, noise("3"), NULL, 0), TG_ERROR_SHAPE, "[2] for the scale, got [3]");
}

Test(composite_network, attention_with_grouped_heads_and_masks) {
  enum { HEADS = 4, QUERIES = 3, KEYS = 4, DEPTH = 2 };
  bind_symbol("q", QUERIES);
  bind_symbol("k", KEYS);
  Node *queries = noise("4, q, 2"), *keys = noise("2, k, 2"), *values = noise("2, k, 1");
  const double *q = evaluate(queries).at, *k = evaluate(keys).at, *v = evaluate(values).at;
  // The first two keys are padding, so that the first query sees none.
  double want[HEADS * QUERIES] = {0};
  for (int row = 0; row < HEADS * QUERIES; row++) {
    int first_key = row / QUERIES / 2 * KEYS;
    double sum = 0;
    for (int key = first_key + 2; key <= first_key + row % QUERIES + 1; key++) {
      double weight = exp(0.5 * tanh(dot(q + row * DEPTH, k + key * DEPTH, DEPTH) / sqrt(DEPTH) / 0.5));
      want[row] += weight * v[key];
      sum += weight;
    }
    if (sum > 0) want[row] /= sum;
  }
  AttentionOptions options = {input(TG_BOOL, "k", NUMBERS(0, 0, 1, 1)), size_of("k - q"), .soft_cap = 0.5};
  EXPECT_ALL(nd_attention(queries, keys, values, &options), want, COUNT_OF(want));
  options.mask = input(TG_F32, "1, k", NUMBERS(-INFINITY, -INFINITY, 0, 0));
  EXPECT_ALL(nd_attention(queries, keys, values, &options), want, COUNT_OF(want));
  EXPECT_RAISES(nd_attention(queries, noise("3, k, 2"), values, &options), TG_ERROR_SHAPE, "4 query heads");
}

enum { STEPS = 3, BATCH = 2, INPUTS = 3, WIDTH = 2, LSTM = 4, GRU = 3, RNN = 1 };

typedef struct {
  const double *x, *w, *r, *wb, *rb, *p;
  bool linear_before_reset;
} Cell;

static double logistic(double x) { return 1 / (1 + exp(-x)); }
static double from_input(const Cell *c, int unit) {
  return dot(c->x, c->w + unit * INPUTS, INPUTS) + c->wb[unit];
}
static double from_state(const Cell *c, int unit, const double *h) {
  return dot(h, c->r + unit * WIDTH, WIDTH) + c->rb[unit];
}

static void naive_step(const Cell *c, int gates, double *h, double *cell) {
  double sum[LSTM][WIDTH] = {0}, old[WIDTH], reset[WIDTH];
  memcpy(old, h, sizeof old);
  for (int unit = 0; unit < gates * WIDTH; unit++)
    sum[unit / WIDTH][unit % WIDTH] = from_input(c, unit) + from_state(c, unit, h);
  for (int j = 0; j < WIDTH; j++) reset[j] = logistic(sum[1][j]) * h[j];
  for (int j = 0; j < WIDTH; j++) {
    if (gates == LSTM) {
      cell[j] = logistic(sum[2][j] + c->p[2 * WIDTH + j] * cell[j]) * cell[j] +
                logistic(sum[0][j] + c->p[j] * cell[j]) * tanh(sum[3][j]);
      h[j] = logistic(sum[1][j] + c->p[WIDTH + j] * cell[j]) * tanh(cell[j]);
    } else if (gates == GRU) {
      int unit = 2 * WIDTH + j;
      double carried = c->linear_before_reset ? logistic(sum[1][j]) * from_state(c, unit, old)
                                              : from_state(c, unit, reset);
      h[j] = (1 - logistic(sum[0][j])) * tanh(from_input(c, unit) + carried) + logistic(sum[0][j]) * old[j];
    } else {
      h[j] = tanh(sum[0][j]);
    }
  }
}

static void check_recurrence(int gates, bool reverse, bool has_lengths, bool linear_before_reset) {
  bench_close();
  bench_open();
  bind_symbol("t", STEPS);
  bind_symbol("b", BATCH);
  bind_symbol("g", gates * WIDTH);
  Recurrence r = {noise("t, b, 3"),
                  noise("g, 3"),
                  noise("g, 2"),
                  noise("g"),
                  noise("g"),
                  noise("b, 2"),
                  .peepholes = noise("6"),
                  .lengths = has_lengths ? input(TG_I32, "b", NUMBERS(2, 3)) : NULL,
                  .reverse = reverse,
                  .linear_before_reset = linear_before_reset};
  Cell c = {NULL,
            evaluate(r.input_weights).at,
            evaluate(r.recurrent_weights).at,
            evaluate(r.input_bias).at,
            evaluate(r.recurrent_bias).at,
            evaluate(r.peepholes).at,
            linear_before_reset};
  double *x = evaluate(r.x).at, *h = evaluate(r.initial_hidden).at;
  double cell[BATCH * WIDTH] = {0}, sequence[STEPS * BATCH * WIDTH] = {0};
  for (int row = 0; row < BATCH; row++) {
    int length = has_lengths ? 2 + row : STEPS;
    for (int i = 0; i < length; i++) {
      int at = (reverse ? length - 1 - i : i) * BATCH + row;
      c.x = x + at * INPUTS;
      naive_step(&c, gates, h + row * WIDTH, cell + row * WIDTH);
      memcpy(sequence + at * WIDTH, h + row * WIDTH, WIDTH * sizeof *h);
    }
  }
  RecurrentResult got = (gates == LSTM ? nd_lstm : gates == GRU ? nd_gru : nd_rnn)(&r);
  EXPECT_ALL(got.sequence, sequence, COUNT_OF(sequence));
  EXPECT_ALL(got.hidden, h, BATCH * WIDTH);
  if (gates == LSTM) EXPECT_ALL(got.cell, cell, COUNT_OF(cell));
}

Test(composite_network, recurrent_layers) {
  for (int form = 0; form < 4; form++) {
    check_recurrence(LSTM, form & 1, form & 2, false);
    check_recurrence(GRU, form & 1, form & 2, false);
    check_recurrence(GRU, form & 1, form & 2, true);
    check_recurrence(RNN, form & 1, form & 2, false);
  }
}

Test(composite_network, an_empty_sequence_keeps_the_state) {
  bind_symbol("t", 0);
  Recurrence r = {noise("t, 1, 3"), noise("2, 3"), noise("2, 2"),
                  .initial_hidden = input(TG_F64, "1, 2", NUMBERS(5, 6))};
  EXPECT(nd_rnn(&r).hidden, "f64[1, 2]", 5, 6);
  EXPECT_RAISES(nd_lstm(&r), TG_ERROR_SHAPE, "[8, 2] for the recurrent weights");
}
