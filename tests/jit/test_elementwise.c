// Every elementwise primitive in every dtype, on special values, against scalar_apply.
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "jit/harness.h"
#include "ops/halves.h"
#include "support/trapped_test.h"

// clang-format off
static const double floats[] = {
    0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 3, 0.1, 100, 127.5, -128.5, 255.9, 65504, 65520, 0x1p-14, 0x1p-24,
    0x1p-25, 0x1.8p-24, 0x1p-149, FLT_MIN, DBL_TRUE_MIN, 0x1.01p0, 0x1.03p0, 0x1.002p0, 0x1.fffffep22, 0x1p31,
    -0x1p31, 0x1p32, 0x1p63, -0x1p63, 0x1p64, FLT_MAX, -DBL_MAX, INFINITY, -INFINITY, NAN};
static const int64_t integers[] = {
    0, 1, -1, 2, -2, 3, 7, 8, -9, 15, 16, 31, 32, 63, 64, 127, -128, 255, 257, 2049, 32767, -32768, 65520,
    (1 << 24) + 1, INT32_MAX, INT32_MIN, UINT32_MAX, (1LL << 53) + 1, (1LL << 60) + (1LL << 36) + 1, INT64_MAX,
    INT64_MIN, INT64_MIN + (1LL << 39) + 1};
// clang-format on

// The two inputs hold every pair.
static Dense special_values(Arena *arena, tg_dtype dtype, bool is_second) {
  int count = dtype_is_float(dtype) ? COUNT_OF(floats) : COUNT_OF(integers), bytes = dtype_bytes(dtype);
  char *data = NEW_ARRAY(arena, char, (int64_t)count *count *bytes);
  for (int64_t i = 0; i < (int64_t)count * count; i++) {
    int64_t at = is_second ? i % count : i / count;
    Scalar value = dtype_is_float(dtype) ? (Scalar){.f = floats[at]} : (Scalar){.i = integers[at]};
    scalar_store(dtype, data + i * bytes, value);
    if (dtype == TG_BOOL) data[i] = (char)integers[at];  // any value but 0 is true
  }
  return (Dense){dtype, 1, {(int64_t)count * count}, data};
}

static NodeList every_result(Arena *arena, Node *a, Node *b) {
  NodeList results = {0};
  for (Op op = OP_NEG; op < OP_WHERE; op++) {
    if (op_traits[op].dtype_kinds & (int)dtype_traits[a->dtype].kind)
      PUSH(arena, &results, op_traits[op].operand_count == 1 ? op_unary(op, a) : op_binary(op, a, b));
  }
  PUSH(arena, &results, op_where(op_binary(OP_LESS, a, b), a, b));
  for (tg_dtype to = 0; to <= TG_F64; to++) {
    if (to == a->dtype) continue;
    PUSH(arena, &results, op_cast(a, to));
    if (to != TG_BOOL && a->dtype != TG_BOOL && dtype_bytes(to) == dtype_bytes(a->dtype))
      PUSH(arena, &results, op_bitcast(a, to));
  }
  return results;
}

static Scalar element(const Dense *dense, int64_t i) {
  return scalar_load(dense->dtype, (const char *)dense->data + i * dtype_bytes(dense->dtype));
}

static Scalar evaluate(const Node *node, const Dense *inputs, int64_t i) {
  if (node->op == OP_INPUT) return element(&inputs[node->attributes.name[0] - 'a'], i);
  Scalar operands[3];
  for (int j = 0; j < node->operand_count; j++) operands[j] = evaluate(node->operands[j], inputs, i);
  return scalar_apply(node->op, node->operands[node->operand_count - 1]->dtype, node->dtype, operands);
}

// Elementary functions may be a few places off; test_math.c is stricter with f32.
static bool is_right(Node *node, Scalar got, Scalar expected) {
  static const double last_place[] = {[TG_F16] = 0x1p-10, [TG_BF16] = 0x1p-7, [TG_F32] = 0x1p-20, 0x1p-51};
  if (got.u == expected.u) return true;
  if (!dtype_is_float(node->dtype)) return false;
  if (isnan(got.f) && isnan(expected.f)) return true;
  Op op = node_unrounded(node)->op;
  if (op == OP_MIN || op == OP_MAX) return got.f == expected.f;  // either zero may win
  bool is_elementary = (op >= OP_EXP && op <= OP_COS) || op == OP_POW;
  return is_elementary && isfinite(expected.f) && signbit(got.f) == signbit(expected.f) &&
         fabs(got.f - expected.f) <= fabs(expected.f) * last_place[node->dtype];
}

static const char *scalar_text(Arena *arena, tg_dtype dtype, Scalar value) {
  return dtype_is_float(dtype) ? arena_format(arena, "%a", value.f)
                               : arena_format(arena, "%" PRId64, value.i);
}

static void check_result(Arena *arena, Node *node, const Dense *inputs, const Dense *output) {
  tg_dtype dtype = inputs->dtype;
  for (int64_t i = 0; i < output->sizes[0]; i++) {
    Scalar got = element(output, i), expected = evaluate(node, inputs, i);
    if (is_right(node, got, expected)) continue;
    cr_expect_fail("%s from %s to %s, of %s and %s: %s, not %s", op_traits[node->op].name, dtype_name(dtype),
                   dtype_name(node->dtype), scalar_text(arena, dtype, element(&inputs[0], i)),
                   scalar_text(arena, dtype, element(&inputs[1], i)), scalar_text(arena, node->dtype, got),
                   scalar_text(arena, node->dtype, expected));
    return;
  }
}

static void check_dtypes(Arena *arena, Flavour flavour, uint64_t dtypes) {
  for (tg_dtype dtype = 0; dtype <= TG_F64; dtype++, arena_free(arena)) {
    if (!(dtypes & bit(dtype))) continue;
    Graph *graph = graph_new(arena);
    Shape shape = shape_of(graph->pool, TG_ITEMS(Expr, expr_symbol(graph->pool, "n")));
    Node *ends[] = {op_input(graph, "a", dtype, &shape), op_input(graph, "b", dtype, &shape)};
    NodeList results = every_result(arena, ends[0], ends[1]);
    Dense inputs[] = {special_values(arena, dtype, false), special_values(arena, dtype, true)};
    Dense *outputs = NEW_ARRAY(arena, Dense, results.count);
    tg_program *program = compile_nodes(arena, &(NodeList){ends, 2, 2}, &results, flavour);
    run_guarded(arena, program, inputs, ENDS_AT_GUARD, outputs);
    for (int i = 0; i < results.count; i++) check_result(arena, results.items[i], inputs, &outputs[i]);
  }
}

TrappedTest(elementwise, on_this_machine) { check_dtypes(arena, FLAVOUR_NATIVE, UINT64_MAX); }
TrappedTest(elementwise, on_the_baseline) { check_dtypes(arena, FLAVOUR_BASELINE, UINT64_MAX); }

// A driver takes long over so many kernels, so only a longer run has them all.
TrappedTest(opencl, elementwise) {
  check_dtypes(arena, FLAVOUR_OPENCL_GPU, getenv("TGJIT_TEST_SEEDS") ? UINT64_MAX : bit(TG_I8) | bit(TG_F16));
}
