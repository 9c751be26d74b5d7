// Integer products run as float products, in runs so short that every partial sum is a whole number that
// f32 holds. Where that takes too many runs, f64 holds the whole sum.
#include "composite/quantization.h"

#include "base/integer.h"
#include "composite/composite.h"

enum { LARGEST_EXACT_F32 = 1 << 24, MOST_RUNS = 16, ALWAYS_EXACT_DEPTH = 256 };

Node *nd_centred(Quantized x, tg_dtype dtype) {
  Node *values = op_cast(x.integers, dtype);
  return x.zero ? nd_sub(values, nd_broadcast_to(op_cast(x.zero, dtype), &values->shape)) : values;
}

Node *nd_to_steps(Node *steps, Node *zero, tg_dtype dtype) {
  Node *whole = op_unary(OP_ROUND, nd_widen(steps));
  return op_cast(zero ? nd_add(whole, nd_broadcast_to(op_cast(zero, whole->dtype), &whole->shape)) : whole,
                 dtype);
}

static void require_bytes(Quantized x) {
  tg_dtype dtype = x.integers->dtype;
  if (dtype != TG_I8 && dtype != TG_U8)
    raise_error(TG_ERROR_DTYPE, "expected 8-bit integers, got %s", node_type_text(x.integers));
  if (x.zero && x.zero->dtype != dtype)
    raise_error(TG_ERROR_DTYPE, "the zero point of %s cannot be %s", node_type_text(x.integers),
                node_type_text(x.zero));
}

static int64_t largest_distance(Quantized x) {
  tg_dtype dtype = x.integers->dtype;
  int64_t low = scalar_lowest(dtype).i, high = scalar_highest(dtype).i;
  Scalar zero = {0};
  if (x.zero && !node_uniform_value(x.zero, &zero)) return high - low;
  return max_i64(high - zero.i, zero.i - low);
}

// Through i64, so that a sum too large for i32 wraps. A convolution's may be off by a rounding error.
static Node *whole_of_f64(Node *sums) { return op_cast(op_cast(op_unary(OP_ROUND, sums), TG_I64), TG_I32); }

Node *nd_integer_matmul(Quantized a, Quantized b) {
  require_bytes(a);
  require_bytes(b);
  require_rank(a.integers, "the left operand", 1, MAX_RANK);
  require_rank(b.integers, "the right operand", 1, MAX_RANK);
  Graph *graph = a.integers->graph;
  int depth_axis = b.integers->shape.rank > 1 ? -2 : -1;
  Expr depth = node_size(b.integers, depth_axis);
  int64_t run = LARGEST_EXACT_F32 / (largest_distance(a) * largest_distance(b)) / ALWAYS_EXACT_DEPTH *
                ALWAYS_EXACT_DEPTH;
  bool fits_f32 = expr_is_constant(depth) && depth->value > 0 && depth->value <= MOST_RUNS * run;
  Node *left = nd_centred(a, fits_f32 ? TG_F32 : TG_F64), *right = nd_centred(b, left->dtype), *sum = NULL;
  if (!fits_f32) return whole_of_f64(nd_matmul(left, right));

  Shape shape = left->shape;
  shape.sizes[shape.rank - 1] = depth;
  left = nd_conform(left, "the left operand", &shape);
  for (int64_t done = 0; done < depth->value; done += run) {
    Expr start = graph_integer(graph, done), count = graph_integer(graph, min_i64(run, depth->value - done));
    Node *rows = nd_part(left, -1, start, count);
    Node *part = op_cast(nd_matmul(rows, nd_part(right, depth_axis, start, count)), TG_I32);
    sum = sum ? nd_add(sum, part) : part;
  }
  return sum;
}

// The compiler leaves a convolution that shallow a plain sum of products; deeper ones it may transform.
Node *nd_integer_conv(Quantized image, Quantized filters, const WindowOptions *window, int64_t groups) {
  require_bytes(image);
  require_bytes(filters);
  const Shape *shape = &filters.integers->shape;
  require_rank(filters.integers, "the filters", 3, MAX_RANK);
  Shape one_filter = shape_of(shape->pool, shape->sizes + 1, shape->rank - 1);
  tg_dtype dtype = shape_count(&one_filter)->bounds.high <= ALWAYS_EXACT_DEPTH ? TG_F32 : TG_F64;
  Node *centred = nd_centred(image, dtype),
       *sums = nd_conv(centred, nd_centred(filters, dtype), NULL, window, groups);
  return dtype == TG_F32 ? op_cast(sums, TG_I32) : whole_of_f64(sums);
}
