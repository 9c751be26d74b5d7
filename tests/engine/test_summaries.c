// What the table of operations tells a help screen.
#include <criterion/criterion.h>
#include <math.h>

#include "tgjit/tensor.h"

Test(summaries, every_operation_has_one) {
  for (int i = 0; tg_op_at(i); i++)
    cr_expect_not_null(tg_op_summary(tg_op_at(i)), "add %s to src/engine/ops/summaries.c",
                       tg_op_name(tg_op_at(i)));
  cr_expect_null(tg_op_summary(NULL));
}

Test(summaries, defaults_are_listed) {
  cr_expect_eq(tg_op_attribute_default(tg_op_find("softmax"), 0), -1);
  cr_expect_eq(tg_op_attribute_default(tg_op_find("leaky_relu"), 0), 0.01);
  cr_expect_eq(tg_op_attribute_default(tg_op_find("zeros"), 0), TG_F32);
  cr_expect(isnan(tg_op_attribute_default(tg_op_find("cast"), 0)), "it is required");
  cr_expect(isnan(tg_op_attribute_default(tg_op_find("sum"), 0)), "it is a list");
  cr_expect(isnan(tg_op_attribute_default(tg_op_find("sum"), 7)), "it is past the last");
}
