/* The disk cache of machine code. It lies in $TGJIT_CACHE_DIR, else in $XDG_CACHE_HOME/tgjit, else in
 * ~/.cache/tgjit, and holds up to $TGJIT_CACHE_MB megabytes; 0 turns it off. Any thread or process may use it
 * at any time, and nothing that happens to it changes a result. */
#ifndef TGJIT_CACHE_H
#define TGJIT_CACHE_H

#include "tgjit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Text to free with tg_text_free. NULL when the environment names no folder, or memory runs out. */
TG_API char *tg_cache_folder(void);
/* In bytes; 0 when the cache is off. */
TG_API int64_t tg_cache_limit(void);
/* Counts the kernels in the cache, and the disk space that they take. Either pointer may be NULL. */
TG_API tg_status tg_cache_usage(int64_t *kernels, int64_t *bytes, tg_error *error);
/* Removes the cache's own files, and no others. */
TG_API tg_status tg_cache_clear(tg_error *error);

#ifdef __cplusplus
}
#endif

#endif
