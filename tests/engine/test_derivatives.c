// Every differentiable operation of the table, against finite differences.

#include <string.h>

#include "base/integer.h"
#include "op_cases.h"

TestSuite(derivatives, .init = model_open, .fini = model_close);

// Those that take a float and give one are tested elsewhere, or give what no gradient passes.
static const char others[] =
    " equal not_equal less less_equal greater greater_equal is_nan is_inf logical_not logical_and logical_or"
    " logical_xor bitwise_not bitwise_and bitwise_or bitwise_xor shift_left shift_right bitcast any all "
    "argmin is_finite sign_bit nonzero searchsorted is_in"
    " argmax argsort one_hot variable realize assign with grad vjp stop_gradient sgd_update adam_update"
    " anew as_scalar loop_state each_row branch_on scan while_loop cond vmap ";

static void check_case(const Case *c) {
  LIST(tg_tensor *) operands = {0}, results = {0};
  Arena *arena = &model.arena;
  for (char *rest = arena_format(arena, "%s", c->operands); rest;)
    PUSH(arena, &operands, marked_input(strsep(&rest, "|")));
  for (char *ops = arena_format(arena, "%s", c->ops); ops;) {
    tg_tensor *y = apply_case(c, strsep(&ops, " "), operands.items, operands.count);
    for (int i = 0; i < tg_result_count(y); i++)
      if (tg_tensor_dtype(tg_result(y, i)) != TG_I64)
        PUSH(arena, &results, tg_flatten(tg_result(y, i), 0, -1));
  }
  const char *what = arena_format(arena, "%s(%s; %s)", c->ops, c->operands, c->attributes);
  tg_tensor *y = tg_concat(results.items, results.count, 0);
  cr_expect_eq(check_derivatives(what, y, "n=3 m=2, n=5 m=7, n=1 m=1, n=0 m=2"), 1, "%s", what);
}

static void check_family(const char *family) {
  for (int i = 0; i < COUNT_OF(cases); i++) {
    if (strcmp(cases[i].family, family) != 0) continue;
    check_case(&cases[i]);
    model_close();
    model_open();
  }
}

Test(derivatives, of_math) { check_family("math"); }
Test(derivatives, of_movements) { check_family("movement"); }
Test(derivatives, of_indexing) { check_family("indexing"); }
Test(derivatives, of_reductions) { check_family("reduction"); }
Test(derivatives, of_fourier_transforms) { check_family("fourier"); }
Test(derivatives, of_products) { check_family("product"); }
Test(derivatives, of_norms) { check_family("norm"); }
Test(derivatives, of_images) { check_family("image"); }
Test(derivatives, of_recurrent_layers) { check_family("recurrent"); }

Test(derivatives, of_sizes_that_only_a_call_shows_to_broadcast) {
  tg_tensor *a = marked_input("n, 2, 3"), *b = marked_input("m, 3, 2"), *c = marked_input("m, 1, 1");
  cr_expect_eq(
      check_derivatives("broadcast", tg_mul(tg_matmul(a, b), c), "n=3 m=3, n=1 m=4, n=2 m=1, n=1 m=0"), 2);
}

Test(derivatives, the_cases_cover_the_table) {
  Text covered = {.arena = &model.arena};
  for (int i = 0; i < COUNT_OF(cases); i++) text_append(&covered, " %s ", cases[i].ops);
  for (int i = 0; tg_op_at(i); i++) {
    const char *word = arena_format(&model.arena, " %s ", tg_op_name(tg_op_at(i)));
    bool is_source = !tg_op_operand_name(tg_op_at(i), 0);
    cr_expect(is_source || strstr(text_string(&covered), word) || strstr(others, word), "%s has no case",
              word);
  }
}
