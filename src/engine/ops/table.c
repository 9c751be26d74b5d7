// Lists the operations, and finds them by name.
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "engine/training/training.h"

static const tg_op *const families[] = {elementwise_ops, network_ops,  movement_ops, creation_ops,
                                        reduction_ops,   indexing_ops, image_ops,    variable_ops,
                                        training_ops,    update_ops};

const tg_op *tg_op_at(int index) {
  for (int i = 0; i < COUNT_OF(families) && index >= 0; i++)
    for (const tg_op *op = families[i]; op->name; op++)
      if (index-- == 0) return op;
  return NULL;
}

const tg_op *tg_op_find(const char *name) {
  for (int i = 0; i < COUNT_OF(families) && name; i++)
    for (const tg_op *op = families[i]; op->name; op++)
      if (strcmp(op->name, name) == 0) return op;
  return NULL;
}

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

double tg_op_attribute_default(const tg_op *op, int index) {
  Parameter parameter = parameter_at(op, index);
  switch (parameter.presence == OPTIONAL ? parameter.kind : TG_ATTRIBUTE_NONE) {
    case TG_ATTRIBUTE_FLAG:
    case TG_ATTRIBUTE_INTEGER:
    case TG_ATTRIBUTE_NUMBER:
    case TG_ATTRIBUTE_DTYPE:
    case TG_ATTRIBUTE_CHOICE: return parameter.fallback;
    default: return NAN;
  }
}

int choice_count(const Parameter *parameter) {
  int count = 0;
  while (parameter->choices && parameter->choices[count]) count++;
  return count;
}

const char *tg_op_attribute_choice(const tg_op *op, int index, int choice) {
  Parameter parameter = parameter_at(op, index);
  return choice >= 0 && choice < choice_count(&parameter) ? parameter.choices[choice] : NULL;
}
