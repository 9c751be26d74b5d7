// The steps from functions of the loop IR to one object file. None of them raises.
#pragma once

#include <llvm-c/Core.h>

#include "jit/cpu/llvm/llvm.h"
#include "jit/cpu/llvm/machine.h"

LLVMModuleRef module_new(LLVMContextRef context, LLVMTargetMachineRef machine, const Target *target);
// `values` has room for the function's value_count entries.
LLVMValueRef module_add_function(LLVMModuleRef module, const Target *target, const Code *code,
                                 LLVMValueRef *values);
// A NULL value makes it one of LLVM's named flags.
void set_attribute(LLVMValueRef function, const char *key, const char *value);
// Verifies, simplifies and compiles. The caller disposes of `*output`. `error` must not be NULL.
tg_status module_emit(LLVMModuleRef module, LLVMTargetMachineRef machine, CodeFormat format,
                      LLVMMemoryBufferRef *output, tg_error *error);
