// How calls that overlap divide their program's threads.
#include <criterion/criterion.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/budget.h"

static void wait_for_growth(Lease *lease) {
  cr_expect_not(lease_is_outdated(lease), "it did not wait");
  usleep(1000);
  cr_expect(lease_is_outdated(lease));
}

Test(budget, a_newcomer_gets_its_half_and_then_the_whole) {
  ThreadBudget budget = {.size = 64};
  Lease first = {.budget = &budget}, second = first;
  cr_expect_eq(lease_renew(&first, 64), 64);
  cr_expect_not(lease_is_outdated(&first));
  cr_expect_eq(lease_renew(&second, 64), 1);
  cr_expect(lease_is_outdated(&first));
  cr_expect_eq(lease_renew(&first, 64), 32);
  wait_for_growth(&second);
  cr_expect_eq(lease_renew(&second, 64), 32);
  lease_renew(&first, 0);
  wait_for_growth(&second);
  cr_expect_eq(lease_renew(&second, 64), 64);
}

Test(budget, a_small_call_takes_little_from_a_large_one) {
  ThreadBudget budget = {.size = 16};
  Lease small = {.budget = &budget}, large = small;
  cr_expect_eq(lease_renew(&small, 1), 1);
  cr_expect_eq(lease_renew(&large, 16), 15);
}

Test(budget, a_thread_that_is_spare_for_a_moment_is_left_alone) {
  ThreadBudget budget = {.size = 2};
  Lease busy = {.budget = &budget}, steady = busy;
  lease_renew(&busy, 1);
  cr_expect_eq(lease_renew(&steady, 2), 1);
  for (int i = 0; i < 3; i++) {
    lease_renew(&busy, 0);
    cr_expect_not(lease_is_outdated(&steady));
    lease_renew(&busy, 1);
    usleep(1000);
    cr_expect_not(lease_is_outdated(&steady));
  }
}

Test(budget, only_callers_own_threads_pass_it) {
  enum { CALLERS = 12 };
  for (int size = 1; size <= 40; size++) {
    ThreadBudget budget = {.size = size};
    Lease leases[CALLERS];
    for (int count = 1; count <= CALLERS; count++) {
      leases[count - 1] = (Lease){.budget = &budget};
      int held = 0;
      for (int i = 0; i < 2 * count; i++) lease_renew(&leases[count - 1 - i % count], size);
      for (int i = 0; i < count; i++) held += leases[i].held;
      cr_assert_leq(held, size > count ? size : count, "%d callers of %d", count, size);
      cr_assert_geq(3 * held, 2 * size, "%d callers of %d", count, size);
    }
  }
}

Test(budget, a_child_has_it_all) {
  ThreadBudget budget = {.size = 4};
  Lease inherited = {.budget = &budget}, own = inherited;
  lease_renew(&inherited, 4);
  pid_t child = fork();
  if (child == 0)
    _exit(lease_renew(&own, 4) != 4 || lease_renew(&inherited, 0) || lease_renew(&inherited, 4) != 1);
  int status = -1;
  waitpid(child, &status, 0);
  cr_expect_eq(status, 0);
}
