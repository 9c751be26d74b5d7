// Calling tensors and models: each compiles once, and keeps its program.
#include <string.h>

#include "evaluate.h"

static Value *outputs_of(Session *session, Value *subject) {
  if (subject->kind == VALUE_MODEL) {
    tg_error error;
    for (int i = 0; i < tg_model_output_count(subject->model); i++)
      check_status(session, tg_tensor_status(tg_model_outputs(subject->model)[i], &error), &error);
    return subject->items[1];
  }
  Value *outputs = value_new(session, VALUE_TUPLE);
  bool is_container = (is_sequence(subject) && !is_literal(session, subject)) || subject->kind == VALUE_DICT;
  if (!is_container) return container_add(outputs, to_tensor(session, subject));
  for (int i = 0; i < subject->count; i++) {
    Value *output = to_tensor(session, subject->items[i]);
    subject->keys ? container_put(outputs, subject->keys[i], output) : (void)container_add(outputs, output);
  }
  if (!outputs->count) refuse(session, "there is no tensor in %s", value_text(session, subject, true));
  return outputs;
}

// Under their keys, if they have any.
static tg_tensor **tensors_of(Session *session, const Value *tuple) {
  tg_tensor **tensors = temporary(session, (size_t)tuple->count, sizeof(tg_tensor *));
  for (int i = 0; i < tuple->count; i++) {
    tg_tensor *tensor = tuple->items[i]->tensor;
    const char *name = tg_tensor_name(tensor);
    tensors[i] = tuple->keys && (!name || strcmp(name, tuple->keys[i]) != 0)
                     ? tg_named(tensor, tuple->keys[i])
                     : tensor;
    tg_error error;
    check_status(session, tg_tensor_status(tensors[i], &error), &error);
  }
  return tensors;
}

Ports ports_of(Session *session, Value *subject) {
  Ports ports = {.values = outputs_of(session, subject)};
  ports.outputs = tensors_of(session, ports.values);
  ports.output_count = ports.values->count;
  if (subject->kind == VALUE_MODEL) {
    ports.inputs = tensors_of(session, subject->items[0]);
    ports.input_count = subject->items[0]->count;
    return ports;
  }
  ports.input_count = tg_find_inputs(ports.outputs, ports.output_count, NULL, 0);
  if (ports.input_count < 0) refuse(session, "out of memory");
  ports.inputs = temporary(session, (size_t)ports.input_count, sizeof(tg_tensor *));
  tg_find_inputs(ports.outputs, ports.output_count, ports.inputs, ports.input_count);
  return ports;
}

static tg_program *compile(Session *session, Value *subject, tg_error *error) {
  if (subject->kind == VALUE_MODEL) return tg_model_compile(subject->model, NULL, error);
  Ports ports = ports_of(session, subject);
  return tg_compile(ports.inputs, ports.input_count, ports.outputs, ports.output_count, NULL, error);
}

Compiled *compiled_of(Session *session, Value *subject) {
  Compiled *compiled = &subject->compiled;
  // One of a container's tensors may have been replaced by its values since.
  if (lineage_of(session, &subject, 1).cut_at > compiled->born) compiled_free(compiled);
  if (!compiled->program) {
    tg_error error;
    compiled->program = compile(session, subject, &error);
    compiled->born = session->clock;
    check_status(session, compiled->program ? TG_OK : error.code, &error);
    session->compilations += tg_program_statistic(compiled->program, TG_STAT_COMPILATIONS);
  }
  if (!compiled->call) compiled->call = tg_call_new(compiled->program);
  if (!compiled->call) refuse(session, "out of memory");
  tg_call_reset(compiled->call);
  return compiled;
}

// ---- Arguments ----

bool has_symbol(const tg_program *program, const char *name) {
  for (int i = 0; i < tg_program_symbol_count(program); i++)
    if (strcmp(tg_program_symbol(program, i), name) == 0) return true;
  return false;
}

_Noreturn static void refuse_argument(Session *session, const tg_program *program, const char *name) {
  Value *names = value_new(session, VALUE_DICT);
  for (int i = 0; i < tg_program_input_count(program); i++)
    container_put(names, tg_port_name(tg_program_input(program, i)), none_value(session));
  for (int i = 0; i < tg_program_symbol_count(program); i++)
    container_put(names, tg_program_symbol(program, i), none_value(session));
  refuse(session, "'%s' is no input or symbol here; those are: %s", name, keys_text(session, names));
}

// Anything becomes a float; numbers that were typed become whatever holds them.
static Value *fitted(Session *session, Value *value, const tg_port *port) {
  tg_dtype dtype = tg_port_dtype(port), own = tg_tensor_dtype(to_tensor(session, value)->tensor);
  bool is_typed = value->kind != VALUE_TENSOR && !dtype_is_float(own);
  bool is_empty = is_sequence(value) && !value->count;
  if (own != dtype && !dtype_is_float(dtype) && !is_typed && !is_empty)
    refuse(session, "the input '%s' is %s, and got %s; convert it with astype", tg_port_name(port),
           tg_dtype_name(dtype), tg_dtype_name(own));
  return to_tensor_of(session, value, dtype);
}

const tg_array *bind_argument(Session *session, const Compiled *compiled, const char *name, Value *value) {
  int input = tg_program_find_input(compiled->program, name);
  if (input < 0) {
    if (!has_symbol(compiled->program, name)) refuse_argument(session, compiled->program, name);
    tg_call_set_symbol(compiled->call, name, to_integer(session, value));
    return NULL;
  }
  const tg_array *array =
      to_array(session, fitted(session, value, tg_program_input(compiled->program, input)));
  tg_call_set_input_at(compiled->call, input, *array);
  return array;
}

// Positional arguments go to the inputs in order. A dict among them gives names that cannot be typed.
static Value *arguments_by_name(Session *session, const tg_program *program, Arguments arguments) {
  Value *named = value_new(session, VALUE_DICT);
  container_add(arguments.positional, arguments.keywords);
  for (int i = 0; i < arguments.positional->count; i++) {
    Value *argument = arguments.positional->items[i];
    bool is_dict = argument->kind == VALUE_DICT;
    if (!is_dict && i >= tg_program_input_count(program))
      refuse(session, "there are more arguments than its %d inputs", tg_program_input_count(program));
    for (int j = 0; j < (is_dict ? argument->count : 1); j++) {
      const char *name = is_dict ? argument->keys[j] : tg_port_name(tg_program_input(program, i));
      if (container_find(named, name)) refuse(session, "'%s' is given twice", name);
      container_put(named, name, is_dict ? argument->items[j] : argument);
    }
  }
  return named;
}

// ---- Calling ----

static void stop_watching(void *session) { ((Session *)session)->running = NULL; }

void watch_call(Session *session, tg_call *call) {
  defer(session, stop_watching, session);
  session->running = call;
  check_interrupt(session);
}

static void run(Session *session, const Compiled *compiled) {
  int64_t before = tg_program_statistic(compiled->program, TG_STAT_COMPILATIONS);
  int mark = deferred_mark(session);
  watch_call(session, compiled->call);
  tg_error error;
  tg_status status = tg_call_run(compiled->call, &error);
  unwind(session, mark);
  session->calls++;
  session->compilations += tg_program_statistic(compiled->program, TG_STAT_COMPILATIONS) - before;
  check_status(session, status, &error);
}

Value *call_tensors(Session *session, Value *subject, Arguments arguments) {
  Lineage lineage = lineage_of(session, &subject, 1);
  if (lineage.assigns) {
    Ports ports = ports_of(session, subject);
    preserve_readers(session, ports.outputs, ports.output_count);
  }

  const Compiled *compiled = compiled_of(session, subject);
  Value *named = arguments_by_name(session, compiled->program, arguments);
  for (int i = 0; i < named->count; i++) bind_argument(session, compiled, named->keys[i], named->items[i]);
  run(session, compiled);

  lineage = lineage_after_cut(session, lineage_of(session, (Value *[]){subject, named}, 2));
  const Value *names = subject->kind == VALUE_MODEL ? subject->items[1] : subject;
  Value *results = value_new(session, subject->kind == VALUE_DICT ? VALUE_DICT : VALUE_TUPLE);
  for (int i = 0; tg_call_output(compiled->call, i); i++) {
    Value *result =
        tensor_value(session, tg_constant(session->context, *tg_call_output(compiled->call, i)), lineage);
    names->keys ? container_put(results, names->keys[i], result) : (void)container_add(results, result);
  }
  bool is_single = subject->kind == VALUE_TENSOR || (subject->kind == VALUE_MODEL && results->count == 1);
  return is_single ? results->items[0] : results;
}
