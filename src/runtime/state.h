// What a stream keeps of one tensor between calls. Nothing here raises.
#pragma once

#include "runtime/device.h"

enum { NO_AXIS = -1, NO_INPUT = -1, UNKNOWN_SIZE = -1 };

// A size of a state that has no value yet: that of an axis of another input, or else `value`.
typedef struct {
  int input, axis;
  int64_t value;
} StartSize;

// An output that is the input of a stream's next call.
typedef struct {
  int input, output;
  StartSize start[TG_MAX_RANK];
  int row_axis;  // the batch's, or NO_AXIS
} StatePorts;

// A row-major block, of which a leading corner is in use.
typedef struct {
  tg_array whole, value;
} Corner;

typedef struct {
  bool has_value;
  int row_axis;  // that a first run takes for the batch, and must leave at `rows`; else NO_AXIS
  int64_t rows;
  Corner now;         // in `memory`, on the program's device
  int length_axis;    // along which calls have appended, or NO_AXIS
  bool is_rewritten;  // some call did more than append, so no cut restores an earlier value
  DeviceMemory memory;
  // During a call, `spare` holds the next value or, where that is made in place, what it overwrites.
  DeviceMemory spare;
  Corner next;
  tg_array overwritten;  // a part of `now`; without data unless it has been saved
  tg_array shown;        // the copy that the host was last given, of one that it cannot reach
} StreamState;

// The leading corner of `whole` that has the sizes of `like`.
Corner corner_of(const tg_array *whole, const tg_array *like);

// Makes `next` a corner of `spare`, with unset elements. False when memory runs out.
bool state_reserve_next(const Device *device, StreamState *state, const tg_array *whole,
                        const tg_array *like);
// Has `next` take the place of `now`.
void state_advance(StreamState *state);
void state_free(StreamState *state);
