#include "jit/cpu/llvm/module.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <string.h>

#include "jit/cpu/llvm/translate.h"

// The loop IR arrives hoisted and without repeats, so more passes would only cost time.
#define PASSES "function(mem2reg,instsimplify,simplifycfg)"

void set_attribute(LLVMValueRef function, const char *key, const char *value) {
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
  LLVMAttributeRef attribute =
      value ? LLVMCreateStringAttribute(context, key, (unsigned)strlen(key), value, (unsigned)strlen(value))
            : LLVMCreateEnumAttribute(context, LLVMGetEnumAttributeKindForName(key, strlen(key)), 0);
  LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, attribute);
}

LLVMModuleRef module_new(LLVMContextRef context, LLVMTargetMachineRef machine, const Target *target) {
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("tgjit", context);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  LLVMSetTarget(module, target->triple);
  LLVMSetModuleDataLayout(module, layout);
  LLVMDisposeTargetData(layout);
  return module;
}

LLVMValueRef module_add_function(LLVMModuleRef module, const Target *target, const Code *code,
                                 LLVMValueRef *values) {
  LLVMValueRef function = translate_function(module, code->function, code->name, values);
  char bits[16];
  snprintf(bits, sizeof bits, "%d", 8 * target->vector_bytes);
  set_attribute(function, "prefer-vector-width", bits);
  set_attribute(function, "nounwind", NULL);
  return function;
}

static tg_status take_failure(bool failed, char *message, tg_error *error) {
  if (failed) set_error(error, TG_ERROR_INTERNAL, "LLVM: %s", message);
  LLVMDisposeMessage(message);
  return failed ? TG_ERROR_INTERNAL : TG_OK;
}

static tg_status print_module(LLVMModuleRef module, LLVMMemoryBufferRef *output) {
  char *text = LLVMPrintModuleToString(module);
  *output = LLVMCreateMemoryBufferWithMemoryRangeCopy(text, strlen(text), "");
  LLVMDisposeMessage(text);
  return TG_OK;
}

tg_status module_emit(LLVMModuleRef module, LLVMTargetMachineRef machine, CodeFormat format,
                      LLVMMemoryBufferRef *output, tg_error *error) {
  char *message = NULL;
  bool failed = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
  if (take_failure(failed, message, error)) return error->code;
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  tg_status status = machine_status(LLVMRunPasses(module, PASSES, machine, options), error);
  LLVMDisposePassBuilderOptions(options);
  if (status) return status;
  if (format == EMIT_IR) return print_module(module, output);
  message = NULL;
  LLVMCodeGenFileType type = format == EMIT_OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
  failed = LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, output);
  return take_failure(failed, message, error);
}
