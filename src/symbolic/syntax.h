// What the printer and the parser agree on.
#pragma once

#include <stddef.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

// The length of the name that starts here and needs no quotes; 0 when there is none.
static inline size_t plain_name_length(const char *text) {
  if (text[0] == '?') return strspn(text + 1, DIGITS) ? 1 + strspn(text + 1, DIGITS) : 0;
  return text[0] && strchr(LETTERS, text[0]) ? strspn(text, LETTERS DIGITS ".") : 0;
}
