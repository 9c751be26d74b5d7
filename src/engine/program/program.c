// What a program says of itself, and its beginning and end.
#include <string.h>

#include "base/integer.h"
#include "engine/program/program.h"

static bool is_index(int index, int count) { return index >= 0 && index < count; }

int tg_program_input_count(const tg_program *program) { return program ? program->plan->inputs.count : 0; }
int tg_program_output_count(const tg_program *program) { return program ? program->plan->outputs.count : 0; }
int tg_program_symbol_count(const tg_program *program) { return program ? program->plan->symbols.count : 0; }

const tg_port *tg_program_input(const tg_program *program, int index) {
  return is_index(index, tg_program_input_count(program)) ? &program->plan->inputs.items[index] : NULL;
}

int tg_program_optional_input_count(const tg_program *program) {
  return program ? program->optional_inputs.count : 0;
}

const tg_port *tg_program_optional_input(const tg_program *program, int index) {
  return is_index(index, tg_program_optional_input_count(program)) ? &program->optional_inputs.items[index]
                                                                   : NULL;
}

const tg_port *tg_program_output(const tg_program *program, int index) {
  return is_index(index, tg_program_output_count(program)) ? &program->plan->outputs.items[index] : NULL;
}

const char *tg_program_symbol(const tg_program *program, int index) {
  return is_index(index, tg_program_symbol_count(program)) ? program->plan->symbols.items[index].name : NULL;
}

static int find_port(const tg_port *ports, int count, const char *name) {
  for (int i = 0; name && i < count; i++)
    if (strcmp(ports[i].name, name) == 0) return i;
  return -1;
}

int tg_program_find_input(const tg_program *program, const char *name) {
  return find_port(tg_program_input(program, 0), tg_program_input_count(program), name);
}

int program_find_optional_input(const tg_program *program, const char *name) {
  return find_port(tg_program_optional_input(program, 0), tg_program_optional_input_count(program), name);
}

int tg_program_find_output(const tg_program *program, const char *name) {
  return find_port(tg_program_output(program, 0), tg_program_output_count(program), name);
}

const char *tg_port_name(const tg_port *port) { return port ? port->name : NULL; }
tg_dtype tg_port_dtype(const tg_port *port) { return port ? port->dtype : TG_BOOL; }
int tg_port_rank(const tg_port *port) { return port ? port->rank : 0; }
int64_t tg_port_size(const tg_port *port, int axis) {
  return is_index(axis, tg_port_rank(port)) ? port->sizes[axis] : -1;
}

const char *tg_port_size_text(const tg_port *port, int axis) {
  return is_index(axis, tg_port_rank(port)) ? port->size_texts[axis] : NULL;
}

const char *tg_statistic_name(tg_statistic statistic) {
  static const char *const names[] = {"compilations", "variants",     "kernels",
                                      "steps",        "levels",       "intermediate_buffers",
                                      "weight_bytes", "cache_misses", "threads"};
  return is_index((int)statistic, COUNT_OF(names)) ? names[statistic] : NULL;
}

static int64_t own_statistic(const tg_program *program, tg_statistic statistic) {
  switch (statistic) {
    case TG_STAT_COMPILATIONS:
    case TG_STAT_VARIANTS: return program->general_plan ? 2 : 1;
    case TG_STAT_THREADS: return program->budget.size;
    case TG_STAT_KERNELS: return program->plan->kernel_count;
    case TG_STAT_STEPS: return program->plan->steps.count;
    case TG_STAT_LEVELS: return program->plan->level_count;
    case TG_STAT_INTERMEDIATE_BUFFERS: return program->plan->buffer_count;
    case TG_STAT_WEIGHT_BYTES: return (int64_t)program->weight_bytes;
    case TG_STAT_CACHE_MISSES: return program->plan->compiled_count;
    default: return 0;
  }
}

int64_t tg_program_statistic(const tg_program *program, tg_statistic statistic) {
  if (!program) return 0;
  int64_t own = own_statistic(program, statistic);
  int64_t value = program->variants ? program->compiler->statistic(program->variants, statistic, own) : own;
  bool adds_up = statistic == TG_STAT_COMPILATIONS || statistic == TG_STAT_VARIANTS;
  for (const Sibling *sibling = program->siblings; adds_up && sibling; sibling = sibling->next)
    value += tg_program_statistic(sibling->program, statistic);
  return value;
}

// ---- Its life ----

tg_program *program_new(tg_error *error) {
  tg_program *program = memory_allocate(sizeof *program);
  if (!program) {
    set_error(error, TG_ERROR_MEMORY, "out of memory");
    return NULL;
  }
  pthread_mutex_init(&program->compiling, NULL);
  return program;
}

void program_set_threads(tg_program *program, int threads) {
  enum { MOST_THREADS = 1024 };
  if (threads < 0 || threads > MOST_THREADS)
    raise_error(TG_ERROR_ARGUMENT, "threads must be from 1 to %d, or 0 for the default; got %d", MOST_THREADS,
                threads);
  program->budget.size = threads ? threads : budget_default_size();
}

void program_destroy(tg_program *program) {
  arena_free(&program->general_arena);
  arena_free(&program->arena);
  pthread_mutex_destroy(&program->compiling);
}

void tg_program_free(tg_program *program) {
  if (program) program_destroy(program);
  memory_free(program);
}
