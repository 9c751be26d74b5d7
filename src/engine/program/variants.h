// The variants of a model whose ranks, axes or window sizes follow from a call's values.
#pragma once

#include "engine/program/blueprint.h"
#include "engine/program/program.h"
#include "runtime/call.h"

// Makes `program`, whose computation has inputs alone or rests on guesses, choose among variants. Raises.
void program_add_variants(tg_program *program, Plan *plan);

// Whether the call's inputs have the values that the variant was made for. Its sizes are not looked at.
bool variant_fits_inputs(const Variant *variant, const Call *call);
// Chooses what runs a call that is bound to the program's own plan: the program itself, or a variant with
// the same ports and symbols, which then replaces `*held`. That may be NULL.
tg_status variants_choose(tg_program *program, const Call *call, Variant **held, tg_program **chosen,
                          tg_error *error);
void variant_release(Variant *variant);  // NULL is allowed

// `own` is the figure of the program's own plan.
int64_t variants_statistic(Variants *variants, tg_statistic statistic, int64_t own);
