// Arrays to and from DLPack's tensors, which share their elements.
#include "io/dlpack.h"

#include <string.h>

#include "base/array.h"
#include "base/dtype.h"
#include "base/memory.h"
#include "tgjit/io.h"

static DLDataType data_type(tg_dtype dtype) {
  static const uint8_t codes[] = {[KIND_BOOL] = DLPACK_BOOL,
                                  [KIND_SIGNED] = DLPACK_INT,
                                  [KIND_UNSIGNED] = DLPACK_UINT,
                                  [KIND_FLOAT] = DLPACK_FLOAT};
  return (DLDataType){dtype == TG_BF16 ? DLPACK_BFLOAT : codes[dtype_traits[dtype].kind],
                      (uint8_t)(8 * dtype_bytes(dtype)), 1};
}

// ---- In ----

static tg_dtype find_dtype(DLDataType wanted) {
  tg_dtype dtype = 0;
  for (; dtype_is_valid(dtype); dtype++) {
    DLDataType type = data_type(dtype);
    if (type.code == wanted.code && type.bits == wanted.bits && type.lanes == wanted.lanes) break;
  }
  return dtype;
}

// Fills `array` on success only.
static tg_status adopt(const DLTensor *tensor, void (*release)(void *), void *owner, tg_array *array,
                       tg_error *error) {
  int device = tensor->device.device_type;
  if (device != DLPACK_CPU && device != DLPACK_CUDA_HOST && device != DLPACK_ROCM_HOST)
    return set_error(error, TG_ERROR_UNSUPPORTED,
                     "the tensor is not in the CPU's memory: its DLPack device type is %d", device);
  tg_array made = tg_array_wrap(tensor->data, find_dtype(tensor->dtype), tensor->shape, tensor->ndim);
  if (!dtype_is_valid(made.dtype))
    return set_error(error, TG_ERROR_DTYPE,
                     "the DLPack dtype with code %d, %d bits and %d lanes is not supported",
                     tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes);
  tg_status status = array_validate(&made, error);
  if (status) return status;
  if (made.data) made.data = (char *)made.data + tensor->byte_offset;
  if (tensor->strides) memcpy(made.strides, tensor->strides, (size_t)made.rank * sizeof *made.strides);
  made.release = release;
  made.owner = owner;
  *array = made;
  return TG_OK;
}

static void delete_versioned(void *owner) {
  DLManagedTensorVersioned *tensor = owner;
  if (tensor->deleter) tensor->deleter(tensor);
}

static void delete_legacy(void *owner) {
  DLManagedTensor *tensor = owner;
  if (tensor->deleter) tensor->deleter(tensor);
}

static bool can_import(const void *tensor, tg_array *array, tg_error *error) {
  if (array) *array = (tg_array){0};
  if (!tensor || !array) set_error(error, TG_ERROR_ARGUMENT, "the DLPack tensor or the array is NULL");
  return tensor && array;
}

tg_status tg_array_from_dlpack(DLManagedTensorVersioned *tensor, tg_array *array, tg_error *error) {
  if (!can_import(tensor, array, error)) return TG_ERROR_ARGUMENT;
  if (tensor->version.major != DLPACK_MAJOR)
    return set_error(error, TG_ERROR_UNSUPPORTED, "DLPack %u.%u is not supported: version %d is",
                     tensor->version.major, tensor->version.minor, DLPACK_MAJOR);
  return adopt(&tensor->dl_tensor, delete_versioned, tensor, array, error);
}

tg_status tg_array_from_legacy_dlpack(DLManagedTensor *tensor, tg_array *array, tg_error *error) {
  if (!can_import(tensor, array, error)) return TG_ERROR_ARGUMENT;
  return adopt(&tensor->dl_tensor, delete_legacy, tensor, array, error);
}

// ---- Out ----

// Both kinds of tensor over one array, of which the caller gets one.
typedef struct {
  tg_array array;
  DLManagedTensorVersioned versioned;
  DLManagedTensor legacy;
} Export;

static void free_export(Export *export) {
  tg_array_release(&export->array);
  memory_free(export);
}

static void free_versioned(DLManagedTensorVersioned *tensor) { free_export(tensor->manager_ctx); }
static void free_legacy(DLManagedTensor *tensor) { free_export(tensor->manager_ctx); }

static Export *export_array(tg_array *array, bool read_only, tg_error *error) {
  if (!array) set_error(error, TG_ERROR_ARGUMENT, "the array is NULL");
  if (!array || array_validate(array, error)) return NULL;
  Export *export = memory_allocate(sizeof *export);
  if (!export) {
    set_error(error, TG_ERROR_MEMORY, "out of memory");
    return NULL;
  }
  DLTensor tensor = {array->data,
                     {DLPACK_CPU, 0},
                     array->rank,
                     data_type(array->dtype),
                     export->array.sizes,
                     export->array.strides,
                     0};
  export->array = *array;
  export->versioned = (DLManagedTensorVersioned){
      {DLPACK_MAJOR, DLPACK_MINOR}, export, free_versioned, read_only ? DLPACK_READ_ONLY : 0, tensor};
  export->legacy = (DLManagedTensor){tensor, export, free_legacy};
  *array = (tg_array){0};
  return export;
}

DLManagedTensorVersioned *tg_array_to_dlpack(tg_array *array, bool read_only, tg_error *error) {
  Export *export = export_array(array, read_only, error);
  return export ? &export->versioned : NULL;
}

DLManagedTensor *tg_array_to_legacy_dlpack(tg_array *array, tg_error *error) {
  Export *export = export_array(array, false, error);
  return export ? &export->legacy : NULL;
}
