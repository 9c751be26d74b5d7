// The storage of a variable, which graphs and programs share.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/blob.h"

typedef struct {
  Blob *self;  // keeps all of this alive
  Blob *elements;
  pthread_rwlock_t lock;   // held while the elements are read or written
  atomic_uint generation;  // of forks, in which the lock was made
} Variable;

// Raises. The elements are zero. `owner` holds a reference until it is freed.
Variable *variable_new(Arena *owner, size_t bytes);
static inline void variable_share(Arena *owner, const Variable *variable) {
  blob_share(owner, variable->self);
}
static inline char *variable_data(const Variable *variable) { return blob_data(variable->elements); }
static inline size_t variable_bytes(const Variable *variable) { return blob_bytes(variable->elements); }

// Whoever holds several takes them in the order of their addresses. A writer then holds forks off.
void variable_lock(Variable *variable, bool writes);
void variable_unlock(Variable *variable);
