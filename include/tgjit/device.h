/* The devices that programs can run on, and arrays that stay there between runs. */
#ifndef TGJIT_DEVICE_H
#define TGJIT_DEVICE_H

#include "tgjit/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices ----
 * A name is "cpu", "opencl:0", "opencl:1" and so on, with GPUs first. "opencl" is the first of those. Where a
 * name may be NULL, that stands for $TGJIT_DEVICE, or else "cpu". */

/* NULL past the last. The text lasts as long as the process. */
TG_API const char *tg_device_name(int index);
/* For people: its model, its driver and its memory. */
TG_API const char *tg_device_description(int index);
/* The index of a name, which may be NULL. -1, with the cause, if there is no such device. */
TG_API int tg_device_find(const char *name, tg_error *error);
/* The name of the one that it runs on. */
TG_API const char *tg_program_device(const tg_program *program);

/* ---- Arrays on a device ----
 * Any number of runs may read one at once, but none while another writes it. */

/* A copy of `values`; or, for NULL, an empty one for runs to fill. NULL on failure. */
TG_API tg_device_array *tg_device_array_new(const char *device, const tg_array *values, tg_error *error);
/* NULL is allowed. */
TG_API void tg_device_array_free(tg_device_array *array);
/* Its present dtype and sizes, with no data. */
TG_API tg_array tg_device_array_shape(const tg_device_array *array);
/* Copies the elements, row-major, to the caller's memory, which must have room for them. */
TG_API tg_status tg_device_array_read(const tg_device_array *array, void *data, size_t bytes,
                                      tg_error *error);

/* These are setters like those of program.h. Each run reads the array as it is then. */
TG_API tg_status tg_call_set_device_input(tg_call *call, const char *name, const tg_device_array *array);
/* Each run gives the array the output's dtype, sizes and elements, and tg_call_output has nothing for it. It
 * cannot also be an input of that run. A run that fails may leave it empty. */
TG_API tg_status tg_call_set_device_output(tg_call *call, const char *name, tg_device_array *array);

#ifdef __cplusplus
}
#endif

#endif
