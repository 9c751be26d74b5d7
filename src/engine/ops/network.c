// The public products, norms, attention and recurrent layers.
#include "base/integer.h"
#include "engine/ops/ops.h"

static Node *build_linear(Application *a) {
  return nd_linear(a->operands[0], a->operands[1], a->operands[2]);
}

static Node *build_einsum(Application *a) {
  return nd_einsum(a->values[0].text, a->operands, a->operand_count);
}

static AxisSet given_axis(const Application *a) {
  return one_axis(a->values[0].integer, a->operands[0]->shape.rank);
}

static AxisSet given_axis_and_later(const Application *a) {
  int rank = a->operands[0]->shape.rank;
  return axes_from(resolve_axis(a->values[0].integer, rank), rank);
}

static Node *build_softmax(Application *a) { return nd_softmax(a->operands[0], given_axis(a)); }
static Node *build_log_softmax(Application *a) { return nd_log_softmax(a->operands[0], given_axis(a)); }

static Node *build_layer_norm(Application *a) {
  return nd_layer_norm(a->operands[0], a->operands[1], a->operands[2], given_axis_and_later(a),
                       a->values[1].number);
}

static Node *build_rms_norm(Application *a) {
  return nd_rms_norm(a->operands[0], a->operands[1], given_axis_and_later(a), a->values[1].number);
}

static Node *build_batch_norm(Application *a) {
  Node *mean = a->operands[1], *variance = a->operands[2], *scale = a->operands[3], *bias = a->operands[4];
  return nd_batch_norm(a->operands[0], scale, bias, mean, variance, a->values[0].number);
}

static Node *build_group_norm(Application *a) {
  return nd_group_norm(a->operands[0], a->operands[1], a->operands[2], a->values[0].integer,
                       a->values[1].number);
}

static Node *build_instance_norm(Application *a) {
  return nd_instance_norm(a->operands[0], a->operands[1], a->operands[2], a->values[0].number);
}

static Node *build_attention(Application *a) {
  Node *queries = a->operands[0], *keys = a->operands[1];
  AttentionOptions options = {a->operands[3], .scale = a->values[1].number, .soft_cap = a->values[2].number};
  // Lower ranks are nd_attention's to refuse.
  if (a->values[0].integer && queries->shape.rank >= 2 && keys->shape.rank >= 2)
    options.causal_offset = expr_sub(node_size(keys, -2), node_size(queries, -2));
  return nd_attention(queries, keys, a->operands[2], &options);
}

// The operands and the attribute that all recurrent layers share.
static Recurrence recurrence_of(const Application *a) {
  Node **operands = a->operands;
  return (Recurrence){.x = operands[0],
                      .input_weights = operands[1],
                      .recurrent_weights = operands[2],
                      .input_bias = operands[3],
                      .recurrent_bias = operands[4],
                      .lengths = operands[5],
                      .initial_hidden = operands[6],
                      .reverse = a->values[0].integer};
}

static Node *recurrent_results(Application *a, RecurrentResult result) {
  add_result(a, result.hidden);
  if (result.cell) add_result(a, result.cell);
  return result.sequence;
}

static Node *build_lstm(Application *a) {
  Recurrence recurrence = recurrence_of(a);
  recurrence.initial_cell = a->operands[7];
  recurrence.peepholes = a->operands[8];
  return recurrent_results(a, nd_lstm(&recurrence));
}

static Node *build_gru(Application *a) {
  Recurrence recurrence = recurrence_of(a);
  recurrence.linear_before_reset = a->values[1].integer;
  return recurrent_results(a, nd_gru(&recurrence));
}

static Node *build_rnn(Application *a) {
  Recurrence recurrence = recurrence_of(a);
  return recurrent_results(a, nd_rnn(&recurrence));
}

#define AXIS {"axis", TG_ATTRIBUTE_INTEGER, OPTIONAL, -1}
#define EPSILON {"epsilon", TG_ATTRIBUTE_NUMBER, OPTIONAL, 1e-5}
#define FLAG(name) {name, TG_ATTRIBUTE_FLAG, OPTIONAL, false}
#define RECURRENT_OPERANDS \
  "x", "input_weights", "recurrent_weights", "input_bias", "recurrent_bias", "lengths", "initial_hidden"

const tg_op network_ops[] = {
    {"matmul", build_binary, {"a", "b"}, .binary = nd_matmul},
    {"linear", build_linear, {"x", "weights", "bias"}, .optional_operands = 1},
    {"einsum", build_einsum, {"operands"}, {{"equation", TG_ATTRIBUTE_TEXT}}, .is_variadic = true},
    {"softmax", build_softmax, {"x"}, {AXIS}},
    {"log_softmax", build_log_softmax, {"x"}, {AXIS}},
    {"layer_norm", build_layer_norm, {"x", "scale", "bias"}, {AXIS, EPSILON}, .optional_operands = 2},
    {"rms_norm", build_rms_norm, {"x", "scale"}, {AXIS, EPSILON}, .optional_operands = 1},
    {"batch_norm",
     build_batch_norm,
     {"x", "mean", "variance", "scale", "bias"},
     {EPSILON},
     .optional_operands = 2},
    {"group_norm",
     build_group_norm,
     {"x", "scale", "bias"},
     {{"groups", TG_ATTRIBUTE_INTEGER}, EPSILON},
     .optional_operands = 2},
    {"instance_norm", build_instance_norm, {"x", "scale", "bias"}, {EPSILON}, .optional_operands = 2},
    {"attention",
     build_attention,
     {"queries", "keys", "values", "mask"},
     {FLAG("causal"),
      {"scale", TG_ATTRIBUTE_NUMBER, OPTIONAL, 0},
      {"soft_cap", TG_ATTRIBUTE_NUMBER, OPTIONAL, 0}},
     .optional_operands = 1,
     .apart = 1 << 3},
    {"lstm",
     build_lstm,
     {RECURRENT_OPERANDS, "initial_cell", "peepholes"},
     {FLAG("reverse")},
     .optional_operands = 6,
     .apart = 1 << 5},
    {"gru",
     build_gru,
     {RECURRENT_OPERANDS},
     {FLAG("reverse"), FLAG("linear_before_reset")},
     .optional_operands = 4,
     .apart = 1 << 5},
    {"rnn", build_rnn, {RECURRENT_OPERANDS}, {FLAG("reverse")}, .optional_operands = 4, .apart = 1 << 5},
    {0},
};

// ---- Typed functions ----

tg_tensor *tg_matmul(tg_tensor *a, tg_tensor *b) { return apply_op("matmul", TG_LIST(a, b), NO_ATTRIBUTES); }

tg_tensor *tg_linear(tg_tensor *x, tg_tensor *weights, tg_tensor *bias) {
  return apply_op("linear", TG_LIST(x, weights, bias), NO_ATTRIBUTES);
}

tg_tensor *tg_einsum(const char *equation, tg_tensor *const *operands, int count) {
  return apply_op("einsum", operands, count, GIVEN(given_text(equation)));
}

tg_tensor *tg_softmax(tg_tensor *x, int axis) {
  return apply_op("softmax", TG_LIST(x), GIVEN(given_integer(axis)));
}

tg_tensor *tg_log_softmax(tg_tensor *x, int axis) {
  return apply_op("log_softmax", TG_LIST(x), GIVEN(given_integer(axis)));
}

tg_tensor *tg_layer_norm(tg_tensor *x, tg_tensor *scale, tg_tensor *bias, int axis, double epsilon) {
  return apply_op("layer_norm", TG_LIST(x, scale, bias), GIVEN(given_integer(axis), given_number(epsilon)));
}

tg_tensor *tg_rms_norm(tg_tensor *x, tg_tensor *scale, int axis, double epsilon) {
  return apply_op("rms_norm", TG_LIST(x, scale), GIVEN(given_integer(axis), given_number(epsilon)));
}

tg_tensor *tg_batch_norm(tg_tensor *x, tg_tensor *mean, tg_tensor *variance, tg_tensor *scale,
                         tg_tensor *bias, double epsilon) {
  return apply_op("batch_norm", TG_LIST(x, mean, variance, scale, bias), GIVEN(given_number(epsilon)));
}

tg_tensor *tg_group_norm(tg_tensor *x, tg_tensor *scale, tg_tensor *bias, int groups, double epsilon) {
  return apply_op("group_norm", TG_LIST(x, scale, bias), GIVEN(given_integer(groups), given_number(epsilon)));
}

tg_tensor *tg_instance_norm(tg_tensor *x, tg_tensor *scale, tg_tensor *bias, double epsilon) {
  return apply_op("instance_norm", TG_LIST(x, scale, bias), GIVEN(given_number(epsilon)));
}

tg_tensor *tg_attention(tg_tensor *queries, tg_tensor *keys, tg_tensor *values,
                        const tg_attention_options *options) {
  tg_attention_options own;
  if (!copy_options(&own, sizeof own, options)) return refuse_options("attention", queries);
  return apply_op("attention", TG_LIST(queries, keys, values, own.mask),
                  GIVEN(given_integer(own.causal), given_number(own.scale), given_number(own.soft_cap)));
}

static tg_tensor *apply_recurrent(const char *name, tg_tensor *x, tg_tensor *input_weights,
                                  tg_tensor *recurrent_weights, const tg_recurrent_options *options) {
  tg_recurrent_options own;
  if (!copy_options(&own, sizeof own, options)) return refuse_options(name, x);
  // What only an LSTM takes is left off where it is not set, so that the others refuse it where it is.
  tg_tensor *operands[] = {
      x,           input_weights,      recurrent_weights, own.input_bias, own.recurrent_bias,
      own.lengths, own.initial_hidden, own.initial_cell,  own.peepholes};
  int count = COUNT_OF(operands) - (own.initial_cell || own.peepholes ? 0 : 2);
  return apply_op(name, operands, count,
                  GIVEN(given_integer(own.reverse), given_integer(own.linear_before_reset)));
}

tg_tensor *tg_lstm(tg_tensor *x, tg_tensor *input_weights, tg_tensor *recurrent_weights,
                   const tg_recurrent_options *options) {
  return apply_recurrent("lstm", x, input_weights, recurrent_weights, options);
}

tg_tensor *tg_gru(tg_tensor *x, tg_tensor *input_weights, tg_tensor *recurrent_weights,
                  const tg_recurrent_options *options) {
  return apply_recurrent("gru", x, input_weights, recurrent_weights, options);
}

tg_tensor *tg_rnn(tg_tensor *x, tg_tensor *input_weights, tg_tensor *recurrent_weights,
                  const tg_recurrent_options *options) {
  return apply_recurrent("rnn", x, input_weights, recurrent_weights, options);
}
