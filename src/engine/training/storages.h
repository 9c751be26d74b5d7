// Reaching the elements of several variables at one moment.
#pragma once

#include "context/tensor.h"

typedef LIST(Variable *) StorageList;

static inline Variable *storage_of(const tg_tensor *variable) { return variable->node->attributes.variable; }

// Locks them until `scratch` is freed, with their values on the host. One may be listed twice. Raises.
void lock_storages(Arena *scratch, const StorageList *storages, bool writes);
