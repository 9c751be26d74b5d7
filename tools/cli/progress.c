// A thread draws the line, since the library works in long calls. It wakes too seldom to disturb a timing.
#include "progress.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80 };
#define ERASE_LINE "\r\033[K"

static struct {
  bool is_running;
  pthread_t thread;
  sem_t has_ended;
  char work[200];
} progress;

// A job in the background leaves the terminal alone. One that it does not control has no foreground.
static bool may_draw(void) {
  pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground < 0 || foreground == getpgrp();
}

// A line that wrapped could not be erased. No character is wider than its bytes are many.
static void draw(int seconds) {
  struct winsize size;
  size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_COLUMNS;
  char line[sizeof progress.work + 16];
  snprintf(line, sizeof line, "[%d:%02d] %s", seconds / 60, seconds % 60, progress.work);
  size_t length = 0;
  for (size_t more; (more = printable_length(line + length)) && length + more < columns;) length += more;
  dprintf(STDERR_FILENO, ERASE_LINE "%.*s", (int)length, line);
}

static void *tick(void *nothing) {
  bool has_drawn = false;
  for (int seconds = 1;; seconds++) {
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    next.tv_sec++;
    if (sem_clockwait(&progress.has_ended, CLOCK_MONOTONIC, &next) == 0) break;
    if (!may_draw()) continue;
    draw(seconds);
    has_drawn = true;
  }
  if (has_drawn && may_draw()) dprintf(STDERR_FILENO, ERASE_LINE);
  return nothing;
}

void progress_begin(const char *format, ...) {
  progress_end();
  const char *terminal = getenv("TERM");
  if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0)) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(progress.work, sizeof progress.work, format, arguments);
  va_end(arguments);
  progress.is_running =
      sem_init(&progress.has_ended, 0, 0) == 0 && pthread_create(&progress.thread, NULL, tick, NULL) == 0;
}

void progress_end(void) {
  if (!progress.is_running) return;
  sem_post(&progress.has_ended);
  pthread_join(progress.thread, NULL);
  sem_destroy(&progress.has_ended);
  progress.is_running = false;
}
