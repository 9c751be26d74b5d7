// Copies a plan's weights to its device, once for all the plans that share them.
#include "base/memory.h"
#include "jit/rewrite/weights.h"

static void release(void *memory) {
  device_release(memory);
  memory_free(memory);
}

static Blob *upload(Arena *owner, const Device *device, const Weight *weight) {
  DeviceMemory *memory = memory_allocate(sizeof *memory);
  if (!memory) raise_out_of_memory();
  Blob *blob = blob_adopt(owner, memory, sizeof *memory, release, memory);
  if (!device_reserve(device, memory, weight->bytes))
    raise_error(TG_ERROR_MEMORY, "out of memory on %s: %zu bytes for a weight", device->name, weight->bytes);
  tg_error error;
  tg_array bytes = tg_array_wrap(weight->data, TG_U8, TG_SIZES((int64_t)weight->bytes));
  if (upload_array(device, memory->handle, &bytes, &error)) raise_again(&error);
  return blob;
}

static void note_uploaded(Arena *scratch, Map *uploaded, const PlanConstant *constant) {
  if (constant->uploaded && constant->weight.blob)
    map_put(scratch, uploaded, constant->weight.data, constant);
}

void weights_upload(Arena *owner, Arena *scratch, Plan *plan, const PlanList *relatives) {
  Map uploaded = {0};  // from the host's elements to a PlanConstant
  FOR_EACH (relative, relatives) {
    if ((*relative)->device != plan->device) continue;
    FOR_EACH (constant, &(*relative)->constants) note_uploaded(scratch, &uploaded, constant);
  }
  FOR_EACH (constant, &plan->constants) {
    const PlanConstant *same = constant->weight.blob ? map_get(&uploaded, constant->weight.data) : NULL;
    bool is_shared = same && same->weight.bytes >= constant->weight.bytes;
    if (is_shared) blob_share(owner, same->uploaded);
    constant->uploaded = is_shared ? same->uploaded : upload(owner, plan->device, &constant->weight);
    note_uploaded(scratch, &uploaded, constant);
    plan->values.items[constant->address] = ((const DeviceMemory *)blob_data(constant->uploaded))->handle;
  }
}
