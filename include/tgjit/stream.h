/* Streams: what a program carries from one call to the next, such as a decoder's cache of keys and values.
 *
 *   tg_compile_options options = {.size = sizeof options, .carry_auto = true};
 *   tg_program *program = tg_model_compile(model, &options, &error);
 *   tg_stream *stream = tg_stream_new(program, &error);
 *   tg_call_set_stream(call, stream);  // each tg_call_run now continues the last
 *
 * A function here that fails, and a run that fails or is cancelled, leave the stream as it was. */
#ifndef TGJIT_STREAM_H
#define TGJIT_STREAM_H

#include "tgjit/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The carried tensors of one sequence of calls. It has no working memory, so a few calls can serve many
 * streams. One thread at a time may run or change it; any number may read or copy it while none does. */
typedef struct tg_stream tg_stream;

/* The output that a program carries to this input, by their indices; or -1. */
TG_API int tg_program_carried_output(const tg_program *program, int input);

/* Each tensor starts as zeros, with the batch of the first run, and empty along an axis that grows. NULL on
 * failure, as when the program carries nothing. */
TG_API tg_stream *tg_stream_new(tg_program *program, tg_error *error);
/* One with the same values, which goes its own way. NULL on failure. */
TG_API tg_stream *tg_stream_copy(const tg_stream *stream, tg_error *error);
/* Free a program's streams first. NULL is allowed. */
TG_API void tg_stream_free(tg_stream *stream);

/* Has the call's runs take the carried inputs from the stream, and leave the carried outputs there, where
 * tg_call_output does not show them. It is borrowed, and fails, like the other setters. NULL and
 * tg_call_reset take it away. */
TG_API tg_status tg_call_set_stream(tg_call *call, tg_stream *stream);

/* Makes it as new, and gives its memory back. */
TG_API void tg_stream_reset(tg_stream *stream);
/* The length of the tensors to which runs append: the shortest, if they differ, and 0 if there are none. */
TG_API int64_t tg_stream_length(const tg_stream *stream);
/* Keeps the first `length` positions, and copies nothing. Refused where runs have done more to a tensor than
 * append, as to an LSTM's state: keep a copy of such a stream to go back to. */
TG_API tg_status tg_stream_truncate(tg_stream *stream, int64_t length, tg_error *error);
/* Makes row i of the batch what row `rows[i]` was. Rows may repeat, or be left out. */
TG_API tg_status tg_stream_select(tg_stream *stream, const int64_t *rows, int count, tg_error *error);

/* Gives a carried input a value, which is copied. */
TG_API tg_status tg_stream_set(tg_stream *stream, const char *input, tg_array value, tg_error *error);
/* Its value, which need not be row-major, until the stream next changes. NULL while it has none, or if a
 * device's cannot be copied to the host. */
TG_API const tg_array *tg_stream_value(const tg_stream *stream, const char *input);
/* A row-major copy of that; free it with tg_array_release. Its data is NULL while the input has no value. */
TG_API tg_status tg_stream_read(const tg_stream *stream, const char *input, tg_array *value, tg_error *error);
/* The memory that it holds, with the room to grow. */
TG_API size_t tg_stream_bytes(const tg_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
