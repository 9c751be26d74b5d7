// Reading control groups' quotas, from trees of files like those that Linux shows.
#include <criterion/criterion.h>
#include <ftw.h>
#include <limits.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/budget.h"
#include "runtime/quota.h"

static char root[] = "/tmp/tgjit-quota-XXXXXX";

static void make_root(void) { cr_assert_not_null(mkdtemp(root)); }

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

static void remove_root(void) { nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

TestSuite(quota, .init = make_root, .fini = remove_root);

static void put(const char *name, const char *text) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", root, name);
  for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = 0;
    mkdir(path, 0700);
  }
  FILE *file = fopen(path, "we");
  cr_assert_not_null(file);
  fputs(text, file);
  fclose(file);
}

Test(quota, version_2_takes_the_tightest_of_a_group_and_its_ancestors) {
  put("proc/self/cgroup", "0::/pods/web\n");
  put("proc/self/mountinfo",
      "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
      "36 22 0:31 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n");
  put("sys/fs/cgroup/pods/web/cpu.max", "max 100000\n");
  cr_expect_eq(quota_processors(root), 0);
  put("sys/fs/cgroup/pods/web/cpu.max", "450000 100000\n");
  cr_expect_eq(quota_processors(root), 5);
  put("sys/fs/cgroup/pods/cpu.max", "150000 50000\n");
  cr_expect_eq(quota_processors(root), 3);
  put("sys/fs/cgroup/cpu.max", "1000 100000\n");
  cr_expect_eq(quota_processors(root), 1);
}

Test(quota, version_2_in_a_namespace) {
  put("proc/self/cgroup", "0::/\n");
  put("proc/self/mountinfo", "36 22 0:31 / /sys/fs/cgroup ro - cgroup2 cgroup rw\n");
  put("sys/fs/cgroup/cpu.max", "200000 100000\n");
  cr_expect_eq(quota_processors(root), 2);
}

Test(quota, version_1_in_a_container_that_sees_only_its_own_group) {
  put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f\n0::/\n");
  put("proc/self/mountinfo",
      "40 30 0:35 /docker/1f /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
      "41 30 0:36 /docker/1 /mnt ro - cgroup cgroup rw,cpu,cpuacct\n"
      "42 30 0:36 /docker/1f /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpuacct,cpu\n");
  put("sys/fs/cgroup/cpuset/cpu.cfs_quota_us", "1\n");
  put("sys/fs/cgroup/cpuset/cpu.cfs_period_us", "1\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  cr_expect_eq(quota_processors(root), 0);
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "250000\n");
  cr_expect_eq(quota_processors(root), 3);
}

Test(quota, missing_or_strange_files_set_no_limit) {
  cr_expect_eq(quota_processors(root), 0);
  put("proc/self/cgroup", "\nnonsense\n0::/a");
  cr_expect_eq(quota_processors(root), 0);
  put("proc/self/mountinfo", " - cgroup2 \n36 22 0:31 / /groups ro - cgroup2 cgroup rw");
  const char *texts[] = {"", "100000", "100000 0", "-5 -5", "many"};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
    put("groups/a/cpu.max", texts[i]);
    cr_expect_eq(quota_processors(root), 0, "'%s'", texts[i]);
  }
}

Test(quota, the_default_team_follows_the_environment_and_then_affinity) {
  omp_set_num_threads(64);
  setenv("OMP_NUM_THREADS", "5,2", 1);
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
  cr_expect_eq(budget_default_size(), 5);
  unsetenv("OMP_NUM_THREADS");
  cr_expect_eq(budget_default_size(), 1);
}
