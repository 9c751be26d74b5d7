// Where a model's bytes lie. Its structure is in memory. Its weights stay in their files, as parts, until a
// program has taken them; from then on the program's own store needs no file.
#pragma once

#include "base/blob.h"
#include "base/table.h"
#include "onnx/proto.h"

typedef struct ModelStore ModelStore;

// Reads all of a model but its long runs of elements. Raises.
ModelStore *store_open(Arena *arena, Blob *bytes);
// One with the same parts, which changes apart from the first.
ModelStore *store_copy(Arena *arena, const ModelStore *store);

// The model as it is encoded, with zeros in place of the long runs.
Blob *store_structure(const ModelStore *store);
// The part for a run of the structure that was left out; else NULL. `store` may be NULL.
Blob *store_run(const ModelStore *store, Wire run);
// A range of a file of external data, or NULL if it has not been added.
Blob *store_external(const ModelStore *store, const char *location, size_t offset, size_t bytes);
Blob *store_add_external(ModelStore *store, const char *location, Blob *file, size_t offset, size_t bytes);
// The paths of the files of external data that have been opened for it. A copy has none.
void store_note_file(ModelStore *store, const char *path);
NameList store_files(const ModelStore *store);

// Has a part give way to a blob with the same bytes that needs no file. Any other `original` is ignored.
void store_replace(ModelStore *store, const Blob *original, Blob *stand_in);
// Reads the parts that have no stand-in into memory, and lets go of the files. Raises.
void store_detach(ModelStore *store);
