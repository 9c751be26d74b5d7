// Any library in the process may change how a thread rounds, have it flush subnormal numbers, or unmask
// traps. So tgjit works in the standard mode, and gives the caller's back. Every trap (error.h) and call
// enters it.
#pragma once

// These nest. The first returns what the second takes.
int float_mode_enter(void);
void float_mode_leave(int depth);

// The same for leaving it for a while. What the user's code makes of the mode becomes the caller's.
int float_mode_suspend(void);
void float_mode_resume(int depth);

// Around a call of the user's code.
#define IN_CALLERS_MODE(statement)        \
  do {                                    \
    int suspended = float_mode_suspend(); \
    statement;                            \
    float_mode_resume(suspended);         \
  } while (0)
