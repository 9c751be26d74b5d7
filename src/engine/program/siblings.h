// Programs of the same model with other inputs: one for each set of optional inputs that calls feed, and one
// in which dimensions of one name may differ. Each is compiled when the first such call comes.
#pragma once

#include "engine/program/program.h"

// `is_fed` has a flag for each optional input; NULL asks for the separate dimensions of `call`. The program
// owns the result.
tg_status sibling_program(tg_program *program, const Call *call, const bool *is_fed, tg_program **sibling,
                          tg_error *error);
