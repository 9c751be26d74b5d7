#include "runtime/variable.h"

#include <string.h>

#include "base/memory.h"
#include "runtime/forks.h"

struct Replica {
  Replica *next;
  DeviceMemory memory;
  bool is_current;
};

static void destroy(void *resource) {
  Variable *variable = resource;
  pthread_rwlock_destroy(&variable->lock);
  pthread_mutex_destroy(&variable->moving);
  for (Replica *replica = variable->replicas, *next = NULL; replica; replica = next) {
    next = replica->next;
    device_release(&replica->memory);
    memory_free(replica);
  }
  if (variable->elements) blob_release(variable->elements);
  memory_free(variable);
}

static void make_lock(Variable *variable) {
  rwlock_init_preferring_writers(&variable->lock);
  pthread_mutex_init(&variable->moving, NULL);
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

// ---- Replicas ----

static tg_array as_bytes(const Variable *variable, const void *data) {
  return tg_array_wrap(data, TG_U8, TG_SIZES((int64_t)variable_bytes(variable)));
}

static tg_status bring_to_host(Variable *variable, tg_error *error) {
  const Replica *ahead = variable->ahead;
  if (!ahead) return TG_OK;
  tg_array there = as_bytes(variable, as_data(ahead->memory.handle));
  tg_status status = download_array(ahead->memory.device, variable_data(variable), &there, error);
  if (!status) variable->ahead = NULL;
  return status;
}

// NULL when memory runs out.
static Replica *replica_on(Variable *variable, const Device *device) {
  Replica *replica = variable->replicas;
  while (replica && replica->memory.device != device) replica = replica->next;
  if (replica || !(replica = memory_allocate(sizeof *replica))) return replica;
  *replica = (Replica){variable->replicas, .memory.device = device};
  return variable->replicas = replica;
}

static tg_status bring_to_device(Variable *variable, const Device *device, DeviceAddress *address,
                                 tg_error *error) {
  Replica *replica = replica_on(variable, device);
  if (!replica || !device_reserve(device, &replica->memory, variable_bytes(variable)))
    return set_error(error, TG_ERROR_MEMORY, "out of memory: %zu bytes for a variable on %s",
                     variable_bytes(variable), device->name);
  if (address) *address = replica->memory.handle;
  if (replica->is_current) return TG_OK;
  tg_array here = as_bytes(variable, variable_data(variable));
  tg_status status = bring_to_host(variable, error);
  if (!status) status = upload_array(device, replica->memory.handle, &here, error);
  replica->is_current = status == TG_OK;
  return status;
}

tg_status variable_place(Variable *variable, const Device *device, DeviceAddress *address, tg_error *error) {
  if (device->is_host && address) *address = address_of(variable_data(variable));
  if (device->is_host && !variable->ahead) return TG_OK;
  pthread_mutex_lock(&variable->moving);
  tg_status status =
      device->is_host ? bring_to_host(variable, error) : bring_to_device(variable, device, address, error);
  pthread_mutex_unlock(&variable->moving);
  return status;
}

void variable_written(Variable *variable, const Device *device) {
  if (!variable->replicas) return;
  variable->ahead = NULL;
  for (Replica *replica = variable->replicas; replica; replica = replica->next) {
    replica->is_current = replica->memory.device == device;
    if (replica->is_current) variable->ahead = replica;
  }
}

void variable_read(Variable *variable, void *to) {
  tg_error error;
  variable_lock(variable, false);
  tg_status status = variable_place(variable, &cpu_device, NULL, &error);
  if (!status && variable_bytes(variable)) memcpy(to, variable_data(variable), variable_bytes(variable));
  variable_unlock(variable);
  if (status) raise_again(&error);
}
