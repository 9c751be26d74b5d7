// The safetensors format: a 64-bit length, a JSON header of that length, and the elements with no gaps.
// Everything here raises, and leaves the path for the caller to add.
#pragma once

#include "base/blob.h"
#include "base/dtype.h"
#include "base/table.h"
#include "io/file.h"
#include "io/float8.h"
#include "tgjit/io.h"

#define SAFETENSORS_METADATA "__metadata__"
enum { SAFETENSORS_LENGTH_BYTES = 8, SAFETENSORS_HEADER_LIMIT = 100000000 };

// As the header spells them.
extern const char *const safetensors_dtypes[DTYPE_COUNT];

typedef struct {
  const char *key, *value;
} Metadatum;

typedef LIST(Metadatum) Metadata;

typedef struct {
  const char *name;
  int64_t begin, end;          // in the bytes after the header
  tg_array array;              // without its data
  const Float8Format *float8;  // of the bytes that `array` then holds; else NULL
  // Why an entry that the format allows is of no use here, else NULL. The others can still be read.
  const char *obstacle;
} SafetensorsEntry;

typedef struct {
  Blob *bytes;
  size_t start;  // of the elements
  LIST(SafetensorsEntry) entries;
  NameMap by_name;
  Metadata metadata;
} Safetensors;

// Reads the header. The result, and the open file, last as long as the arena.
Safetensors *safetensors_open(Arena *arena, const char *path);
// Reads a row-major array into `arena`. Its `owner` is the blob in which it lies. 8-bit floats
// are widened to `wide` if that holds them exactly, and else to f32.
tg_array safetensors_array(Arena *arena, const Safetensors *file, const char *name, tg_dtype wide);
// NULL for a key that the file lacks.
const char *safetensors_metadata(const Safetensors *file, const char *key);

// The bytes of a file, which borrow the arrays' elements.
FileParts safetensors_encode(Arena *scratch, const char *const *names, const tg_array *arrays, int count,
                             const Metadata *metadata);
// Replaces the file at `path`, all at once or not at all.
void safetensors_write(Arena *scratch, const char *path, const char *const *names, const tg_array *arrays,
                       int count, const Metadata *metadata);
