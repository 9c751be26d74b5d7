// tgjit cache: shows or clears the disk cache of machine code.
#include "tgjit/cache.h"

#include <inttypes.h>
#include <string.h>

#include "commands.h"
#include "terminal.h"

static double megabytes(int64_t bytes) { return (double)bytes / (1 << 20); }

void command_cache(const Options *options) {
  bool clears = strcmp(options->action, "clear") == 0;
  if (!clears && strcmp(options->action, "info") != 0)
    fail_usage("cache takes info or clear, and got '%s'", options->action);
  int64_t kernels = 0, bytes = 0;
  tg_error error;
  check(tg_cache_usage(&kernels, &bytes, &error), &error);
  if (clears) check(tg_cache_clear(&error), &error);
  char *folder = tg_cache_folder();
  if (!folder) {
    say("there is no cache: none of TGJIT_CACHE_DIR, XDG_CACHE_HOME and HOME names a folder");
  } else if (clears) {
    say("removed %" PRId64 " kernel%s (%.1f MB) from %s", kernels, kernels == 1 ? "" : "s", megabytes(bytes),
        folder);
  } else {
    say("folder:  %s", folder);
    say("kernels: %" PRId64, kernels);
    say("size:    %.1f MB", megabytes(bytes));
    say("limit:   %.0f MB%s", megabytes(tg_cache_limit()), tg_cache_limit() ? "" : ", so the cache is off");
  }
  tg_text_free(folder);
}
