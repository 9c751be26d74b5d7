#include "jit/harness.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/integer.h"
#include "jit/opencl/opencl.h"
#include "support/random_graph_steps.h"

// ---- Compiling ----

Target target_of_flavour(Arena *arena, Flavour flavour) {
  Target host = target_detect(arena, NULL);
  if (flavour == FLAVOUR_BASELINE && host.isa != ISA_NEON) return target_detect(arena, "x86-64-v2");
  if (flavour == FLAVOUR_NATIVE || flavour == FLAVOUR_BASELINE) return host;
  Target target = target_for_isa(flavour == FLAVOUR_AVX512 ? ISA_AVX512 : ISA_NEON, false);
  target.triple = host.triple;
  target.cpu = host.cpu;
  target.features = host.features;
  target.extensions =
      host.extensions & (EXTENSION_FMA | EXTENSION_HALVES | EXTENSION_DOUBLES);  // LLVM widens no others
  target.runs_here = true;
  return target;
}

static const Backend *backend_of_flavour(Arena *arena, Flavour flavour) {
  if (flavour < FLAVOUR_COUNT) return cpu_backend(arena, target_of_flavour(arena, flavour));
  const OpenclDevice *device = opencl_open(0);
  Tuning tuning = tuning_for(flavour == FLAVOUR_OPENCL_CPU ? "cpu" : "gpu", false, 0, 0, 1);
  return opencl_backend_with(arena, device, tuning, flavour != FLAVOUR_OPENCL_WITHOUT_F64);
}

Computation computation_of_nodes(Arena *arena, const NodeList *inputs, const NodeList *outputs) {
  Computation computation = {.graph = outputs->items[0]->graph};
  FOR_EACH (input, inputs)
    PUSH(arena, &computation.inputs, (Port){(*input)->attributes.name, *input, (*input)->shape});
  FOR_EACH (output, outputs) {
    const char *name = arena_format(arena, "y%d", computation.outputs.count);
    PUSH(arena, &computation.outputs, (Port){.name = name, .node = *output});
  }
  computation_add_conditions(arena, &computation, computation.graph->layer);
  return computation;
}

static void exaggerate_costs(Arena *arena, Plan *plan) {
  PUSH(arena, &plan->values, 1 << 24);
  FOR_EACH (step, &plan->steps) step->work.element_cost = plan->values.count - 1;
}

static tg_program *compile_with_facts(Arena *arena, const NodeList *inputs, const NodeList *outputs,
                                      Flavour flavour, const ExprList *facts) {
  tg_program *program = NEW(arena, tg_program);
  Arena *scratch = arena_child(arena);
  program->budget.size = 1;
  program->forbids_variants = true;
  Compilation c = {arena, scratch, backend_of_flavour(arena, flavour),
                   computation_of_nodes(arena, inputs, outputs), .facts = *facts};
  Plan *plan = compile_and_load(&c);
  arena_free(scratch);
  exaggerate_costs(arena, plan);
  program->plan = plan;
  return program;
}

tg_program *compile_nodes(Arena *arena, const NodeList *inputs, const NodeList *outputs, Flavour flavour) {
  return compile_with_facts(arena, inputs, outputs, flavour, &(ExprList){0});
}

// ---- Running ----

typedef struct {
  char *start;
  size_t bytes;
} Mapping;

static void unmap(void *mapping) { munmap(((Mapping *)mapping)->start, ((Mapping *)mapping)->bytes); }

static void *allocate_guarded(Arena *arena, size_t bytes, Position position) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (bytes + page) / page * page;
  Mapping *mapping = NEW(arena, Mapping);
  mapping->bytes = room + 2 * page;
  mapping->start = mmap(NULL, mapping->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping->start == MAP_FAILED) raise_out_of_memory();
  arena_defer(arena, unmap, mapping);
  char *first = mapping->start + page;
  if (mprotect(first, room, PROT_READ | PROT_WRITE)) raise_out_of_memory();
  memset(first, 0xfd, room);
  return position == STARTS_AT_GUARD ? first : first + room - bytes - (position == UNALIGNED);
}

static void free_call(void *call) { tg_call_free(call); }

void run_guarded(Arena *arena, tg_program *program, const Dense *inputs, Position position, Dense *outputs) {
  tg_error error;
  tg_call *call = tg_call_new(program);
  arena_defer(arena, free_call, call);
  for (int i = 0; i < tg_program_input_count(program); i++) {
    tg_array array = tg_array_wrap(NULL, inputs[i].dtype, inputs[i].sizes, inputs[i].rank);
    array.data = allocate_guarded(arena, array_bytes(&array), position);
    if (array_bytes(&array)) memcpy(array.data, inputs[i].data, array_bytes(&array));
    tg_call_set_input_at(call, i, array);
  }
  if (tg_call_prepare(call, &error)) raise_again(&error);
  for (int i = 0; i < tg_program_output_count(program); i++) {
    const tg_array *array = tg_call_output(call, i);
    void *data = allocate_guarded(arena, array_bytes(array), position);
    outputs[i] = (Dense){array->dtype, array->rank, .data = data};
    memcpy(outputs[i].sizes, array->sizes, sizeof(int64_t) * (size_t)array->rank);
    tg_call_set_output_at(call, i, data, array_bytes(array));
  }
  if (tg_call_run(call, &error)) raise_again(&error);
}

// ---- Random graphs ----

enum { CALLS_PER_GRAPH = 9, LONG_SIZE = 17 };

// Around the boundaries of vectors and tiles. At most one size is long, which keeps the evaluator quick.
static void draw_sizes(uint64_t *state, int64_t *sizes) {
  static const int64_t shorter[] = {0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, LONG_SIZE};
  static const int64_t longer[] = {0, 1, 16, 17, 23, 24, 25, 31, 32, 33, 63, 64, 65, 95, 96, 97, 129};
  for (int i = 0; i < RANDOM_SYMBOLS; i++) sizes[i] = shorter[draw_bits(state) % COUNT_OF(shorter)];
  int64_t size = longer[draw_bits(state) % COUNT_OF(longer)];
  sizes[draw_bits(state) % RANDOM_SYMBOLS] = size;
}

static const char *check_call(Arena *arena, tg_program *program, const RandomCall *call, Position position) {
  int count = call->random->outputs.count;
  Dense *outputs = NEW_ARRAY(arena, Dense, count);
  run_guarded(arena, program, call->inputs, position, outputs);
  const char *difference = NULL;
  for (int i = 0; !difference && i < count; i++) difference = random_call_check(arena, call, i, &outputs[i]);
  return difference;
}

const char *check_random_graph(Arena *arena, uint64_t seed, Flavour flavour) {
  RandomGraph *random = random_graph_new(arena, graph_new(arena), seed, 3 + (int)(seed % 11));
  // Fewer outputs leave more to fuse, and known sizes take other paths through the schedules.
  if (draw_bits(&seed) % 2) random->outputs.count = 1;
  uint64_t fixed = draw_bits(&seed) % 2 ? draw_bits(&seed) : 0;
  int64_t fixed_sizes[RANDOM_SYMBOLS];
  ExprList facts = {0};
  draw_sizes(&seed, fixed_sizes);
  for (int i = 0; i < RANDOM_SYMBOLS; i++) {
    Expr symbol = random->symbols[i];
    if (fixed & bit(i)) PUSH(arena, &facts, expr_equal(symbol, expr_constant(symbol->pool, fixed_sizes[i])));
  }
  tg_program *program = compile_with_facts(arena, &random->inputs, &random->outputs, flavour, &facts);
  for (int i = 0; i < CALLS_PER_GRAPH; i++) {
    int64_t sizes[RANDOM_SYMBOLS];
    draw_sizes(&seed, sizes);
    for (int j = 0; j < RANDOM_SYMBOLS; j++)
      sizes[j] = fixed & bit(j) ? fixed_sizes[j] : fixed ? min_i64(sizes[j], LONG_SIZE) : sizes[j];
    Arena *scratch = arena_child(arena);
    program->budget.size = i % 2 ? 3 : 1;
    const char *difference =
        check_call(scratch, program, random_call_new(scratch, random, sizes, seed), i % POSITION_COUNT);
    if (difference)
      return arena_format(arena, "%s, on %d threads\n%s", difference, program->budget.size,
                          random_graph_text(arena, random));
    arena_free(scratch);
  }
  return NULL;
}
