// Lists the operations, and finds them by name.
#include <math.h>
#include <string.h>

#include "context/operation.h"

// The linker defines these two, at the ends of the section that OPERATION fills.
extern const tg_op *const first_entry[] __asm__("__start_tgjit_operations")
    __attribute__((visibility("hidden")));
extern const tg_op *const end_of_entries[] __asm__("__stop_tgjit_operations")
    __attribute__((visibility("hidden")));

const tg_op *tg_op_at(int index) {
  return index >= 0 && index < end_of_entries - first_entry ? first_entry[index] : NULL;
}

const tg_op *tg_op_find(const char *name) {
  for (const tg_op *const *entry = first_entry; name && entry < end_of_entries; entry++)
    if ((*entry)->name[0] == name[0] && strcmp((*entry)->name, name) == 0) return *entry;
  return NULL;
}

const char *tg_op_summary(const tg_op *op) { return op ? op->summary : NULL; }
const char *tg_op_name(const tg_op *op) { return op ? op->name : NULL; }

const char *tg_op_operand_name(const tg_op *op, int index) {
  return op && index >= 0 && index < MAX_OPERANDS ? op->operands[index] : NULL;
}

int operand_name_count(const tg_op *op) {
  int count = 0;
  while (tg_op_operand_name(op, count)) count++;
  return count;
}

int tg_op_required_operands(const tg_op *op) {
  return op ? operand_name_count(op) - op->optional_operands : 0;
}

bool tg_op_is_variadic(const tg_op *op) { return op && op->is_variadic; }

static Parameter parameter_at(const tg_op *op, int index) {
  return op && index >= 0 && index < MAX_ATTRIBUTES ? op->attributes[index] : (Parameter){0};
}

const char *tg_op_attribute_name(const tg_op *op, int index) { return parameter_at(op, index).name; }

tg_attribute_kind tg_op_attribute_kind(const tg_op *op, int index) { return parameter_at(op, index).kind; }

bool tg_op_attribute_is_required(const tg_op *op, int index) {
  Parameter parameter = parameter_at(op, index);
  return parameter.name && parameter.presence == REQUIRED;
}

bool has_fallback(const Parameter *parameter) {
  tg_attribute_kind kind = parameter->presence == OPTIONAL ? parameter->kind : TG_ATTRIBUTE_NONE;
  return kind == TG_ATTRIBUTE_FLAG || kind == TG_ATTRIBUTE_INTEGER || kind == TG_ATTRIBUTE_NUMBER ||
         kind == TG_ATTRIBUTE_DTYPE || kind == TG_ATTRIBUTE_CHOICE;
}

double tg_op_attribute_default(const tg_op *op, int index) {
  Parameter parameter = parameter_at(op, index);
  return has_fallback(&parameter) ? parameter.fallback : NAN;
}

const char *tg_op_attribute_choice(const tg_op *op, int index, int choice) {
  const char *const *choices = parameter_at(op, index).choices;
  for (int i = 0; choices && choices[i]; i++)
    if (i == choice) return choices[i];
  return NULL;
}

int find_parameter(const tg_op *op, const char *name) {
  for (int i = 0; tg_op_attribute_name(op, i); i++)
    if (strcmp(op->attributes[i].name, name) == 0) return i;
  return -1;
}
