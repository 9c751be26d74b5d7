// What Tab offers: commands, paths, members and names.
#pragma once

#include "value.h"

// A list of the words that could replace the last `*typed` bytes of `line`, which is the text up to the
// cursor.
Value *completions(Session *session, const char *line, int *typed);
