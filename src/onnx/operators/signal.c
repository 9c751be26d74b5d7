// Fourier transforms, and the windows and filter banks that go with them.
#include <math.h>

#include "composite/fourier.h"
#include "onnx/operator.h"

// ---- Transforms ----

// The last axis holds a real part, or that and an imaginary one.
static Node *transformed(const Operation *op, Node *x, Expr length, bool inverse, bool onesided) {
  Graph *graph = x->graph;
  Expr count = node_size(x, -1), one = graph_integer(graph, 1), two = graph_integer(graph, 2);
  require(graph_conditions(graph), expr_and(expr_less_equal(one, count), expr_less_equal(count, two)),
          "the last size of %s must be 1 or 2", node_type_text(x));
  FourierKind kind = inverse ? FOURIER_INVERSE : FOURIER_FORWARD;
  if (onesided && (inverse || count == one)) kind = inverse ? FOURIER_TO_REAL : FOURIER_OF_REAL;
  Node *y = nd_fourier(nd_widen(x), kind, length, TG_FFT_BACKWARD);
  if (onesided && !inverse) y = nd_part(y, -2, graph_integer(graph, 0), expr_plus(expr_div(length, two), 1));
  return nd_narrow(y, op->inputs[0]);
}

static int signal_axis(const Operation *op) {
  Node *given = optional_input(op, 2);
  int rank = op->inputs[0]->shape.rank;
  int axis = resolve_axis(
      given ? known_integer(op, given, "the axis") : integer_attribute(op, "axis", op->opset < 20 ? 1 : -2),
      rank);
  if (axis == rank - 1)
    raise_error(TG_ERROR_FORMAT, "the last axis holds the parts of complex numbers, and is no signal");
  return axis;
}

Node *onnx_dft(Operation *op) {
  int axis = signal_axis(op);
  Node *x = nd_move_axis(op->inputs[0], axis, -2), *given = optional_input(op, 1);
  bool inverse = integer_attribute(op, "inverse", 0), onesided = integer_attribute(op, "onesided", 0);
  Expr length = inverse && onesided ? expr_times(expr_plus(node_size(x, -2), -1), 2) : node_size(x, -2);
  if (given) length = size_of(op, given, "the length");
  return nd_move_axis(transformed(op, x, length, inverse, onesided), -2, axis);
}

Node *onnx_stft(Operation *op) {
  Node *signal = op->inputs[0], *window = optional_input(op, 2), *given = optional_input(op, 3);
  if (signal->shape.rank == 2) signal = nd_insert_axis(signal, 2);  // as PyTorch's exporter leaves it
  require_rank(signal, "the signal", 3, 3);
  if (window) require_rank(window, "the window", 1, 1);
  Expr length = given    ? size_of(op, given, "the frame length")
                : window ? node_size(window, 0)
                         : node_size(signal, 1);
  Expr step = size_of(op, op->inputs[1], "the frame step");
  Node *frames =
      nd_swap_axes(op_window(nd_widen(signal), 1, length, step, graph_integer(op->graph, 1)), 2, 3);
  if (window) frames = nd_mul(frames, nd_insert_axis(nd_conform_vector(window, "the window", length), 1));
  return transformed(op, frames, length, false, integer_attribute(op, "onesided", 1));
}

// ---- Windows ----

// 0, 1, 2 and so on, as f64.
static Node *counting(const Operation *op, Expr count) {
  Shape line = shape_of(op->graph->pool, &count, 1);
  require_sizes(op->graph, &line);
  return nd_iota(op->graph, TG_F64, &line, 0);
}

static Node *in_output_dtype(const Operation *op, Node *x) {
  return op_cast(x, dtype_attribute(op, "output_datatype", TG_F32));
}

// mean - first * cos(angle) + second * cos(2 * angle)
static Node *cosine_window(const Operation *op, double mean, double first, double second) {
  Expr size = size_of(op, op->inputs[0], "the size");
  Node *period =
      nd_size_value(op->graph, TG_F64, expr_plus(size, integer_attribute(op, "periodic", 1) ? 0 : -1));
  Node *angles = nd_div(nd_times(counting(op, size), 2 * M_PI), period);
  Node *window = nd_plus(nd_times(op_unary(OP_COS, angles), -first), mean);
  if (second != 0) window = nd_add(window, nd_times(op_unary(OP_COS, nd_times(angles, 2)), second));
  return in_output_dtype(op, window);
}

Node *onnx_hann_window(Operation *op) { return cosine_window(op, 0.5, 0.5, 0); }
Node *onnx_hamming_window(Operation *op) {
  if (op->opset < 29) return cosine_window(op, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(op, float_attribute(op, "alpha", 0.54F), float_attribute(op, "beta", 0.46F), 0);
}
Node *onnx_blackman_window(Operation *op) { return cosine_window(op, 0.42, 0.5, 0.08); }

// ---- Mel filters ----

enum { MEL_KNEE_HERTZ = 700 };

static Node *real_input(const Operation *op, int input) { return op_cast(scalar_input(op, input), TG_F64); }

// In units of their own: the factor that makes them mels cancels.
static Node *pitch_of(Node *hertz) {
  return op_unary(OP_LOG, nd_plus(nd_div(hertz, nd_number(hertz, MEL_KNEE_HERTZ)), 1));
}

// The frequency bins at which the triangles begin, peak and end, evenly spaced in pitch.
static Node *mel_corners(const Operation *op, Expr count) {
  Node *lowest = real_input(op, 3), *low = pitch_of(lowest), *high = pitch_of(real_input(op, 4));
  Node *step = nd_div(nd_sub(high, low), nd_size_value(op->graph, TG_F64, count)),
       *steps = counting(op, count);
  Node *hertz = nd_times(nd_plus(op_unary(OP_EXP, nd_add(nd_mul(steps, step), low)), -1), MEL_KNEE_HERTZ);
  hertz = nd_mul(hertz, nd_plus(real_input(op, 1), 1));
  return op_unary(OP_FLOOR, nd_div(hertz, real_input(op, 2)));
}

Node *onnx_mel_weights(Operation *op) {
  Graph *graph = op->graph;
  Expr bands = size_of(op, op->inputs[0], "the number of bands"),
       length = size_of(op, op->inputs[1], "the length");
  require_sizes(graph, &(Shape){graph->pool, 2, {bands, length}});
  Node *corners = mel_corners(op, expr_plus(bands, 2)), *edges[3];
  for (int i = 0; i < 3; i++) edges[i] = nd_part(corners, 0, graph_integer(graph, i), bands);
  Node *bins = nd_insert_axis(counting(op, expr_plus(expr_div(length, graph_integer(graph, 2)), 1)), 1);
  Node *one = nd_number(bins, 1), *zero = nd_number(bins, 0);
  Node *rise = nd_maximum(nd_sub(edges[1], edges[0]), one),
       *fall = nd_maximum(nd_sub(edges[2], edges[1]), one);
  Node *past_peak = nd_sub(bins, edges[1]), *is_falling = nd_less(zero, past_peak);
  Node *drop = nd_div(op_unary(OP_ABS, past_peak), nd_where(is_falling, fall, rise));
  return in_output_dtype(op, nd_maximum(nd_sub(one, drop), zero));
}
