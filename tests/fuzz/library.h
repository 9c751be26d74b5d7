// For the targets that call the library.
#pragma once

#include "target.h"
#include "tgjit/core.h"

// Makes allocations of more than 64 MiB fail, since a few bytes of input may rightly ask for gigabytes.
void limit_allocations(void);
// Bad input gets a message, and is never a fault of tgjit's.
void require_refusal(const tg_error *error);
// The path of a file in memory that holds these bytes, until the next call.
const char *file_of(const uint8_t *bytes, size_t count);
// Reads every byte of a row-major array, for the sanitizer to check.
void touch_elements(const tg_array *array);
