// Ranks, which Python holds in capsules that keep their context alive.
#pragma once

#include "convert.h"

extern Visitor ranks_visitors[];

// None gives NULL. False after raising.
bool open_ranks(PyObject *capsule, tg_ranks **ranks);
// For a call that the present exception keeps from running: other ranks must not wait for it.
void withdraw_after_exception(tg_call *call);
