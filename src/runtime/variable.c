#include "runtime/variable.h"

#include "base/memory.h"

static void destroy(void *resource) {
  Variable *variable = resource;
  pthread_rwlock_destroy(&variable->lock);
  if (variable->elements) blob_release(variable->elements);
  memory_free(variable);
}

// Otherwise a steady stream of evaluations would keep a training step waiting for ever.
static void init_lock_that_prefers_writers(pthread_rwlock_t *lock) {
  pthread_rwlockattr_t attributes;
  pthread_rwlockattr_init(&attributes);
  pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
  pthread_rwlock_init(lock, &attributes);
  pthread_rwlockattr_destroy(&attributes);
}

Variable *variable_new(Arena *owner, size_t bytes) {
  Blob *elements = blob_allocate_zeros(owner, bytes);
  Variable *variable = memory_allocate(sizeof *variable);
  if (!variable) raise_out_of_memory();
  init_lock_that_prefers_writers(&variable->lock);
  variable->elements = blob_retain(elements);
  variable->self = blob_adopt(owner, NULL, 0, destroy, variable);
  return variable;
}

void variable_lock(Variable *variable, bool writes) {
  if (writes) {
    pthread_rwlock_wrlock(&variable->lock);
  } else {
    pthread_rwlock_rdlock(&variable->lock);
  }
}

void variable_unlock(Variable *variable) { pthread_rwlock_unlock(&variable->lock); }
