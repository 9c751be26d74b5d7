// What depends on constants alone is computed once, while compiling.
#include "support/model.h"

TestSuite(precompute, .init = model_open, .fini = model_close);

Test(precompute, a_costly_constant_leaves_the_call) {
  tg_tensor *table =
      tg_softmax(tg_matmul(model_weights(TG_SIZES(40, 30), 1), model_weights(TG_SIZES(30, 50), 30)), -1);
  model_compile(TG_LIST(tg_add(model_input("x", TG_F32, "n, 50, 40"), tg_transpose(table, TG_ALL_AXES))));
  model_check("n=0, n=3", 1e-5);
  expect_schedules("map");
  cr_expect_eq(model_statistic(TG_STAT_WEIGHT_BYTES), 40 * 50 * sizeof(float));
}

Test(precompute, computed_weights_are_packed) {
  tg_tensor *weights = tg_mul(tg_randn(model.context, "300, 200"), tg_scalar(model.context, 0.05));
  model_compile(TG_LIST(tg_matmul(model_input("x", TG_F32, "n, 300"), weights)));
  model_check("n=2", 1e-5);
  expect_schedules("contraction");
}

Test(precompute, a_narrow_table_stays_narrow) {
  static int8_t codes[500][16];
  for (int i = 0; i < 500 * 16; i++) codes[i / 16][i % 16] = (int8_t)(i % 101);
  tg_tensor *table = tg_mul(tg_constant(model.context, tg_array_wrap(codes, TG_I8, TG_SIZES(500, 16))),
                            tg_scalar(model.context, 0.5));
  model_compile(TG_LIST(tg_take(table, model_input("ids", TG_I64, "n"), 0)));
  model_check("n=5", 0);
  cr_expect_eq(model_statistic(TG_STAT_WEIGHT_BYTES), sizeof codes);
}
