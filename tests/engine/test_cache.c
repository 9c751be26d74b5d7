// The disk cache saves compilations, and whatever state it is in, results stay right.
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/calls.h"
#include "jit/cache/store.h"

static char root[] = "/tmp/tgjit-cache-XXXXXX";

static const char *inside(const char *name) { return arena_format(&model.arena, "%s/%s", root, name); }

static void open_cache(void) {
  model_open();
  cr_assert(mkdtemp(root));
  setenv("TGJIT_CACHE_DIR", inside("cache"), true);
  unsetenv("TGJIT_CACHE_MB");
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *position) {
  (void)status, (void)kind, (void)position;
  return remove(path);
}

static void close_cache(void) {
  nftw(root, remove_one, 4, FTW_DEPTH | FTW_PHYS);
  model_close();
}

TestSuite(cache, .init = open_cache, .fini = close_cache);

// -1 for a wrong answer.
static int64_t misses_in_scaling_by(float factor, const char *cpu) {
  tg_tensor *x = tg_input(model.context, "x", TG_F32, "n");
  tg_compile_options options = {sizeof options, .cpu = cpu};
  tg_program *program =
      tg_compile(&x, 1, TG_LIST(tg_mul(x, tg_scalar(model.context, factor))), &options, NULL);
  tg_call *call = tg_call_new(program);
  tg_call_set_input(call, "x", counting(TG_SIZES(3)));
  bool is_right = !tg_call_run(call, NULL) && ((float *)tg_call_output(call, 0)->data)[2] == 2 * factor;
  int64_t misses = tg_program_statistic(program, TG_STAT_CACHE_MISSES);
  tg_call_free(call);
  tg_program_free(program);
  return is_right ? misses : -1;
}

static int64_t misses(void) { return misses_in_scaling_by(2, NULL); }

static int64_t kernels(void) {
  int64_t count = -1;
  cr_assert_eq(tg_cache_usage(&count, NULL, NULL), TG_OK);
  return count;
}

static const char *only_entry(void) {
  glob_t found;
  cr_assert_eq(glob(inside("cache/*/*"), 0, NULL, &found), 0);
  cr_assert_eq(found.gl_pathc, 1);
  const char *path = arena_format(&model.arena, "%s", found.gl_pathv[0]);
  globfree(&found);
  return path;
}

static unsigned mode_of(const char *path) {
  struct stat status;
  cr_assert_eq(stat(path, &status), 0);
  return status.st_mode & ACCESSPERMS;
}

Test(cache, holds_a_kernel_privately_for_its_processor) {
  cr_expect_eq(misses(), 1);
  cr_expect_eq(misses(), 0);
  cr_expect_eq(mode_of(inside("cache")), 0700);
  cr_expect_eq(mode_of(only_entry()), 0600);
  cr_expect_eq(misses_in_scaling_by(3, NULL), 1);
#ifdef __x86_64__
  cr_expect_eq(misses_in_scaling_by(2, "x86-64"), 1);
#endif
}

Test(cache, rebuilds_an_entry_that_is_damaged_or_open_to_others) {
  misses();
  FILE *file = fopen(only_entry(), "r+b");
  cr_assert(file && !fseek(file, 100, SEEK_SET) && fputs("damage", file) >= 0 && !fclose(file));
  cr_expect_eq(misses(), 1);
  for (int length = 200; length >= 0; length -= 100) {
    cr_assert_eq(truncate(only_entry(), length), 0);
    cr_expect_eq(misses(), 1);
  }
  chmod(only_entry(), 0666);
  cr_expect_eq(misses(), 1);
  cr_expect_eq(misses(), 0);
}

Test(cache, can_be_off_or_unwritable) {
  setenv("TGJIT_CACHE_MB", "0", true);
  cr_expect(misses() == 1 && misses() == 1 && tg_cache_limit() == 0);
  cr_expect_neq(access(inside("cache"), F_OK), 0);
  unsetenv("TGJIT_CACHE_MB");
  setenv("TGJIT_CACHE_DIR", "/dev/null/cache", true);
  cr_expect(misses() == 1 && misses() == 1);
}

static void expect_folder(const char *expected) {
  char *folder = tg_cache_folder();
  cr_expect_str_eq(folder, expected);
  tg_text_free(folder);
}

Test(cache, follows_the_environment) {
  unsetenv("TGJIT_CACHE_DIR");
  setenv("HOME", "/home/ada", true);
  setenv("XDG_CACHE_HOME", "/var/ada", true);
  expect_folder("/var/ada/tgjit");
  setenv("XDG_CACHE_HOME", "relative", true);
  expect_folder("/home/ada/.cache/tgjit");
  unsetenv("HOME");
  cr_expect(!tg_cache_folder() && tg_cache_limit() == 0 && misses() == 1);
}

Test(cache, stays_within_its_limit_and_drops_the_oldest) {
  enum { FILLER = 40 << 10 };
  setenv("TGJIT_CACHE_MB", "1", true);
  KernelStore store;
  store_from_environment(&store);
  const char *filler = NEW_ARRAY(&model.arena, char, FILLER);
  for (uint64_t i = 0; i < (uint64_t)2 * STORE_SHARDS; i++)
    store_write(&store, (StoreKey){i << 60, i}, NULL, 0, filler, FILLER);
  usleep(20000);  // file times are coarse
  cr_expect_eq(misses(), 1);
  cr_expect_eq(kernels(), 2 * STORE_SHARDS);
  cr_expect_eq(misses(), 0);
}

Test(cache, clearing_leaves_other_files) {
  misses();
  const char *other =
      arena_format(&model.arena, "%.*s/notes.kernel", (int)strlen(inside("cache/0")), only_entry());
  FILE *file = fopen(other, "w");
  cr_assert(file && !fclose(file));
  cr_expect_eq(kernels(), 1);
  cr_expect_eq(tg_cache_clear(NULL), TG_OK);
  cr_expect(kernels() == 0 && access(other, F_OK) == 0);
}

Test(cache, serves_many_processes_while_it_is_cleared) {
  enum { PROCESSES = 4, ROUNDS = 6 };
  for (int i = 0; i < PROCESSES; i++) {
    if (fork()) continue;
    bool is_right = true;
    for (int round = 0; round < ROUNDS; round++)
      is_right &= misses_in_scaling_by((float)(2 + round % 2), NULL) >= 0 && (i || !tg_cache_clear(NULL));
    _exit(!is_right);
  }
  for (int i = 0, status = 0; i < PROCESSES; i++) cr_expect(wait(&status) > 0 && status == 0);
}
