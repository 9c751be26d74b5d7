// Adds to the error of a guard what its reader needs most: the input that came, and sizes that would do.
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "runtime/call.h"

enum { FARTHEST_TRIED = 256, MOST_ADVISED = 3 };

PRINTF_LIKE(2) static void append(tg_error *error, const char *format, ...) {
  size_t length = strlen(error->message);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message + length, sizeof error->message - length, format, arguments);
  va_end(arguments);
}

static bool mentions(const PlanSymbols *symbols, Slot slot) {
  FOR_EACH (symbol, symbols) {
    if (symbol->slot == slot) return true;
  }
  return false;
}

static bool is_broken(const Call *call, const Check *check) {
  return !check->is_assumption && !call->values[check->holds];
}

// Whether all guards on a symbol hold when it alone takes another value.
static bool would_do(const Call *call, Slot slot, int64_t value) {
  call->values[slot] = value;
  if (!evaluate_first_stage(call)) return false;
  FOR_EACH (check, &call->plan->stages.items[0].checks) {
    if (is_broken(call, check) && mentions(&check->symbols, slot)) return false;
  }
  return true;
}

// The nearest positive one in a direction, or 0.
static int64_t nearest_value(const Call *call, Slot slot, int direction) {
  int64_t given = call->values[slot], found = 0, value = given;
  for (int i = 0; !found && i < FARTHEST_TRIED; i++) {
    if (__builtin_add_overflow(value, direction, &value) || value <= 0) break;
    if (would_do(call, slot, value)) found = value;
  }
  call->values[slot] = given;
  return found;
}

static void advise_symbol(const Call *call, const PlanSymbol *symbol, tg_error *error) {
  int64_t below = nearest_value(call, symbol->slot, -1), above = nearest_value(call, symbol->slot, 1);
  if (!below && !above) return;
  append(error, "; %.60s = %" PRId64, symbol->name, below ? below : above);
  if (below && above) append(error, " or %" PRId64, above);
  append(error, " would do");
}

static void name_input(const Call *call, Slot slot, tg_error *error) {
  for (int i = 0; i < call->plan->inputs.count; i++) {
    const tg_port *port = &call->plan->inputs.items[i];
    if (!mentions(&port->symbols, slot)) continue;
    append(error, "; input '%.100s' is [", port->name);
    for (int axis = 0; axis < port->rank; axis++)
      append(error, "%s%" PRId64, axis ? ", " : "", call->inputs[i].array.sizes[axis]);
    append(error, "]");
    return;
  }
}

void advise_on_guard(const Call *call, tg_error *error) {
  FOR_EACH (check, &call->plan->stages.items[0].checks) {
    if (!is_broken(call, check)) continue;
    if (check->symbols.count) name_input(call, check->symbols.items[0].slot, error);
    for (int i = 0; i < check->symbols.count && i < MOST_ADVISED; i++)
      advise_symbol(call, &check->symbols.items[i], error);
    return;
  }
}
