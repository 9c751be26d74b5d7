// Options structs, which begin with their size so that they can grow.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Copies an options struct, which begins with its size, into `own`; what it lacks becomes zero, as does
// everything for NULL. False when its size is impossible, or it sets fields that this version lacks.
// A field that a release adds must lie past the old struct's tail padding, which old callers never set.
bool copy_options(void *own, size_t own_size, const void *given);
