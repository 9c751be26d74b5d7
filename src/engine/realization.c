// Finds or compiles the program of a realization, and runs it.
#include "engine/realization.h"

#include <sched.h>

#include "base/array.h"
#include "engine/api_expr.h"

static void free_program(void *program) { tg_program_free(program); }
static void free_call(void *call) { tg_call_free(call); }

static void give_symbols(const Realization *r, const tg_program *program, tg_call *call) {
  for (int i = 0; i < tg_program_symbol_count(program); i++)
    tg_call_set_symbol_at(
        call, i, bound_value(tg_program_symbol(program, i), r->options.symbols, r->options.symbol_count));
}

static void run(tg_context *context, tg_call *call) {
  tg_error error;
  tg_call *outer = atomic_exchange(&context->running, call);
  if (context->is_cancelled) tg_call_cancel(call);
  tg_status status = tg_call_run(call, &error);
  context->running = outer;
  while (context->cancellers) sched_yield();
  if (status) raise_again(&error);
}

const Elements *realization_compute(const Realization *r) {
  tg_error error;
  tg_compile_options options = {sizeof options, .threads = r->context->threads};
  tg_program *program = tg_compile(NULL, 0, r->tensors, r->count, &options, &error);
  if (!program) raise_again(&error);
  r->context->compilations++;
  arena_defer(r->scratch, free_program, program);
  tg_call *call = tg_call_new(program);
  if (!call) raise_out_of_memory();
  arena_defer(r->scratch, free_call, call);
  give_symbols(r, program, call);
  run(r->context, call);
  Elements *results = NEW_ARRAY(r->scratch, Elements, r->count);
  for (int i = 0; i < r->count; i++) {
    results[i] = elements_allocate(r->scratch, tg_call_output(call, i));
    results[i].is_weak = r->tensors[i]->is_weak;
    array_copy_row_major(results[i].array.data, tg_call_output(call, i));
  }
  return results;
}
