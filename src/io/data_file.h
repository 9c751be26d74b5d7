// The file of weights beside a model. Any number of copies of the model may name it, and nothing tells which,
// so it is written once, and never changed or removed.
#pragma once

#include "io/file.h"

// The bytes of a model whose weights are in the file of this name. May raise.
typedef FileParts ModelEncoder(void *data, const char *weights_name);

// Replaces the model at `path`, all at once or not at all. Its weights are in `path` with `suffix` added, or
// if that holds other bytes, with a digest before the suffix. A file that holds them already will do. Raises.
void save_with_data_file(Arena *arena, const char *path, const char *suffix, const FileParts *weights,
                         ModelEncoder *encode, void *data);
