// :time, :profile and :check, which run programs on made-up inputs at each combination of sizes.
#include <math.h>
#include <string.h>

#include "../elements.h"
#include "../profile.h"
#include "../terminal.h"
#include "../timing.h"
#include "commands.h"

enum { MOST_SUBJECTS = 2, MOST_CASES = 10000, TIMED_SIZE = 64, CHECKED_SIZE = 5, BAR_WIDTH = 24 };

typedef struct {
  Value *subjects;
  const Compiled *programs[MOST_SUBJECTS];
  Value *sizes;   // a dict, with a list for each symbol
  Value *inputs;  // a dict of those that were given
  int case_count;
  double seconds, relative, absolute;
} Trial;

// ---- Options ----

static bool read_setting(Session *session, Trial *trial, const char *name, Value *value) {
  double *setting = strcmp(name, "seconds") == 0 ? &trial->seconds
                    : strcmp(name, "rtol") == 0  ? &trial->relative
                    : strcmp(name, "atol") == 0  ? &trial->absolute
                                                 : NULL;
  if (setting) *setting = to_number(session, value);
  if (setting && !(*setting >= 0)) refuse(session, "%s must be 0 or more", name);
  return setting;
}

static void read_option(Session *session, Trial *trial, const char *name, Value *values) {
  bool is_input = false, is_symbol = false;
  for (int i = 0; i < trial->subjects->count; i++) {
    is_input |= tg_program_find_input(trial->programs[i]->program, name) >= 0;
    is_symbol |= has_symbol(trial->programs[i]->program, name);
  }
  Value *first = values->items[0];
  if (!is_symbol && values->count > 1) refuse(session, "'%s' is no symbol here, so it takes one value", name);
  if (is_input) {
    container_put(trial->inputs, name, first);
  } else if (is_symbol) {
    bool is_listed = values->count == 1 && (is_sequence(first) || first->kind == VALUE_RANGE);
    if (is_listed) values = to_items(session, first, VALUE_LIST);
    if (!values->count || values->count > MOST_CASES / trial->case_count)
      refuse(session, "the sizes must make from 1 to %d combinations", MOST_CASES);
    trial->case_count *= values->count;
    container_put(trial->sizes, name, values);
  } else if (!read_setting(session, trial, name, first)) {
    bind_argument(session, trial->programs[0], name, first);  // which lists the names that it takes
  }
}

static void give_size(Session *session, Trial *trial, const char *symbol, int64_t size) {
  if (!container_find(trial->sizes, symbol))
    container_put(trial->sizes, symbol,
                  container_add(value_new(session, VALUE_LIST), integer_value(session, size)));
}

// A symbol without sizes takes that of an input that was given, else a default.
static void complete_sizes(Session *session, Trial *trial, const tg_program *program, int64_t fallback) {
  for (int i = 0; i < trial->inputs->count; i++) {
    const tg_port *port = tg_program_input(program, tg_program_find_input(program, trial->inputs->keys[i]));
    const Value *shape = shape_of(session, to_tensor(session, trial->inputs->items[i]));
    for (int axis = 0; port && axis < tg_port_rank(port) && axis < shape->count; axis++)
      if (has_symbol(program, tg_port_size_text(port, axis)))
        give_size(session, trial, tg_port_size_text(port, axis), to_integer(session, shape->items[axis]));
  }
  for (int i = 0; i < tg_program_symbol_count(program); i++)
    give_size(session, trial, tg_program_symbol(program, i), fallback);
}

static Trial trial_new(Session *session, const Invocation *invocation, int most_subjects, int64_t fallback) {
  check_subjects(session, invocation, 1, most_subjects);
  Trial trial = {invocation->subjects,
                 .sizes = value_new(session, VALUE_DICT),
                 value_new(session, VALUE_DICT),
                 1,
                 0.2,
                 1e-4,
                 1e-5};
  if (lineage_of(session, &trial.subjects, 1).assigns)
    refuse(session, "this would assign variables, from made-up inputs; give :%s the loss or its gradients",
           invocation->node->text);
  trial.programs[0] = compiled_of(session, trial.subjects->items[0]);
  if (trial.subjects->count > 1) trial.programs[1] = compiled_of(session, trial.subjects->items[1]);
  for (int i = 0; i < invocation->options->count; i++)
    read_option(session, &trial, invocation->options->keys[i], invocation->options->items[i]);
  for (int i = 0; i < trial.subjects->count; i++)
    complete_sizes(session, &trial, trial.programs[i]->program, fallback);
  return trial;
}

// ---- Cases ----

// The last symbol varies fastest.
static tg_binding *case_symbols(Session *session, const Trial *trial, int index) {
  tg_binding *symbols = temporary(session, (size_t)trial->sizes->count, sizeof *symbols);
  for (int i = trial->sizes->count - 1; i >= 0; i--) {
    const Value *sizes = trial->sizes->items[i];
    symbols[i] = (tg_binding){trial->sizes->keys[i], to_integer(session, sizes->items[index % sizes->count])};
    index /= sizes->count;
  }
  return symbols;
}

static const char *case_label(Session *session, const Trial *trial, int index) {
  const tg_binding *symbols = case_symbols(session, trial, index);
  Writer *writer = writer_new(session);
  for (int i = 0; i < trial->sizes->count; i++)
    fprintf(writer->stream, "%s%s=%lld", i ? " " : "", symbols[i].name, (long long)symbols[i].value);
  return trial->sizes->count ? writer_text(writer) : "fixed sizes";
}

// The values depend on the input's name alone, so that two programs get the same.
static const tg_array *make_up_input(Session *session, tg_call *call, int index, const char *name) {
  tg_array shape, *array = temporary_array(session);
  tg_error error;
  check_status(session, tg_call_input_shape(call, index, &shape, &error), &error);
  check_status(session, tg_array_new(array, shape.dtype, shape.sizes, shape.rank, &error), &error);
  uint64_t seed = 0;
  for (; *name; name++) seed = 131 * seed + (unsigned char)*name;
  elements_generate(array, seed);
  tg_call_set_input_at(call, index, *array);
  return array;
}

// Readies one program's call, and returns its inputs.
static tg_array *bind_case(Session *session, const Trial *trial, int subject, int index) {
  const Compiled *compiled = trial->programs[subject];
  const tg_binding *symbols = case_symbols(session, trial, index);
  tg_call_reset(compiled->call);
  for (int i = 0; i < trial->sizes->count; i++)
    if (has_symbol(compiled->program, symbols[i].name))
      tg_call_set_symbol(compiled->call, symbols[i].name, symbols[i].value);
  int count = tg_program_input_count(compiled->program);
  tg_array *arrays = temporary(session, (size_t)count, sizeof *arrays);
  for (int i = 0; i < count; i++) {
    const char *name = tg_port_name(tg_program_input(compiled->program, i));
    Value *given = container_find(trial->inputs, name);
    arrays[i] = *(given ? bind_argument(session, compiled, name, given)
                        : make_up_input(session, compiled->call, i, name));
  }
  watch_call(session, compiled->call);
  return arrays;
}

// ---- :time and :profile ----

static double time_case(Session *session, const Trial *trial, int subject, int index) {
  int mark = deferred_mark(session);
  bind_case(session, trial, subject, index);
  Timing timing;
  tg_error error;
  check_status(session, time_calls(trial->programs[subject]->call, trial->seconds, &timing, &error), &error);
  unwind(session, mark);
  return timing.median;
}

static void print_time(double seconds, double longest, Colour tint) {
  const char *unit = seconds < 1e-3 ? "us" : seconds < 1 ? "ms" : "s";
  int length = longest > 0 ? (int)ceil(BAR_WIDTH * (seconds / longest)) : 0;
  printf("  %7.2f %-2s %s",
         seconds * (seconds < 1e-3 ? 1e6
                    : seconds < 1  ? 1e3
                                   : 1),
         unit, colour(stdout, tint));
  for (int i = 0; i < length; i++) putchar('#');
  printf("%s%*s", colour(stdout, COLOUR_NONE), BAR_WIDTH - length, "");
}

void perform_time(Session *session, const Invocation *invocation) {
  Trial trial = trial_new(session, invocation, MOST_SUBJECTS, TIMED_SIZE);
  int count = trial.subjects->count, width = (int)strlen("sizes");
  double(*seconds)[MOST_SUBJECTS] = temporary(session, (size_t)trial.case_count, sizeof *seconds),
  longest = 0;
  for (int index = 0; index < trial.case_count; index++) {
    for (int i = 0; i < count; i++)
      longest = fmax(longest, seconds[index][i] = time_case(session, &trial, i, index));
    int length = (int)strlen(case_label(session, &trial, index));
    if (length > width) width = length;
  }
  const char *first = subject_text(session, invocation, 0);
  if (count == 1) say("%-*s  %s", width, "sizes", first);
  if (count == 2)
    say("%-*s  %-35.35s  %-35.35s  first / second", width, "sizes", first,
        subject_text(session, invocation, 1));
  for (int index = 0; index < trial.case_count; index++) {
    write_text(stdout, formatted(session, "%-*s", width, case_label(session, &trial, index)));
    for (int i = 0; i < count; i++) print_time(seconds[index][i], longest, i ? COLOUR_YELLOW : COLOUR_CYAN);
    if (count == 2) printf("  %.2f", seconds[index][0] / seconds[index][1]);
    putchar('\n');
  }
}

void perform_profile(Session *session, const Invocation *invocation) {
  Trial trial = trial_new(session, invocation, 1, TIMED_SIZE);
  for (int index = 0; index < trial.case_count; index++) {
    int mark = deferred_mark(session);
    bind_case(session, &trial, 0, index);
    if (index) putchar('\n');
    tg_error error;
    check_status(session,
                 say_kernel_profile(trial.programs[0]->call, trial.seconds,
                                    case_label(session, &trial, index), &error),
                 &error);
    unwind(session, mark);
  }
}

// ---- :check ----

static void release_array(void *array) { tg_array_release(array); }

static tg_array *reference_results(Session *session, const Trial *trial, const tg_array *inputs, int index) {
  Ports ports = ports_of(session, trial->subjects->items[0]);
  tg_array *results = temporary(session, (size_t)ports.output_count, sizeof *results);
  tg_error error;
  check_status(session,
               tg_reference_evaluate(ports.inputs, inputs, ports.input_count, ports.outputs, results,
                                     ports.output_count, case_symbols(session, trial, index),
                                     trial->sizes->count, &error),
               &error);
  for (int i = 0; i < ports.output_count; i++) defer(session, release_array, &results[i]);
  return results;
}

static double largest_difference(const tg_array *a, const tg_array *b) {
  double largest = 0;
  for (int64_t i = 0; i < tg_array_count(a); i++)
    largest = fmax(largest, fabs(tg_array_number(a, i) - tg_array_number(b, i)));
  return largest;
}

// Returns the inputs.
static const tg_array *run_case(Session *session, const Trial *trial, int subject, int index) {
  const tg_array *inputs = bind_case(session, trial, subject, index);
  tg_error error;
  check_status(session, tg_call_run(trial->programs[subject]->call, &error), &error);
  return inputs;
}

static void check_case(Session *session, const Trial *trial, int index) {
  const char *label = case_label(session, trial, index);
  const Compiled *other = trial->programs[1];
  const tg_array *inputs = run_case(session, trial, 0, index);
  if (other) run_case(session, trial, 1, index);
  const tg_array *reference = other ? NULL : reference_results(session, trial, inputs, index);
  int count = tg_program_output_count(trial->programs[0]->program);
  if (other && tg_program_output_count(other->program) != count)
    refuse(session, "they differ in their number of results");
  double largest = 0;
  tg_error error;
  for (int i = 0; i < count; i++) {
    const tg_array *actual = tg_call_output(trial->programs[0]->call, i);
    const tg_array *expected = other ? tg_call_output(other->call, i) : &reference[i];
    if (tg_array_compare(actual, expected, trial->relative, trial->absolute, &error))
      refuse(session, "%s: %s%s", label, count > 1 ? formatted(session, "result %d: ", i) : "",
             error.message);
    largest = fmax(largest, largest_difference(actual, expected));
  }
  say("%s: %s; the largest difference is %.2g", label, other ? "they agree" : "agrees with the reference",
      largest);
}

void perform_check(Session *session, const Invocation *invocation) {
  Trial trial = trial_new(session, invocation, MOST_SUBJECTS, CHECKED_SIZE);
  for (int index = 0; index < trial.case_count; index++) {
    int mark = deferred_mark(session);
    check_case(session, &trial, index);
    unwind(session, mark);
  }
}
