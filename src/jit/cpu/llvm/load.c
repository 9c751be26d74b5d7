// Links object files into executable memory with ORC.
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "jit/cpu/llvm/llvm.h"
#include "jit/cpu/llvm/machine.h"
#include "runtime/forks.h"

typedef struct {
  const char *name;
  void (*address)(void);
} Import;

#define IMPORT(name) {#name, (void (*)(void))(name)}
#define IMPORT_BOTH(name) IMPORT(name), IMPORT(name##f)

// All that a kernel may call. A process that loaded tgjit privately, as Python does, need not export them.
static const Import imports[] = {
    IMPORT_BOTH(exp),  IMPORT_BOTH(log), IMPORT_BOTH(tanh), IMPORT_BOTH(erf),   IMPORT_BOTH(sin),
    IMPORT_BOTH(cos),  IMPORT_BOTH(pow), IMPORT_BOTH(fmod), IMPORT_BOTH(floor), IMPORT_BOTH(ceil),
    IMPORT_BOTH(rint), IMPORT(memcpy),   IMPORT(memset),
};

static void check(LLVMErrorRef failure) {
  tg_error error;
  if (machine_status(failure, &error)) raise_again(&error);
}

static void dispose_jit(void *jit) {
  forks_hold_off();
  machine_status(LLVMOrcDisposeLLJIT(jit), NULL);
  forks_allow();
}

// ORC would print these. A lookup that they affect fails, and is reported.
static void ignore_report(void *context, LLVMErrorRef failure) {
  (void)context;
  LLVMConsumeError(failure);
}

static void define_imports(LLVMOrcLLJITRef jit) {
  LLVMOrcCSymbolMapPair symbols[COUNT_OF(imports)];
  LLVMJITSymbolFlags flags = {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0};
  for (int i = 0; i < COUNT_OF(imports); i++)
    symbols[i] = (LLVMOrcCSymbolMapPair){LLVMOrcLLJITMangleAndIntern(jit, imports[i].name),
                                         {(uintptr_t)imports[i].address, flags}};
  check(LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit),
                              LLVMOrcAbsoluteSymbols(symbols, COUNT_OF(imports))));
}

void llvm_load(Arena *owner, const CodeList *codes) {
  LLVMOrcLLJITRef jit = NULL;
  check(LLVMOrcCreateLLJIT(&jit, NULL));
  arena_defer(owner, dispose_jit, jit);
  LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit), ignore_report, NULL);
  define_imports(jit);
  FOR_EACH (member, codes) {
    Code *code = *member;
    LLVMMemoryBufferRef copy =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(code->object, code->object_bytes, code->name);
    check(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), copy));
    LLVMOrcExecutorAddress address = 0;
    check(LLVMOrcLLJITLookup(jit, &address, code->name));
    code->address = (uintptr_t)address;
  }
}
