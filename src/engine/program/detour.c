// Hands a call on to a sibling of its program.
#include "engine/program/call.h"

bool feeds_optional_inputs(const tg_call *call) {
  for (int i = 0; i < call->program->optional_inputs.count; i++)
    if (call->is_fed[i]) return true;
  return false;
}

static bool has_another_size(const tg_call *call, Slot slot, int64_t size) {
  for (int i = 0; i < tg_program_input_count(call->program); i++) {
    const tg_port *port = tg_program_input(call->program, i);
    for (int axis = 0; axis < port->rank; axis++)
      if (port->size_slots[axis] == slot && call->call.inputs[i].array.sizes[axis] != size) return true;
  }
  return false;
}

bool needs_separate_dimensions(const tg_call *call) {
  bool differs = false;
  for (int i = 0; call->program->blueprint && i < tg_program_input_count(call->program); i++) {
    const tg_port *port = tg_program_input(call->program, i);
    const InputBinding *input = &call->call.inputs[i];
    if (!input->is_set || input->array.rank != port->rank) return false;
    for (int axis = 0; axis < port->rank; axis++) {
      if (port->sizes[axis] >= 0 && port->sizes[axis] != input->array.sizes[axis]) return false;
      differs = differs || has_another_size(call, port->size_slots[axis], input->array.sizes[axis]);
    }
  }
  return differs;
}

// NULL when memory runs out.
static tg_call *detour_to(tg_call *call, tg_program *sibling) {
  tg_call *detour = call->detours;
  while (detour && detour->program != sibling) detour = detour->next_detour;
  if (detour || !(detour = tg_call_new(sibling))) return detour;
  detour->call.budget = call->call.budget;
  detour->call.is_cancelled = call->call.is_cancelled;
  detour->next_detour = call->detours;
  return call->detours = detour;
}

static void pass_bindings(const tg_call *call, tg_call *detour) {
  const tg_program *program = call->program;
  const Call *own = &call->call;
  tg_call_reset(detour);
  for (int i = 0; i < tg_program_input_count(program); i++) {
    int index = tg_program_find_input(detour->program, tg_program_input(program, i)->name);
    if (!own->inputs[i].is_set || tg_call_set_input_at(detour, index, own->inputs[i].array)) continue;
    detour->call.inputs[index].is_on_device = own->inputs[i].is_on_device;
    detour->call.inputs[index].resident = own->inputs[i].resident;
  }
  for (int i = 0; i < program->optional_inputs.count; i++)
    if (call->is_fed[i])
      tg_call_set_input(detour, program->optional_inputs.items[i].name, call->optional_inputs[i]);
  for (int i = 0; i < tg_program_output_count(program); i++)
    if (own->outputs[i].is_callers)
      tg_call_set_output_at(detour, i, own->outputs[i].callers_data, own->outputs[i].callers_bytes);
  for (int i = 0; i < tg_program_output_count(program); i++) {
    detour->call.outputs[i].state = own->outputs[i].state;
    detour->call.outputs[i].resident = own->outputs[i].resident;
  }
  for (int i = 0; i < own->symbol_count; i++)
    if (own->symbols[i].is_given)
      tg_call_set_symbol(detour, tg_program_symbol(program, i), own->symbols[i].value);
}

tg_status take_detour(tg_call *call, tg_error *error) {
  tg_program *program = call->program, *sibling = NULL;
  tg_status status = program->find_sibling(
      program, &call->call, feeds_optional_inputs(call) ? call->is_fed : NULL, &sibling, error);
  if (status) return status;
  tg_call *detour = detour_to(call, sibling);
  if (!detour) return set_error(error, TG_ERROR_MEMORY, "out of memory");
  pass_bindings(call, detour);
  status = tg_call_prepare(detour, error);
  if (!status) call->detour = detour;
  return status;
}
