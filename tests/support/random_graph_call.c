// Inputs for a random graph, the check of its outputs, and its text for when that fails.
#include <inttypes.h>
#include <math.h>

#include "support/random_graph_steps.h"

// Mostly small, with enough round numbers to make ties and zeros, and enough wide integers to wrap.
static Scalar draw_element(uint64_t *state, tg_dtype dtype) {
  uint64_t kind = draw_bits(state) % 8, bits = draw_bits(state);
  if (dtype_is_float(dtype))
    return (Scalar){.f = kind ? (double)bits * 0x1p-62 - 2 : (double)(bits % 9) / 2 - 2};
  if (dtype == TG_BOOL) return (Scalar){.u = bits & 1};
  if (kind) return (Scalar){.i = (int64_t)(bits % 19) - (dtype_is_signed(dtype) ? 9 : 0)};
  if (bits % 4) return (Scalar){.u = draw_bits(state)};
  return bits % 8 ? scalar_lowest(dtype) : scalar_highest(dtype);
}

const void *draw_elements(Arena *arena, uint64_t *state, tg_dtype dtype, int64_t count) {
  char *elements = arena_allocate(arena, (size_t)count, (size_t)dtype_bytes(dtype));
  for (int64_t i = 0; i < count; i++)
    scalar_store(dtype, elements + i * dtype_bytes(dtype), draw_element(state, dtype));
  return elements;
}

static int64_t count_of(const Dense *dense) {
  int64_t count = 1;
  for (int axis = 0; axis < dense->rank; axis++) count *= dense->sizes[axis];
  return count;
}

static Dense draw_input(Arena *arena, uint64_t *state, const Node *input, const Bindings *symbols) {
  Dense dense = {.dtype = input->dtype, .rank = input->shape.rank};
  for (int axis = 0; axis < dense.rank; axis++)
    dense.sizes[axis] = expr_evaluate(node_size(input, axis), symbols);
  dense.data = draw_elements(arena, state, dense.dtype, count_of(&dense));
  return dense;
}

RandomCall *random_call_new(Arena *arena, const RandomGraph *random, const int64_t *sizes, uint64_t seed) {
  RandomCall *call = NEW(arena, RandomCall);
  call->random = random;
  for (int i = 0; i < RANDOM_SYMBOLS; i++) call->sizes[i] = sizes[i];
  call->inputs = NEW_ARRAY(arena, Dense, random->inputs.count);
  ReferenceCall reference = {random->inputs.items, call->inputs, random->inputs.count,
                             .symbols = {random->symbols, call->sizes, RANDOM_SYMBOLS, NULL}};
  for (int i = 0; i < random->inputs.count; i++)
    call->inputs[i] = draw_input(arena, &seed, random->inputs.items[i], &reference.symbols);
  int count = random->outputs.count;
  Node **wanted = NEW_ARRAY(arena, Node *, 2 * count);
  for (int i = 0; i < count; i++) {
    wanted[i] = random->outputs.items[i];
    wanted[count + i] = random->tolerances.items[i] ? random->tolerances.items[i] : wanted[i];
  }
  call->expected = NEW_ARRAY(arena, Dense, 2 * count);
  call->tolerances = call->expected + count;
  reference_evaluate(arena, &reference, wanted, 2 * count, call->expected);
  for (int i = 0; i < count; i++)
    if (!random->tolerances.items[i]) call->tolerances[i] = (Dense){0};
  return call;
}

static Scalar element_of(const Dense *dense, int64_t i) {
  return scalar_load(dense->dtype, (const char *)dense->data + i * dtype_bytes(dense->dtype));
}

// A tolerance that is not finite says that nothing is known, as after an overflow.
static bool is_close(double expected, double actual, double tolerance) {
  return expected == actual || (isnan(expected) && isnan(actual)) || !isfinite(tolerance) ||
         fabs(expected - actual) <= tolerance;
}

static const char *check_element(Arena *arena, const RandomCall *call, int output, const Dense *actual,
                                 int64_t i) {
  Scalar expected = element_of(&call->expected[output], i), got = element_of(actual, i);
  if (!dtype_is_float(actual->dtype))
    return got.i == expected.i ? NULL : arena_format(arena, "%" PRId64 ", not %" PRId64, got.i, expected.i);
  double tolerance = call->tolerances[output].data ? element_of(&call->tolerances[output], i).f : 0;
  if (is_close(expected.f, got.f, tolerance)) return NULL;
  return arena_format(arena, "%.17g, not %.17g within %g", got.f, expected.f, tolerance);
}

const char *random_call_check(Arena *arena, const RandomCall *call, int output, const Dense *actual) {
  const Dense *expected = &call->expected[output];
  const char *where = arena_format(arena, "output %d at n = %" PRId64 ", m = %" PRId64 ", k = %" PRId64,
                                   output, call->sizes[0], call->sizes[1], call->sizes[2]);
  bool same_type = actual->dtype == expected->dtype && actual->rank == expected->rank;
  for (int axis = 0; same_type && axis < actual->rank; axis++)
    same_type = actual->sizes[axis] == expected->sizes[axis];
  if (!same_type)
    return arena_format(arena, "%s is not %s", where, node_type_text(call->random->outputs.items[output]));
  for (int64_t i = 0, count = count_of(expected); i < count; i++) {
    const char *difference = check_element(arena, call, output, actual, i);
    if (difference) return arena_format(arena, "%s: element %" PRId64 " is %s", where, i, difference);
  }
  return NULL;
}

static void append_attributes(Text *text, const Node *node) {
  const Attributes *attributes = &node->attributes;
  if (node->op == OP_INPUT) text_append(text, " %s", attributes->name);
  if (node->op == OP_FORMULA) text_append(text, " %s", expr_text(text->arena, attributes->formula));
  if (attributes->combine) text_append(text, " by %s", op_traits[attributes->combine].name);
  if (attributes->axes) text_append(text, " axes %#x", attributes->axes);
  if (attributes->axis) text_append(text, " axis %d", attributes->axis);
  if (node->op == OP_CONV) text_append(text, " groups %" PRId64, attributes->conv.groups);
  for (int i = 0; node->op == OP_CONV && i < node->shape.rank - 2; i++)
    text_append(text, ", stride %" PRId64 " dilation %" PRId64 " before %s", attributes->conv.strides[i],
                attributes->conv.dilations[i], expr_text(text->arena, attributes->conv.before[i]));
  if (node_class(node) != CLASS_MOVEMENT || node->op == OP_RESHAPE || node->op == OP_EXPAND) return;
  View view = node_view(node);
  for (int axis = 0; axis < view.source.rank; axis++)
    text_append(text, "%s%s", axis ? ", " : " at ", expr_text(text->arena, view.indices[axis]));
}

const char *random_graph_text(Arena *arena, const RandomGraph *random) {
  Text text = {.arena = arena};
  NodeList live = graph_live_nodes(arena, random->outputs.items, random->outputs.count);
  FOR_EACH (item, &live) {
    const Node *node = *item;
    text_append(&text, "%%%d: %s = %s", node->id, node_type_text(node), op_traits[node->op].name);
    for (int i = 0; i < node->operand_count; i++) text_append(&text, " %%%d", node->operands[i]->id);
    append_attributes(&text, node);
    text_append(&text, "\n");
  }
  for (int i = 0; i < random->outputs.count; i++)
    text_append(&text, "output %d: %%%d\n", i, random->outputs.items[i]->id);
  return text_string(&text);
}
