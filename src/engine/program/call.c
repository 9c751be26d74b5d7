// Calls: the public side of src/runtime, and the choice of a variant.
#include "engine/program/call.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "runtime/ranks.h"

tg_call *tg_call_new(tg_program *program) {
  tg_call *call = program ? memory_allocate(sizeof *call) : NULL;
  if (!call) return NULL;
  call->program = program;
  bool is_made = call_init(&call->call, program->plan, &program->budget);
  call->call.memory_limit = program->memory_limit;
  size_t optional_count = (size_t)program->optional_inputs.count;
  if (optional_count) {
    call->optional_inputs = memory_allocate(optional_count * sizeof(tg_array));
    call->is_fed = memory_allocate(optional_count);
    is_made = is_made && call->optional_inputs && call->is_fed;
  }
  if (is_made) return call;
  tg_call_free(call);
  return NULL;
}

void tg_call_free(tg_call *call) {
  if (!call) return;
  tg_call_free(call->detours);
  tg_call_free(call->next_detour);
  memory_free(call->optional_inputs);
  memory_free(call->is_fed);
  call_destroy(&call->call);
  if (call->variant) call->program->compiler->release(call->variant);
  memory_free(call);
}

Call *call_inner(tg_call *call) { return &call->call; }

// What runs the call as it was last prepared.
static Call *running(const tg_call *call) {
  return call->detour ? running(call->detour) : (Call *)&call->call;
}

// ---- Setters ----

static tg_status refuse_index(tg_call *call, const char *role, int index) {
  return set_error(call_error_to_fill(call), TG_ERROR_ARGUMENT, "the program has no %s number %d", role,
                   index);
}

tg_status refuse_name(tg_call *call, const char *role, const char *name) {
  return set_error(call_error_to_fill(call), TG_ERROR_ARGUMENT, "the program has no %s '%.200s'", role,
                   name ? name : "(null)");
}

tg_status refuse_carried(tg_call *call, const char *role, const tg_port *port) {
  return set_error(call_error_to_fill(call), TG_ERROR_ARGUMENT,
                   "%s '%.200s' is carried by the stream, and cannot be set", role, port->name);
}

static const tg_program *program_of(const tg_call *call) { return call ? call->program : NULL; }

tg_status tg_call_set_input_at(tg_call *call, int index, tg_array array) {
  const tg_port *port = tg_program_input(program_of(call), index);
  if (!port) return refuse_index(call, "input", index);
  if (call->stream && tg_program_carried_output(call->program, index) >= 0)
    return refuse_carried(call, "input", port);
  InputBinding *input = &call->call.inputs[index];
  tg_error *error = call_error_to_fill(call);
  tg_status status = array_validate(&array, error);
  if (status) prefix_error(error, "input '%s'", port->name);
  input->is_set = status == TG_OK;
  input->array = array;
  input->is_on_device = false;
  input->resident = NULL;
  input->bytes = status ? 0 : array_bytes(&array);
  return status;
}

static tg_status set_optional_input(tg_call *call, const char *name, tg_array array) {
  int index = program_find_optional_input(program_of(call), name);
  if (index < 0) return refuse_name(call, "input", name);
  tg_error *error = call_error_to_fill(call);
  tg_status status = array_validate(&array, error);
  if (status) prefix_error(error, "input '%s'", name);
  call->is_fed[index] = status == TG_OK;
  call->optional_inputs[index] = array;
  return status;
}

tg_status tg_call_set_input(tg_call *call, const char *name, tg_array array) {
  int index = tg_program_find_input(program_of(call), name);
  return index < 0 ? set_optional_input(call, name, array) : tg_call_set_input_at(call, index, array);
}

tg_status tg_call_set_output_at(tg_call *call, int index, void *data, size_t bytes) {
  if (!tg_program_output(program_of(call), index)) return refuse_index(call, "output", index);
  OutputBinding *output = &call->call.outputs[index];
  if (output->state && data) return refuse_carried(call, "output", tg_program_output(call->program, index));
  output->resident = NULL;
  output->is_callers = data != NULL;
  output->callers_data = data;
  output->callers_bytes = bytes;
  return TG_OK;
}

tg_status tg_call_set_output(tg_call *call, const char *name, void *data, size_t bytes) {
  int index = tg_program_find_output(program_of(call), name);
  return index < 0 ? refuse_name(call, "output", name) : tg_call_set_output_at(call, index, data, bytes);
}

static void set_symbol(Call *call, int index, SymbolBinding binding) {
  SymbolBinding *old = &call->symbols[index];
  call->is_bound &= old->is_given == binding.is_given && old->value == binding.value;
  *old = binding;
}

tg_status tg_call_set_symbol_at(tg_call *call, int index, int64_t value) {
  const char *name = tg_program_symbol(program_of(call), index);
  if (!name) return refuse_index(call, "symbol", index);
  if (value < 0)
    return set_error(call_error_to_fill(call), TG_ERROR_ARGUMENT,
                     "symbol '%.200s' is a size, and cannot be %" PRId64, name, value);
  set_symbol(&call->call, index, (SymbolBinding){true, value});
  return TG_OK;
}

tg_status tg_call_set_symbol(tg_call *call, const char *name, int64_t value) {
  for (int i = 0; name && i < tg_program_symbol_count(program_of(call)); i++)
    if (strcmp(tg_program_symbol(call->program, i), name) == 0) return tg_call_set_symbol_at(call, i, value);
  return refuse_name(call, "symbol", name);
}

void tg_call_reset(tg_call *call) {
  if (!call) return;
  const Plan *plan = call->program->plan;
  for (int i = 0; i < plan->inputs.count; i++) {
    call->call.inputs[i].is_set = false;
    call->call.inputs[i].resident = NULL;
  }
  for (int i = 0; i < plan->outputs.count; i++) {
    call->call.outputs[i].is_callers = false;
    call->call.outputs[i].state = NULL;
    call->call.outputs[i].resident = NULL;
  }
  call->stream = NULL;
  for (int i = 0; i < plan->symbols.count; i++) set_symbol(&call->call, i, (SymbolBinding){0});
  for (int i = 0; i < call->program->optional_inputs.count; i++) call->is_fed[i] = false;
  call->pending.code = TG_OK;
}

// ---- Running ----

static tg_status take_pending(tg_call *call, tg_error *error) {
  if (!call) return set_error(error, TG_ERROR_ARGUMENT, "the call is NULL");
  if (!call->pending.code) return TG_OK;
  tg_status status = copy_error(error, &call->pending);
  call->pending.code = TG_OK;
  return status;
}

tg_status tg_call_input_shape(tg_call *call, int index, tg_array *array, tg_error *error) {
  tg_status status = take_pending(call, error);
  if (status) return status;
  if (!array || !tg_program_input(call->program, index))
    return set_error(error, TG_ERROR_ARGUMENT, "no array to fill, or no input number %d", index);
  return call_input_shape(&call->call, index, array, error);
}

// Runs of other calls may have written them since they were set.
static tg_status bind_kept_inputs(tg_call *call, tg_error *error) {
  for (int i = 0; i < call->program->plan->inputs.count; i++) {
    InputBinding *input = &call->call.inputs[i];
    if (!input->resident) continue;
    input->array = input->resident->array;
    input->bytes = array_bytes(&input->array);
  }
  return bind_stream(call, error);
}

static tg_status bind_plan(Call *call, const Plan *plan, tg_error *error) {
  return call_use_plan(call, plan) ? call_bind(call, error)
                                   : set_error(error, TG_ERROR_MEMORY, "out of memory");
}

static tg_status bind_program(Call *call, tg_program *program, tg_error *error) {
  const Plan *plan = program->plan;
  tg_status status = bind_plan(call, plan, error);
  if (status != TG_ERROR_VARIANT) return status;
  plan = program->general_plan;
  if (!plan && program->compiler) status = program->compiler->general_plan(program, &plan, error);
  return plan ? bind_plan(call, plan, error) : status;
}

static tg_status bind_to_variant(tg_call *call, tg_error *error) {
  tg_status status = bind_plan(&call->call, call->program->plan, error);
  call->call.is_bound = false;
  bool has_symbols = !status || status == TG_ERROR_GUARD || status == TG_ERROR_VARIANT;
  if (!has_symbols) return status;

  // A variant checks again whichever of those conditions it shares.
  tg_program *chosen = NULL;
  status = call->program->compiler->choose(call->program, &call->call, &call->variant, &chosen, error);
  return status ? status : bind_program(&call->call, chosen, error);
}

static bool is_still_bound(tg_call *call) {
  return call_is_bound(&call->call) &&
         (!call->variant || call->program->compiler->fits_inputs(call->variant, &call->call));
}

static tg_status bind_variant(tg_call *call, tg_error *error) {
  if (is_still_bound(call)) return TG_OK;
  return call->program->variants ? bind_to_variant(call, error)
                                 : bind_program(&call->call, call->program, error);
}

// Sizes that fit no better with separate dimensions get the first error, which is the plainer.
static tg_status bind_call(tg_call *call, tg_error *error) {
  call->detour = NULL;
  if (feeds_optional_inputs(call)) return take_detour(call, error);
  tg_status status = bind_variant(call, error);
  if (status == TG_ERROR_GUARD) advise_on_guard(&call->call, error);
  if (status != TG_ERROR_SHAPE || !needs_separate_dimensions(call)) return status;
  tg_error second;
  tg_status detoured = take_detour(call, &second);
  if (detoured == TG_ERROR_SHAPE || detoured == TG_ERROR_GUARD) return status;
  return detoured ? copy_error(error, &second) : TG_OK;
}

tg_status tg_call_prepare(tg_call *call, tg_error *error) {
  tg_error own;
  tg_status status = take_pending(call, &own);
  if (!call) return copy_error(error, &own);
  if (!status) status = bind_kept_inputs(call, &own);
  if (!status) status = bind_call(call, &own);
  call->has_outputs = status == TG_OK;
  call->has_profile = false;
  return status ? copy_error(error, &own) : TG_OK;
}

bool tg_call_try_prepare(tg_call *call) {
  if (!call || call->pending.code || feeds_optional_inputs(call) || bind_kept_inputs(call, NULL))
    return false;
  call->detour = NULL;
  const tg_program *program = call->program;
  tg_error unused;
  call->has_outputs =
      is_still_bound(call) || (!program->variants && !bind_plan(&call->call, program->plan, &unused));
  call->has_profile = false;
  return call->has_outputs;
}

static Ranks *ranks_of(const tg_call *call) { return call ? call->program->plan->ranks : NULL; }

tg_status tg_call_withdraw(tg_call *call, const char *reason, tg_error *error) {
  return ranks_of(call) ? ranks_withdraw(ranks_of(call), reason ? reason : "no reason was given", error)
                        : TG_OK;
}

static tg_status run(tg_call *call, bool profiles, tg_error *error) {
  tg_error own;
  if (tg_call_prepare(call, &own)) {
    ranks_share(ranks_of(call), &own);
    return copy_error(error, &own);
  }
  tg_status status = call_execute(running(call), profiles, error);
  call->has_outputs = status == TG_OK;
  call->has_profile = profiles && status == TG_OK;
  return status;
}

tg_status tg_call_run(tg_call *call, tg_error *error) { return run(call, false, error); }
tg_status tg_call_profile(tg_call *call, tg_error *error) { return run(call, true, error); }

const tg_array *tg_call_output(const tg_call *call, int index) {
  return tg_program_output(program_of(call), index) && call->has_outputs &&
                 !call->call.outputs[index].state && !call->call.outputs[index].resident
             ? &running(call)->outputs[index].array
             : NULL;
}

void tg_call_cancel(tg_call *call) {
  if (call) *call->call.is_cancelled = true;
}

size_t tg_call_working_bytes(const tg_call *call) {
  if (!call) return 0;
  return call_working_bytes(&call->call) + tg_call_working_bytes(call->detours) +
         tg_call_working_bytes(call->next_detour);
}

void tg_call_trim(tg_call *call) {
  if (!call) return;
  call_trim(&call->call);
  tg_call_trim(call->detours);
  tg_call_trim(call->next_detour);
  memory_return_freed();
}

// ---- Profiles ----

const tg_step_profile *tg_call_step_profile(const tg_call *call, int index) {
  bool exists = call && call->has_profile && index >= 0 && index < running(call)->profile_count;
  return exists ? &running(call)->profile[index] : NULL;
}

int tg_step_kernel(const tg_step_profile *step) { return step ? step->step->kernel : -1; }
const char *tg_step_schedule(const tg_step_profile *step) { return step ? step->step->schedule : NULL; }
double tg_step_seconds(const tg_step_profile *step) { return step ? step->seconds : 0; }
double tg_step_flops(const tg_step_profile *step) { return step ? step->flops : 0; }
double tg_step_bytes(const tg_step_profile *step) { return step ? step->bytes : 0; }

const char *tg_step_layer(const tg_step_profile *step, int index) {
  return step && index >= 0 && index < step->step->layers.count ? step->step->layers.items[index] : NULL;
}
