// Streams: their life, what callers do to them between runs, and their binding to a call.
#include "tgjit/stream.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/dtype.h"
#include "base/integer.h"
#include "engine/program/call.h"

struct tg_stream {
  const tg_program *program;
  int count;
  StreamState states[];  // in the order of the plan's
};

static const Device *device_of(const tg_stream *stream) { return stream->program->plan->device; }

static const StatePorts *ports_of(const tg_stream *stream, int state) {
  return &stream->program->plan->states.items[state];
}

static const tg_port *input_of(const tg_stream *stream, int state) {
  return tg_program_input(stream->program, ports_of(stream, state)->input);
}

// -1 for an input that is not carried.
static int state_of_input(const tg_program *program, int input) {
  for (int i = 0; program && i < program->plan->states.count; i++)
    if (program->plan->states.items[i].input == input) return i;
  return -1;
}

static int state_named(const tg_stream *stream, const char *input) {
  return stream ? state_of_input(stream->program, tg_program_find_input(stream->program, input)) : -1;
}

int tg_program_carried_output(const tg_program *program, int input) {
  int state = state_of_input(program, input);
  return state < 0 ? -1 : program->plan->states.items[state].output;
}

static tg_status refuse_null(tg_error *error) {
  return set_error(error, TG_ERROR_ARGUMENT, "the stream is NULL");
}

static tg_status refuse_input(const char *name, tg_error *error) {
  return set_error(error, TG_ERROR_ARGUMENT, "the program carries no input '%.200s'", name ? name : "(null)");
}

// ---- Life ----

static tg_stream *stream_new(const tg_program *program, tg_error *error) {
  int count = program->plan->states.count;
  tg_stream *stream = memory_allocate(sizeof *stream + (size_t)count * sizeof(StreamState));
  if (!stream) {
    set_error(error, TG_ERROR_MEMORY, "out of memory");
    return NULL;
  }
  stream->program = program;
  stream->count = count;
  tg_stream_reset(stream);
  return stream;
}

tg_stream *tg_stream_new(tg_program *program, tg_error *error) {
  if (program && program->plan->states.count) return stream_new(program, error);
  set_error(
      error, TG_ERROR_ARGUMENT,
      program ? "the program carries nothing; compile it with the option `carry`" : "the program is NULL");
  return NULL;
}

void tg_stream_reset(tg_stream *stream) {
  for (int i = 0; stream && i < stream->count; i++) state_free(&stream->states[i]);
}

void tg_stream_free(tg_stream *stream) {
  tg_stream_reset(stream);
  memory_free(stream);
}

size_t tg_stream_bytes(const tg_stream *stream) {
  size_t bytes = 0;
  for (int i = 0; stream && i < stream->count; i++)
    bytes += stream->states[i].memory.bytes + stream->states[i].spare.bytes;
  return bytes;
}

// ---- New values ----

static tg_status reserve_next(tg_stream *stream, int i, const tg_array *whole, const tg_array *like,
                              tg_error *error) {
  tg_status status = array_validate_shape(whole, error);
  if (status) return status;
  size_t bytes = array_bytes(whole), limit = stream->program->memory_limit;
  size_t needed = limit ? add_bytes(tg_stream_bytes(stream) - stream->states[i].spare.bytes, bytes) : 0;
  if (needed > limit)
    return set_error(error, TG_ERROR_MEMORY, "the stream needs %zu bytes of memory, and the limit is %zu",
                     needed, limit);
  if (state_reserve_next(device_of(stream), &stream->states[i], whole, like)) return TG_OK;
  return set_error(error, TG_ERROR_MEMORY, "out of memory: %zu bytes for %.100s", bytes,
                   input_of(stream, i)->name);
}

static void replace_value(StreamState *state) {
  state_advance(state);
  device_release(&state->spare);
}

static tg_status take_copy(tg_stream *stream, int i, const Corner *original, tg_error *error) {
  StreamState *state = &stream->states[i];
  tg_status status = reserve_next(stream, i, &original->whole, &original->value, error);
  if (!status) status = copy_common_elements(device_of(stream), &state->next.value, &original->value, error);
  if (!status) replace_value(state);
  return status;
}

static tg_status take_value(tg_stream *stream, int i, const tg_array *value, tg_error *error) {
  StreamState *state = &stream->states[i];
  tg_status status = reserve_next(stream, i, value, value, error);
  if (!status) status = upload_array(device_of(stream), address_of(state->next.whole.data), value, error);
  if (!status) replace_value(state);
  return status;
}

tg_stream *tg_stream_copy(const tg_stream *stream, tg_error *error) {
  if (!stream) refuse_null(error);
  tg_stream *copy = stream ? stream_new(stream->program, error) : NULL;
  for (int i = 0; copy && i < copy->count; i++) {
    const StreamState *state = &stream->states[i];
    copy->states[i].length_axis = state->length_axis;
    copy->states[i].is_rewritten = state->is_rewritten;
    if (!state->has_value || !take_copy(copy, i, &state->now, error)) continue;
    tg_stream_free(copy);
    return NULL;
  }
  return copy;
}

static tg_status check_value(const tg_port *port, const tg_array *value, tg_error *error) {
  tg_status status = array_validate(value, error);
  if (status) return status;
  if (value->dtype != port->dtype)
    return set_error(error, TG_ERROR_DTYPE, "expected %s, got %s", dtype_name(port->dtype),
                     dtype_name(value->dtype));
  if (value->rank != port->rank)
    return set_error(error, TG_ERROR_SHAPE, "expected %d axes, got %s", port->rank,
                     array_type_text(value).text);
  for (int axis = 0; axis < port->rank; axis++)
    if (port->sizes[axis] >= 0 && port->sizes[axis] != value->sizes[axis])
      return set_error(error, TG_ERROR_SHAPE, "expected %" PRId64 " along axis %d, got %s", port->sizes[axis],
                       axis, array_type_text(value).text);
  return TG_OK;
}

tg_status tg_stream_set(tg_stream *stream, const char *input, tg_array value, tg_error *error) {
  if (!stream) return refuse_null(error);
  int i = state_named(stream, input);
  if (i < 0) return refuse_input(input, error);
  const tg_port *port = input_of(stream, i);
  tg_status status = check_value(port, &value, error);
  if (status) prefix_error(error, "input '%.100s'", port->name);
  if (status || (status = take_value(stream, i, &value, error))) return status;
  stream->states[i].is_rewritten = false;
  stream->states[i].length_axis = port->append && port->append->grows ? port->append->axis : NO_AXIS;
  return TG_OK;
}

tg_status tg_stream_read(const tg_stream *stream, const char *input, tg_array *value, tg_error *error) {
  if (!value) return set_error(error, TG_ERROR_ARGUMENT, "there is no array to fill");
  *value = (tg_array){0};
  if (!stream) return refuse_null(error);
  int i = state_named(stream, input);
  if (i < 0) return refuse_input(input, error);
  if (!stream->states[i].has_value) return TG_OK;
  const tg_array *now = &stream->states[i].now.value;
  tg_status status = tg_array_new(value, now->dtype, now->sizes, now->rank, error);
  if (!status) status = download_array(device_of(stream), value->data, now, error);
  if (status) tg_array_release(value);
  return status;
}

const tg_array *tg_stream_value(const tg_stream *stream, const char *input) {
  int i = state_named(stream, input);
  if (i < 0 || !stream->states[i].has_value) return NULL;
  if (device_of(stream)->is_host) return &stream->states[i].now.value;
  tg_array *shown = (tg_array *)&stream->states[i].shown;
  tg_array_release(shown);
  return tg_stream_read(stream, input, shown, NULL) ? NULL : shown;
}

// ---- Cutting ----

static int64_t length_of(const StreamState *state) {
  return state->length_axis == NO_AXIS ? 0 : state->now.value.sizes[state->length_axis];
}

int64_t tg_stream_length(const tg_stream *stream) {
  int64_t shortest = INT64_MAX;
  for (int i = 0; stream && i < stream->count; i++)
    if (stream->states[i].length_axis != NO_AXIS) shortest = min_i64(shortest, length_of(&stream->states[i]));
  return shortest == INT64_MAX ? 0 : shortest;
}

static tg_status check_cut(const tg_stream *stream, int i, int64_t length, tg_error *error) {
  const StreamState *state = &stream->states[i];
  if (state->has_value && state->length_axis == NO_AXIS)
    return set_error(error, TG_ERROR_UNSUPPORTED,
                     "cannot truncate '%.100s', to which runs do more than append; keep a copy of the stream "
                     "to go back to",
                     input_of(stream, i)->name);
  if (length_of(state) != length_of(&stream->states[0]))
    return set_error(error, TG_ERROR_UNSUPPORTED,
                     "cannot truncate to one length: '%.100s' has %" PRId64 ", and '%.100s' has %" PRId64,
                     input_of(stream, 0)->name, length_of(&stream->states[0]), input_of(stream, i)->name,
                     length_of(state));
  if (length < 0 || length > length_of(state))
    return set_error(error, TG_ERROR_ARGUMENT, "cannot truncate a stream of length %" PRId64 " to %" PRId64,
                     length_of(state), length);
  return TG_OK;
}

tg_status tg_stream_truncate(tg_stream *stream, int64_t length, tg_error *error) {
  if (!stream) return refuse_null(error);
  tg_status status = TG_OK;
  for (int i = 0; !status && i < stream->count; i++) status = check_cut(stream, i, length, error);
  for (int i = 0; !status && i < stream->count; i++) {
    StreamState *state = &stream->states[i];
    if (state->has_value) state->now.value.sizes[state->length_axis] = length;
  }
  return status;
}

// ---- Choosing rows ----

static bool has_rows(const tg_stream *stream, int i) {
  return stream->states[i].has_value && ports_of(stream, i)->row_axis != NO_AXIS;
}

static tg_status gather_rows(tg_stream *stream, int i, const int64_t *rows, int count, tg_error *error) {
  StreamState *state = &stream->states[i];
  int axis = ports_of(stream, i)->row_axis;
  int64_t batch = state->now.value.sizes[axis];
  for (int row = 0; row < count; row++)
    if (rows[row] < 0 || rows[row] >= batch)
      return set_error(error, TG_ERROR_ARGUMENT, "cannot select row %" PRId64 ": '%.100s' has %" PRId64,
                       rows[row], input_of(stream, i)->name, batch);
  Corner chosen = state->now;
  chosen.whole.sizes[axis] = chosen.value.sizes[axis] = count;
  tg_status status = reserve_next(stream, i, &chosen.whole, &chosen.value, error);
  for (int row = 0; !status && row < count; row++) {
    tg_array to = array_part(&state->next.value, axis, row, row + 1),
             from = array_part(&state->now.value, axis, rows[row], rows[row] + 1);
    status = copy_common_elements(device_of(stream), &to, &from, error);
  }
  return status;
}

tg_status tg_stream_select(tg_stream *stream, const int64_t *rows, int count, tg_error *error) {
  if (!stream) return refuse_null(error);
  if (count < 0 || (count && !rows))
    return set_error(error, TG_ERROR_ARGUMENT, "the rows are NULL, or their count is negative");
  tg_status status = TG_OK;
  bool has_any = false;
  for (int i = 0; !status && i < stream->count; i++) {
    has_any |= has_rows(stream, i);
    if (has_rows(stream, i)) status = gather_rows(stream, i, rows, count, error);
  }
  for (int i = 0; i < stream->count; i++) {
    if (!status && has_rows(stream, i)) state_advance(&stream->states[i]);
    device_release(&stream->states[i].spare);
  }
  return has_any ? status
                 : set_error(error, TG_ERROR_ARGUMENT,
                             "the stream has no rows: it has not run, or the batch is not a dynamic size");
}

// ---- Calls ----

tg_status tg_call_set_stream(tg_call *call, tg_stream *stream) {
  if (!call) return TG_ERROR_ARGUMENT;
  if (stream && stream->program != call->program)
    return set_error(call_error_to_fill(call), TG_ERROR_ARGUMENT, "the stream is of another program");
  if (!stream && !call->stream) return TG_OK;
  for (int i = 0; i < call->program->plan->states.count; i++) {
    const StatePorts *ports = &call->program->plan->states.items[i];
    call->call.inputs[ports->input].is_set = false;
    call->call.inputs[ports->input].resident = NULL;
    call->call.outputs[ports->output].resident = NULL;
    call->call.outputs[ports->output].is_callers = false;
    call->call.outputs[ports->output].state = stream ? &stream->states[i] : NULL;
  }
  call->stream = stream;
  return TG_OK;
}

// An input that is missing, or lacks the axis, is about to be refused.
static int64_t start_size(const Call *call, StartSize start) {
  if (start.input == NO_INPUT) return start.value;
  const InputBinding *fed = &call->inputs[start.input];
  return fed->is_set && start.axis < fed->array.rank ? fed->array.sizes[start.axis] : 0;
}

// One zero, repeated.
static tg_status start_value(const tg_call *call, int i, tg_array *value, tg_error *error) {
  static const int64_t zero = 0;
  const tg_port *port = input_of(call->stream, i);
  *value = (tg_array){(void *)&zero, port->dtype, .rank = port->rank};
  for (int axis = 0; axis < port->rank; axis++) {
    value->sizes[axis] = start_size(&call->call, ports_of(call->stream, i)->start[axis]);
    if (value->sizes[axis] == UNKNOWN_SIZE)
      return set_error(
          error, TG_ERROR_ARGUMENT,
          "input '%.100s': nothing gives its size %.100s, so the stream needs a first value for it",
          port->name, port->size_texts[axis]);
  }
  return array_validate(value, error);
}

tg_status bind_stream(tg_call *call, tg_error *error) {
  for (int i = 0; call->stream && i < call->stream->count; i++) {
    StreamState *state = &call->stream->states[i];
    InputBinding *input = &call->call.inputs[ports_of(call->stream, i)->input];
    input->array = state->now.value;
    input->is_on_device = state->has_value;
    tg_status status = state->has_value ? TG_OK : start_value(call, i, &input->array, error);
    input->is_set = status == TG_OK;
    if (status) return status;
    input->bytes = array_bytes(&input->array);
    state->row_axis = state->has_value ? NO_AXIS : ports_of(call->stream, i)->row_axis;
    if (state->row_axis != NO_AXIS) state->rows = input->array.sizes[state->row_axis];
  }
  return TG_OK;
}
