// Turns a function of the loop IR into LLVM IR.
#pragma once

#include <llvm-c/Core.h>

#include "jit/ir/ir.h"

// Adds the function to the module. `values` has room for f->value_count entries. Never raises.
LLVMValueRef translate_function(LLVMModuleRef module, const Function *f, const char *name,
                                LLVMValueRef *values);
