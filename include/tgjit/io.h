/* Arrays and variables to and from files, and DLPack. Any thread may call the functions on arrays. */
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

/* ---- safetensors ---- */

/* An open file of named arrays. Any number of threads may read from it at once. */
typedef struct tg_safetensors tg_safetensors;

/* Reads and checks the header. The file may then be deleted or replaced. NULL on failure. */
TG_API tg_safetensors *tg_safetensors_open(const char *path, tg_error *error);
/* NULL is allowed. */
TG_API void tg_safetensors_close(tg_safetensors *file);
TG_API int tg_safetensors_count(const tg_safetensors *file);
/* The file owns the names and the metadata, which come in its header's order. NULL past the last, and for a
 * key that it lacks. */
TG_API const char *tg_safetensors_name(const tg_safetensors *file, int index);
TG_API const char *tg_safetensors_metadata_key(const tg_safetensors *file, int index);
TG_API const char *tg_safetensors_metadata(const tg_safetensors *file, const char *key);
/* A row-major array of the caller's own; free it with tg_array_release. Fails if the file has been written to
 * since it was opened, and then leaves the array empty. */
TG_API tg_status tg_safetensors_read(const tg_safetensors *file, const char *name, tg_array *array,
                                     tg_error *error);
/* Atomic, like tg_npy_save. Names, keys and values are UTF-8. */
TG_API tg_status tg_safetensors_save(const char *path, const char *const *names, const tg_array *arrays,
                                     int count, tg_error *error);
TG_API tg_status tg_safetensors_save_with_metadata(const char *path, const char *const *names,
                                                   const tg_array *arrays, int count, const char *const *keys,
                                                   const char *const *values, int metadata_count,
                                                   tg_error *error);

/* ---- Checkpoints ----
 * safetensors files with each variable under its name, and the context's random state in the metadata. Call
 * these on the thread that may use the variables' context; programs may run on others meanwhile. */

/* Atomic, and of one moment: a call that assigns the variables waits until it is over. */
TG_API tg_status tg_checkpoint_save(const char *path, tg_tensor *const *variables, int count,
                                    tg_error *error);
/* Sets all the variables or none. Other entries are ignored, and the random state is optional, so any
 * safetensors file with these names, dtypes and shapes will do. */
TG_API tg_status tg_checkpoint_load(const char *path, tg_tensor *const *variables, int count,
                                    tg_error *error);

/* ---- DLPack ---- No element is copied. Include the specification's dlpack.h to look inside these. */

struct DLManagedTensorVersioned;
struct DLManagedTensor; /* from before DLPack 1 */

/* On success the array owns the tensor, whose deleter tg_array_release calls. On failure the tensor stays the
 * caller's, and the array is left empty. */
TG_API tg_status tg_array_from_dlpack(struct DLManagedTensorVersioned *tensor, tg_array *array,
                                      tg_error *error);
TG_API tg_status tg_array_from_legacy_dlpack(struct DLManagedTensor *tensor, tg_array *array,
                                             tg_error *error);
/* On success the tensor owns what the array owned, and the struct is emptied. NULL on failure. */
TG_API struct DLManagedTensorVersioned *tg_array_to_dlpack(tg_array *array, bool read_only, tg_error *error);
/* This kind cannot say that it is read-only. */
TG_API struct DLManagedTensor *tg_array_to_legacy_dlpack(tg_array *array, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif
