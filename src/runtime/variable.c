#include "runtime/variable.h"

#include "base/memory.h"
#include "runtime/forks.h"

static void destroy(void *resource) {
  Variable *variable = resource;
  pthread_rwlock_destroy(&variable->lock);
  if (variable->elements) blob_release(variable->elements);
  memory_free(variable);
}

static void make_lock(Variable *variable) {
  rwlock_init_preferring_writers(&variable->lock);
  variable->generation = forks_generation();
}

// The threads that held it in a parent process will never let it go.
static void replace_inherited_lock(Variable *variable) {
  static pthread_mutex_t replacing = PTHREAD_MUTEX_INITIALIZER;
  lock_without_forks(&replacing);
  if (variable->generation != forks_generation()) make_lock(variable);
  unlock_and_allow_forks(&replacing);
}

Variable *variable_new(Arena *owner, size_t bytes) {
  Blob *elements = blob_allocate_zeros(owner, bytes);
  Variable *variable = memory_allocate(sizeof *variable);
  if (!variable) raise_out_of_memory();
  make_lock(variable);
  variable->elements = blob_retain(elements);
  variable->self = blob_adopt(owner, NULL, 0, destroy, variable);
  return variable;
}

void variable_lock(Variable *variable, bool writes) {
  if (variable->generation != forks_generation()) replace_inherited_lock(variable);
  if (writes) {
    pthread_rwlock_wrlock(&variable->lock);
  } else {
    pthread_rwlock_rdlock(&variable->lock);
  }
}

void variable_unlock(Variable *variable) { pthread_rwlock_unlock(&variable->lock); }
