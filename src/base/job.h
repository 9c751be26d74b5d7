// Work that raises, done on behalf of a function that returns its errors.
#pragma once

#include "base/arena.h"
#include "base/error.h"

// Runs a job with an arena that lasts as long, and returns what it raised. `error` may be NULL.
tg_status run_with_scratch(void (*job)(Arena *scratch, void *data), void *data, tg_error *error);
