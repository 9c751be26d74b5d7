// Attention, with whatever is done to its scores, is one step whose scores never reach memory.
#include <math.h>
#include <string.h>

#include "support/model.h"

static tg_tensor *queries, *keys, *values;

static void open_with_heads(int key_heads) {
  model_open();
  model.options.threads = 2;
  queries = model_input("q", TG_F32, "batch, 4, seq, 24");
  keys = model_input("k", TG_F32, arena_format(&model.arena, "batch, %d, past + seq, 24", key_heads));
  values = model_input("v", TG_F32, arena_format(&model.arena, "batch, %d, past + seq, 20", key_heads));
}

static void open_plain(void) { open_with_heads(4); }
static void open_grouped(void) { open_with_heads(2); }

TestSuite(attention, .init = open_plain, .fini = model_close);
TestSuite(grouped_attention, .init = open_grouped, .fini = model_close);

static size_t working_bytes_at(const char *symbols) {
  model_feed(symbols);
  model_run();
  return tg_call_working_bytes(model.call);
}

static void check(tg_tensor *result) {
  model_compile(TG_LIST(result));
  model_check(
      "batch=0 seq=2 past=0, batch=1 seq=0 past=3, batch=1 seq=1 past=0, batch=2 seq=1 past=270,"
      "batch=3 seq=7 past=2, batch=1 seq=110 past=0",
      1e-5);
  const char *schedules = model_schedules(), *step = strstr(schedules, "attention");
  cr_expect(step && !strstr(step + 1, "attention") && !strstr(schedules, "contraction"), "%s", schedules);
  size_t shorter = working_bytes_at("batch=1 seq=1024 past=0");
  size_t longer = working_bytes_at("batch=1 seq=2048 past=0");
  cr_expect_leq(longer, shorter * 9 / 4, "%zu bytes, then %zu: %s", shorter, longer, schedules);
  cr_expect_lt(longer, 2048 * 2048, "%zu bytes: %s", longer, schedules);
}

static void check_with(tg_attention_options options) {
  options.size = sizeof options;
  check(tg_attention(queries, keys, values, &options));
}

static tg_tensor *positions(const char *start) {
  return tg_arange(model.context, TG_I64, tg_expr_parse(model.context, start),
                   tg_expr_parse(model.context, "past + seq"), NULL);
}

// How far each key lies behind each query.
static tg_tensor *distances(void) {
  return tg_sub(tg_unsqueeze(positions("past"), TG_AXES(1)), positions("0"));
}

Test(attention, plain) { check_with((tg_attention_options){0}); }
Test(attention, causal) { check_with((tg_attention_options){.causal = true}); }
Test(attention, soft_capped) { check_with((tg_attention_options){.causal = true, .soft_cap = 0.5}); }
Test(grouped_attention, causal) { check_with((tg_attention_options){.causal = true}); }

Test(attention, alibi) {
  tg_tensor *slopes = tg_abs(model_weights(TG_SIZES(4, 1, 1), 100));
  check_with(
      (tg_attention_options){.causal = true, .mask = tg_mul(tg_neg(slopes), tg_cast(distances(), TG_F32))});
}

Test(attention, sliding_window) {
  check_with(
      (tg_attention_options){.causal = true, .mask = tg_less(distances(), tg_integer(model.context, 5))});
}

// The first queries of a padded row see no key at all.
static void check_left_padding(void) {
  tg_tensor *padding =
      tg_mul(model_input("padding", TG_I64, "batch, 1, 1, 1"), tg_integer(model.context, 40));
  check_with((tg_attention_options){.causal = true, .mask = tg_greater_equal(positions("0"), padding)});
}

Test(attention, left_padding) { check_left_padding(); }
Test(grouped_attention, left_padding) { check_left_padding(); }

Test(attention, a_mask_from_data) {
  check_with((tg_attention_options){.mask = model_input("mask", TG_BOOL, "batch, 1, seq, past + seq")});
}

Test(attention, written_out_with_a_filter_for_nan) {
  tg_tensor *scores = tg_matmul(tg_mul(queries, tg_scalar(model.context, 0.2)), tg_swap_axes(keys, -1, -2));
  tg_tensor *seen = tg_greater(distances(), tg_integer(model.context, 0));
  tg_tensor *shares = tg_softmax(tg_where(seen, scores, tg_scalar(model.context, -INFINITY)), -1);
  check(tg_matmul(tg_where(tg_is_nan(shares), tg_scalar(model.context, 0), shares), values));
}
