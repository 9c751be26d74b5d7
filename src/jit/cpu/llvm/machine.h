// LLVM's own state: its registry of targets, and its errors.
#pragma once

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include "jit/cpu/llvm/llvm.h"

// The caller disposes of it. NULL, with `error` filled, when this LLVM lacks the target.
LLVMTargetMachineRef machine_new(const Target *target, tg_error *error);
// Consumes `failure`, which may be NULL for success.
tg_status machine_status(LLVMErrorRef failure, tg_error *error);
