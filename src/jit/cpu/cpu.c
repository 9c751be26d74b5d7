#include "jit/cpu/cpu.h"

#include "jit/cpu/prepare/prepare.h"
#include "jit/cpu/schedule/kernel.h"

typedef struct {
  Backend backend;
  Target target;
} CpuBackend;

const Target *cpu_target(const Backend *backend) { return &((const CpuBackend *)backend)->target; }

static Computation prepare(const Backend *backend, Weights *weights, const Computation *source) {
  return prepare_for_cpu(cpu_target(backend), weights, source);
}

static Kernel schedule(const Backend *backend, Module *module, Fusion *fusion, const Group *group) {
  return schedule_group(cpu_target(backend), module, fusion, group);
}

static void emit(const Backend *backend, Arena *arena, const CodeList *codes, CodeFormat format,
                 int threads) {
  if (codes->count) llvm_compile(arena, cpu_target(backend), codes, format, threads);
}

static void load(const Backend *backend, Arena *owner, const CodeList *codes, int threads) {
  (void)backend, (void)threads;
  llvm_load(owner, codes);
}

const Backend *cpu_backend(Arena *arena, Target target) {
  CpuBackend *cpu = NEW(arena, CpuBackend);
  cpu->target = target;
  cpu->backend = (Backend){
      .name = target.cpu,
      .identity = llvm_identity(arena, &target),
      .device = target.runs_here ? &cpu_device : NULL,
      .comments = {[EMIT_ASSEMBLY] = target.isa == ISA_NEON ? "//" : "#", [EMIT_IR] = ";"},
      // LLVM takes time quadratic in the addresses of a loop nest.
      .limits = {.most_buffers = 96,
                 .enough_rows = 8,
                 .short_row = 8192,
                 .unsplit_columns = 4096,
                 .weights_of_any_rows = 128 << 10,
                 .weights_of_many_rows = (int)target.l2_bytes / 2,
                 .many_rows = 128},
      .operations_per_cycle = 2 * target_lanes(&target, TG_F32),
      .prepare = prepare,
      .schedule = schedule,
      .emit = emit,
      .load = load,
  };
  return &cpu->backend;
}
