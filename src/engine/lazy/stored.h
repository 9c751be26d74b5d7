// Values that need no program: constants, variables, remembered ones, and tensors filled with one number.
#pragma once

#include "context/constant.h"

bool is_stored(const tg_tensor *tensor);
// Raises. Those of such a tensor, in a blob that `owner` holds: a new one, unless it `shares`.
Elements stored_elements(Arena *owner, const tg_tensor *tensor, bool shares);
