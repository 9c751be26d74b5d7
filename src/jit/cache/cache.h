// Object code on disk. `identity` is all that decides an object's bytes, beside the function and its name.
#pragma once

#include "jit/ir/module.h"

// Gives their objects to those that it holds, and returns the others.
CodeList cache_fetch(Arena *arena, const char *identity, const CodeList *codes);
void cache_keep(Arena *arena, const char *identity, const CodeList *codes);
