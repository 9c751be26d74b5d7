// What stands behind tg_program.
#pragma once

#include <pthread.h>

#include "jit/compile.h"
#include "runtime/call.h"
#include "runtime/team.h"
#include "tgjit/program.h"

typedef struct Variants Variants;
typedef struct Variant Variant;
typedef struct Blueprint Blueprint;

typedef struct Sibling {
  const struct Sibling *next;
  tg_program *program;
  const bool *is_fed;  // as SiblingFinder has it
} Sibling;

// All that calls ask of the compiler. They reach it through this alone, so that call.c and program.c
// link into libtgjit_runtime without it. variants.h describes all but the first.
typedef struct {
  tg_status (*general_plan)(tg_program *program, const Plan **plan, tg_error *error);
  tg_status (*choose)(tg_program *program, const Call *call, Variant **held, tg_program **chosen,
                      tg_error *error);
  bool (*fits_inputs)(const Variant *variant, const Call *call);
  void (*release)(Variant *variant);
  int64_t (*statistic)(Variants *variants, tg_statistic statistic, int64_t own);
} Compiler;

// A sibling is a program of the same model with other inputs: one for each set of optional inputs that calls
// feed, and one in which dimensions of one name may differ. Each is compiled when the first such call comes,
// and the program owns it. `is_fed` has a flag for each optional input; NULL asks for the separate dimensions
// of `call`.
typedef tg_status SiblingFinder(tg_program *program, const Call *call, const bool *is_fed,
                                tg_program **sibling, tg_error *error);

struct tg_program {
  const Compiler *compiler;  // NULL for one that was exported, which has all its plans and no computation
  Arena arena;
  const Backend *backend;
  ThreadBudget budget;
  size_t memory_limit;  // of each call; 0 for none
  bool forbids_variants;
  Precision precision;
  const char *padding;
  Computation computation;  // what its compilation kept
  size_t weight_bytes;
  const Plan *plan;  // for calls that meet the assumptions
  // For those that do not; compiled when the first of them comes.
  _Atomic(const Plan *) general_plan;
  Arena general_arena;
  pthread_mutex_t compiling;  // taken with lock_without_forks
  // Of a model that some call may have imported again; else NULL. The options are kept with it.
  const Blueprint *blueprint;
  tg_compile_options options;
  LIST(tg_port) optional_inputs;
  _Atomic(const Sibling *) siblings;
  SiblingFinder *find_sibling;
  // Of a model among whose variants each call chooses; else NULL. The program's own plan then binds the
  // symbols.
  Variants *variants;
};

// An empty one; NULL when memory runs out.
tg_program *program_new(tg_error *error);
// -1 when it has none of that name.
int program_find_optional_input(const tg_program *program, const char *name);
// As its options give them. Raises.
void program_set_threads(tg_program *program, int threads);

// What tg_compile would compile, in the tensors' own graph. Raises.
Computation computation_of_tensors(Arena *arena, tg_tensor *const *inputs, int input_count,
                                   tg_tensor *const *outputs, int output_count);

// tg_compile for the outputs' values alone, which do not depend on what is assigned.
tg_program *compile_without_assignments(tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                                        int output_count, const tg_compile_options *options, tg_error *error);
// tg_compile for a model that may be imported again. If every call needs that, it has no outputs yet. It
// shares the weights that `relative` has too. Both that and the blueprint may be NULL.
tg_program *compile_with_variants(tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                                  int output_count, const Blueprint *blueprint, const Plan *relative,
                                  const tg_compile_options *options, tg_error *error);
// For a program inside another: gives a zeroed one the other's options, and frees what it has come to hold.
void program_init_like(tg_program *program, const tg_program *other);
void program_destroy(tg_program *program);
// Compiles the plan for calls that meet the assumptions. `c` has its scratch, its computation and its
// facts. The weights then stand in for those of the blueprint, unless that is NULL.
Plan *program_compile(tg_program *program, Compilation *c, const Blueprint *blueprint);

// The one that the options choose, or else the context, which may be NULL. Raises.
const Backend *backend_of_options(Arena *arena, const tg_context *context, const tg_compile_options *options);
// The `facts` of compile options, which may be NULL. Raises for a symbol that the computation lacks.
ExprList parse_facts(Arena *arena, const Computation *computation, const char *text);

// The runtime's side of a call.
Call *call_inner(tg_call *call);
