// Raising, trapping and prefixing errors.
#include "support/trapped_test.h"

static void raise_with_prefix(void) {
  tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) {
    prefix_error(&error, "layer %d", 3);
    raise_again(&error);
  }
  raise_error(TG_ERROR_SHAPE, "size %d", 5);
}

TrappedTest(error, unwinds_through_each_trap) {
  expect_raises(TG_ERROR_SHAPE, "layer 3: size 5", raise_with_prefix());
}

Test(error, may_have_nowhere_to_go) { cr_expect_eq(set_error(NULL, TG_ERROR_IO, "lost"), TG_ERROR_IO); }

Test(error, keeps_its_cause_after_a_long_prefix) {
  tg_error error;
  set_error(&error, TG_ERROR_DTYPE, "the cause");
  prefix_error(&error, "%2000s", "name");
  cr_expect(strstr(error.message, ": the cause"));
}
