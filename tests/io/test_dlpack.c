// Who owns what in DLPack. tests/python/test_tensor.py checks the structs against NumPy's.
#include <criterion/criterion.h>

#include "io/dlpack.h"
#include "tgjit/io.h"

static void count_release(void *releases) { ++*(int *)releases; }

Test(dlpack, passes_ownership_on_success_only) {
  int releases = 0;
  float values[] = {1, 2, 3, 4};
  tg_array array = {values, TG_F32, 1, {2}, {2}, count_release, &releases};
  DLManagedTensorVersioned *tensor = tg_array_to_dlpack(&array, true, NULL);
  cr_assert(tensor && !array.release && tensor->flags == DLPACK_READ_ONLY);

  DLManagedTensorVersioned faulty[] = {*tensor, *tensor, *tensor, *tensor};
  faulty[0].version.major = 2;
  faulty[1].dl_tensor.device.device_type = 2;
  faulty[2].dl_tensor.dtype.lanes = 4;
  faulty[3].dl_tensor.ndim = TG_MAX_RANK + 1;
  for (int i = 0; i < 4; i++) cr_assert_neq(tg_array_from_dlpack(&faulty[i], &array, NULL), TG_OK);

  tensor->dl_tensor.byte_offset = sizeof(float);
  cr_assert_eq(tg_array_from_dlpack(tensor, &array, NULL), TG_OK);
  cr_assert(array.data == &values[1] && array.strides[0] == 2);
  DLManagedTensor *legacy = tg_array_to_legacy_dlpack(&array, NULL);
  legacy->dl_tensor.strides = NULL;
  cr_assert_eq(tg_array_from_legacy_dlpack(legacy, &array, NULL), TG_OK);
  cr_assert(array.strides[0] == 1 && releases == 0);
  tg_array_release(&array);
  cr_assert_eq(releases, 1);
}
