// A function of the user's, which a plan calls between two levels.
#pragma once

#include "base/blob.h"
#include "base/float_mode.h"

enum { MAX_CALLBACK_ARRAYS = 32 };

typedef struct Ranks Ranks;

typedef struct {
  Blob *self;  // keeps this, and `data`, alive
  tg_status (*run)(void *data, const tg_array *operands, const tg_array *results, tg_error *error);
  void *data;
  Ranks *ranks;  // which all make this call together; or NULL
} Callback;

// `arrays` holds the operands and then the results. A failure always comes with its code and a message.
static inline tg_status callback_run(const Callback *callback, const tg_array *arrays, int operand_count,
                                     tg_error *error) {
  set_error(error, TG_OK, "its callback failed");
  IN_CALLERS_MODE(error->code = callback->run(callback->data, arrays, arrays + operand_count, error));
  error->message[sizeof error->message - 1] = 0;
  return error->code;
}
