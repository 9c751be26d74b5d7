// Reading a control register takes a few cycles, where fegetenv takes a hundred. Writing one is slower, and
// only a caller with an unusual mode pays for it.
#include "base/float_mode.h"

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)

// The x87's word counts too: the C library prints and parses numbers by its rounding mode.
typedef struct {
  uint32_t sse;
  uint16_t x87;
} Mode;

enum { SSE_FLAGS = 0x3f, X87_MASKS = 0x3f };
static const Mode standard = {0x1f80, 0x37f};

static Mode read_mode(void) {
  Mode mode;
  __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mode.sse), "=m"(mode.x87));
  return mode;
}

// On the x87, a flag that was raised while its trap was masked would spring the trap later.
static void write_mode(Mode mode) {
  if (~mode.x87 & X87_MASKS) __asm__ volatile("fnclex");
  __asm__ volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(mode.sse), "m"(mode.x87) : "memory");
}

static bool is_standard(Mode mode) {
  return (mode.sse & ~SSE_FLAGS) == standard.sse && mode.x87 == standard.x87;
}

#elif defined(__aarch64__)

typedef uint64_t Mode;  // FPCR
static const Mode standard = 0;

static Mode read_mode(void) {
  Mode mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static void write_mode(Mode mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
static bool is_standard(Mode mode) { return mode == standard; }

#else
#error "tgjit runs on x86-64 and AArch64"
#endif

static _Thread_local struct {
  int depth;
  Mode callers;
} thread;

int float_mode_enter(void) {
  int depth = thread.depth;
  float_mode_resume(depth + 1);
  return depth;
}

void float_mode_leave(int depth) {
  if (thread.depth && !depth && !is_standard(thread.callers)) write_mode(thread.callers);
  thread.depth = depth;
}

int float_mode_suspend(void) {
  int depth = thread.depth;
  float_mode_leave(0);
  return depth;
}

void float_mode_resume(int depth) {
  if (depth && !thread.depth) {
    thread.callers = read_mode();
    if (!is_standard(thread.callers)) write_mode(standard);
  }
  thread.depth = depth;
}
