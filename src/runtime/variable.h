// The storage of a variable, which graphs and programs share. A device that uses it keeps a replica, and
// elements move only when the other side needs them.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/blob.h"
#include "runtime/device.h"

typedef struct Replica Replica;

typedef struct {
  Blob *self;  // keeps all of this alive
  Blob *elements;
  pthread_rwlock_t lock;   // held while the elements are read or written
  atomic_uint generation;  // of forks, in which the locks were made
  pthread_mutex_t moving;  // among readers, for what follows
  Replica *replicas;
  _Atomic(Replica *) ahead;  // the one that the host's elements lag behind; or NULL
} Variable;

// Raises. The elements are zero. `owner` holds a reference until it is freed.
Variable *variable_new(Arena *owner, size_t bytes);
static inline void variable_share(Arena *owner, const Variable *variable) {
  blob_share(owner, variable->self);
}
// The host's, which hold the value after variable_place for the CPU.
static inline char *variable_data(const Variable *variable) { return blob_data(variable->elements); }
static inline size_t variable_bytes(const Variable *variable) { return blob_bytes(variable->elements); }
// Copies the present value. Raises.
void variable_read(Variable *variable, void *to);

// Whoever holds several takes them in the order of their addresses. A writer then holds forks off.
void variable_lock(Variable *variable, bool writes);
void variable_unlock(Variable *variable);

// ---- While it is locked ----

// Brings the present value to a device. `address` may be NULL.
tg_status variable_place(Variable *variable, const Device *device, DeviceAddress *address, tg_error *error);
// Notes that this device alone has the present value.
void variable_written(Variable *variable, const Device *device);
