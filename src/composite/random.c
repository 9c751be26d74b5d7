// Random numbers: a hash of each element's position, keyed by the draw.
#include "composite/random.h"

#include <math.h>

#include "base/integer.h"
#include "composite/composite.h"
#include "context/operation.h"
#include "ops/copy.h"
#include "ops/marker.h"

static Node *with_word(Op op, Node *bits, uint64_t word) {
  return nd_binary(op, bits, op_scalar(bits->graph, TG_U64, (Scalar){.u = word}));
}

static Node *xor_shift(Node *bits, int count) {
  return nd_binary(OP_XOR, bits, with_word(OP_SHIFT_RIGHT, bits, count));
}

// SplitMix64's output for the state `counter` times its increment.
static Node *scramble(Node *counter) {
  Node *bits = with_word(OP_MUL, counter, 0x9e3779b97f4a7c15U);
  bits = with_word(OP_MUL, xor_shift(bits, 30), 0xbf58476d1ce4e5b9U);
  bits = with_word(OP_MUL, xor_shift(bits, 27), 0x94d049bb133111ebU);
  return xor_shift(bits, 31);
}

// A seed for this call alone. All that draw in one call assign the same new count.
static Node *advance(Node *generator) {
  Graph *graph = generator->graph;
  if (generator->dtype != TG_U64)
    raise_error(TG_ERROR_DTYPE, "a generator is u64, not %s", node_type_text(generator));
  Node *state = nd_conform_vector(generator, "the generator", graph_integer(graph, GENERATOR_WORDS));
  Node *next = nd_add(
      state, op_constant(graph, TG_U64, &state->shape, (uint64_t[GENERATOR_WORDS]){[GENERATOR_CALLS] = 1}));
  op_assign(generator, next);
  AssignmentList *made = &graph->layer->assignments;
  made->items[made->count - 1].advances_generator = true;
  Node *seed = scramble(nd_pick(state, 0, graph_integer(graph, GENERATOR_SEED)));
  return nd_add(seed, scramble(nd_plus(nd_pick(state, 0, graph_integer(graph, GENERATOR_CALLS)), 1)));
}

static Node *random_bits(Graph *graph, const Shape *shape, Draw draw) {
  Node *seed = draw.generator ? advance(draw.generator) : draw.live_seed;
  if (!seed) seed = op_scalar(graph, TG_U64, (Scalar){.u = draw.seed});
  Node *number = op_scalar(graph, TG_U64, (Scalar){.u = draw.number});
  if (draw.first_number) number = nd_add(number, draw.first_number);
  require_sizes(graph, shape);
  Expr indices[MAX_RANK];
  for (int axis = 0; axis < shape->rank; axis++) indices[axis] = shape_index(shape, axis);
  Node *position = nd_formula(graph, TG_U64, shape, shape_flatten(shape, indices));
  Node *key = scramble(nd_binary(OP_XOR, scramble(op_unary(OP_NOT, seed)), number));
  return scramble(nd_binary(OP_XOR, position, op_key(key)));
}

Node *nd_vary_key(Node *key, Node *salt) {
  return op_key(scramble(nd_add(key, scramble(op_unary(OP_NOT, op_cast(salt, TG_U64))))));
}

// In [0, 1), in f64 for f64 and else in f32, with as many bits as that holds.
static Node *unit_interval(Node *bits, tg_dtype dtype) {
  bool is_double = dtype == TG_F64;
  int precision = is_double ? 53 : 24;
  Node *whole = op_cast(with_word(OP_SHIFT_RIGHT, bits, 64 - precision), is_double ? TG_I64 : TG_I32);
  return nd_times(op_cast(whole, is_double ? TG_F64 : TG_F32), ldexp(1, -precision));
}

static Node *uniform_floats(Node *bits, tg_dtype dtype, double low, double high) {
  // Weighing the ends cannot overflow, as high - low can.
  Node *share = unit_interval(bits, dtype);
  Node *rest = nd_sub(nd_number(share, 1), share);
  Node *x = op_rounded(nd_add(nd_times(rest, low), nd_times(share, high)), dtype);
  Node *first = nd_scalar(x->graph, dtype, low), *end = nd_scalar(x->graph, dtype, high);
  // Rounding may leave the range.
  Node *inside = nd_logical(OP_AND, nd_less_equal(first, x), nd_less(x, end));
  return nd_where(inside, x, first);
}

static Node *uniform_integers(Node *bits, tg_dtype dtype, double low, double high) {
  double first = ceil(low), end = ceil(high);
  double lowest = scalar_cast(scalar_lowest(dtype), dtype, TG_F64).f;
  double highest = scalar_cast(scalar_highest(dtype), dtype, TG_F64).f;
  if (first >= end || first < lowest || end > highest + 1)
    raise_error(TG_ERROR_ARGUMENT, "the range from %g to %g is empty or too wide for %s", low, high,
                dtype_name(dtype));
  if (end - first < 0x1p64) bits = with_word(OP_REM, bits, (uint64_t)(end - first));
  return nd_plus(op_cast(bits, dtype), first);
}

Node *nd_uniform(Graph *graph, tg_dtype dtype, const Shape *shape, double low, double high, Draw draw) {
  if (dtype == TG_BOOL) raise_error(TG_ERROR_DTYPE, "expected a float or integer dtype, got bool");
  if (!isfinite(low) || !isfinite(high) || low >= high)
    raise_error(TG_ERROR_ARGUMENT, "expected finite bounds with low < high, got %g and %g", low, high);
  Node *bits = random_bits(graph, shape, draw);
  return dtype_is_float(dtype) ? uniform_floats(bits, dtype, low, high)
                               : uniform_integers(bits, dtype, low, high);
}

// Distributed like the cosine of any angle: the sine of one within a quarter turn, from the word's low bits.
// There Taylor's series is as good as f32, and much cheaper than a sine that takes any angle.
static Node *projection_in_f32(Node *bits) {
  Node *whole = op_cast(op_bitcast(op_cast(bits, TG_U32), TG_I32), TG_F32);
  Node *angle = nd_times(whole, ldexp(M_PI, -32)), *square = nd_square(angle),
       *series = nd_number(angle, 1 / 39916800.);
  static const double factorials[] = {362880, 5040, 120, 6, 1};
  for (int i = 0; i < COUNT_OF(factorials); i++)
    series = nd_sub(nd_number(angle, 1 / factorials[i]), nd_mul(series, square));
  return nd_mul(series, angle);
}

// The Box-Muller transform.
Node *nd_normal(Graph *graph, tg_dtype dtype, const Shape *shape, double mean, double deviation, Draw draw) {
  if (!dtype_is_float(dtype))
    raise_error(TG_ERROR_DTYPE, "expected a float dtype, got %s", dtype_name(dtype));
  if (!(deviation >= 0))
    raise_error(TG_ERROR_ARGUMENT, "the deviation must be at least 0, not %g", deviation);
  Node *bits = random_bits(graph, shape, draw);
  Node *unit = unit_interval(bits, dtype);
  Node *radius = op_unary(OP_SQRT, nd_times(op_unary(OP_LOG, nd_sub(nd_number(unit, 1), unit)), -2));
  Node *projection = dtype == TG_F64
                         ? op_unary(OP_COS, nd_times(unit_interval(scramble(bits), dtype), 2 * M_PI))
                         : projection_in_f32(bits);
  return op_rounded(nd_plus(nd_times(nd_mul(radius, projection), deviation), mean), dtype);
}

static Node *scaled_unless(Node *is_dropped, Node *x, double factor) {
  Node *scaled = nd_times(x, factor);
  return nd_where(is_dropped, nd_number(scaled, 0), scaled);
}

// As a `where`, it would have every rule before it ask again which elements were dropped.
static void dropout_rule(const RuleUse *use, Node **gradients) {
  gradients[0] = scaled_unless(use->operands[1], use->result_gradients[0], use->rule->parameter);
}

// Zeroes each element with probability `rate` and scales the rest. The current layer advances the generator.
static Node *nd_dropout(Node *x, double rate, Node *generator) {
  // Masks are numbered within their program, far from the draws that a context numbers.
  Draw draw = {.number = (uint64_t)1 << 63, .generator = generator, .first_number = op_draw(x->graph)};
  Node *chance = unit_interval(random_bits(x->graph, &x->shape, draw), TG_F32);
  Node *operands[] = {nd_to_float(x), nd_less(chance, nd_number(chance, rate))};
  GradientRule rule = {.apply = dropout_rule, .parameter = rate < 1 ? 1 / (1 - rate) : 0};
  Node *y = scaled_unless(operands[1], operands[0], rule.parameter);
  op_with_rule(&rule, operands, 2, &y, 1);
  return y;
}

// ---- The public operations ----

static Draw next_draw(tg_context *context) {
  LayerOrigin *origin = &context->graph->layer->origin;
  if (!origin->is_random)
    *origin = (LayerOrigin){.is_random = true, .seed = context->seed, .draw = context->draws};
  return (Draw){.seed = context->seed,
                .number = context->draws++,
                .live_seed = context->replayed_seed,
                .first_number = context->replayed_draw};
}

OPERATION(randn, "Standard normal f32 random numbers: a draw that the seed fixes.", .attributes = {SHAPE}) {
  Shape shape = shape_at(use, 0);
  return nd_normal(use->graph, TG_F32, &shape, 0, 1, next_draw(use->context));
}

tg_tensor *tg_randn(tg_context *context, const char *shape) {
  return apply_source(context, &randn_row, GIVEN(given_text(shape)));
}

tg_tensor *tg_randn_sized(tg_context *context, tg_expr *const *sizes, int rank) {
  return apply_source(context, &randn_row, GIVEN(given_exprs(sizes, rank)));
}

OPERATION(normal, "Normal random numbers: a draw that the seed fixes.",
          .attributes = {DTYPE(TG_F32), SHAPE, NUMBER("mean", 0), NUMBER("deviation", 1)}) {
  Shape shape = shape_at(use, 1);
  return nd_normal(use->graph, dtype_at(use, 0), &shape, number_at(use, 2), number_at(use, 3),
                   next_draw(use->context));
}

tg_tensor *tg_normal(tg_context *context, tg_dtype dtype, const char *shape, double mean, double deviation) {
  return apply_source(
      context, &normal_row,
      GIVEN(given_integer(dtype), given_text(shape), given_number(mean), given_number(deviation)));
}

tg_tensor *tg_normal_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank, double mean,
                           double deviation) {
  return apply_source(
      context, &normal_row,
      GIVEN(given_integer(dtype), given_exprs(sizes, rank), given_number(mean), given_number(deviation)));
}

OPERATION(uniform, "Random floats or integers with low <= value < high: a draw that the seed fixes.",
          .attributes = {DTYPE(TG_F32), SHAPE, NUMBER("low", 0), NUMBER("high", 1)}) {
  Shape shape = shape_at(use, 1);
  return nd_uniform(use->graph, dtype_at(use, 0), &shape, number_at(use, 2), number_at(use, 3),
                    next_draw(use->context));
}

tg_tensor *tg_uniform(tg_context *context, tg_dtype dtype, const char *shape, double low, double high) {
  return apply_source(context, &uniform_row,
                      GIVEN(given_integer(dtype), given_text(shape), given_number(low), given_number(high)));
}

tg_tensor *tg_uniform_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank, double low,
                            double high) {
  return apply_source(
      context, &uniform_row,
      GIVEN(given_integer(dtype), given_exprs(sizes, rank), given_number(low), given_number(high)));
}

static void reset_generator(tg_context *context) {
  uint64_t state[GENERATOR_WORDS] = {[GENERATOR_SEED] = context->seed};
  if (context->generator)
    tg_variable_write(context->generator, tg_array_wrap(state, TG_U64, TG_SIZES(GENERATOR_WORDS)), NULL);
}

void tg_context_seed(tg_context *context, uint64_t seed) {
  if (!context) return;
  context->seed = seed;
  context->replayed_seed = context->replayed_draw = NULL;
  context->draws = 0;
  reset_generator(context);
}

tg_tensor *tg_context_generator(tg_context *context) {
  if (!context) return tensor_poisoned(NULL, NULL);
  if (context->generator) return tensor_pass_on(context->generator);
  tg_tensor *generator =
      apply_source(context, tg_op_find("variable_zeros"),
                   GIVEN(given_text("generator"), given_integer(TG_U64), given_integer(GENERATOR_WORDS)));
  if (generator->error) return generator;
  context->generator = tg_keep(generator);
  reset_generator(context);
  return tensor_pass_on(generator);
}

// The context's generator becomes the operand that was left out.
static Node *generator_operand(Application *use) {
  if (use->operands[1]) return variable_operand(use, 1);
  Layer *layer = use->graph->layer;
  const tg_tensor *generator = tg_context_generator(use->context);
  if (generator->error) raise_again(generator->error);
  use->graph->layer = layer;
  layer->inputs.items[1] = tensor_source(generator);
  return generator->node;
}

OPERATION(dropout, "In training, zeroes elements with probability rate and scales the rest to make up.",
          {"x", "generator"}, {NUMBER("rate", 0.5), FLAG("training", true)}, .optional_operands = 1,
          .apart = 1 << 1) {
  double rate = fraction_at(use, 0);
  if (!integer_at(use, 1) || rate == 0) return nd_to_float(use->operands[0]);
  return nd_dropout(use->operands[0], rate, generator_operand(use));
}

tg_tensor *tg_dropout(tg_tensor *x, double rate, bool training) {
  return apply_op(&dropout_row, TG_LIST(x), GIVEN(given_number(rate), given_integer(training)));
}

// A draw is one chain of nodes after its key, all made by its layer.
OPERATION(anew, "A random draw that each call makes anew, from a generator, as dropout does.",
          {"draw", "generator"}, .optional_operands = 1, .apart = 1 << 1, .yields_name = true) {
  if (!use->tensors[0]->layer->origin.is_random && use->operands[0]->op != OP_INPUT)
    raise_error(TG_ERROR_ARGUMENT, "expected a random draw, got the result of %s",
                use->tensors[0]->layer->op);
  Node *draw = use->operands[0], *seed = advance(generator_operand(use));
  NodeList nodes = graph_live_nodes(&use->context->arena, &draw, 1);
  Copier copier = copier_new(&use->context->arena, use->graph);
  FOR_EACH (node, &nodes) {
    bool follows_key = false;
    for (int i = 0; i < (*node)->operand_count; i++) {
      Node *operand = (*node)->operands[i];
      follows_key |= copy_or_itself(&copier, operand) != operand;
    }
    if ((*node)->op == OP_KEY && (*node)->layer == use->tensors[0]->layer)
      copier_set(&copier, *node, nd_vary_key(op_draw(use->graph), seed));
    if (follows_key) copier_copy_in_place(&copier, *node);
  }
  return copy_or_itself(&copier, draw);
}

tg_tensor *tg_anew(tg_tensor *draw) { return apply_op(&anew_row, TG_LIST(draw), NO_ATTRIBUTES); }
