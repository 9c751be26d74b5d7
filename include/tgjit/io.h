/* Arrays to and from files. Any thread may call these functions. */
#ifndef TGJIT_IO_H
#define TGJIT_IO_H

#include "tgjit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- NumPy's .npy ----
 * NumPy has no bf16 of its own. It is stored as "<V2", the way that the ml_dtypes package stores it. */

/* Reads a file of version 1, 2 or 3, in either byte order and either axis order, into a row-major array
 * that the caller frees with tg_array_release. On failure the array is left empty. */
TG_API tg_status tg_npy_load(const char *path, tg_array *array, tg_error *error);

/* Writes an array with any strides, which it only borrows. `path` holds either what it held before or
 * the whole new file, whatever goes wrong; a symbolic link there is replaced, not followed. */
TG_API tg_status tg_npy_save(const char *path, const tg_array *array, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif
