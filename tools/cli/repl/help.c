// :help, from the tables of commands, builtins and operations, and from functions' first strings.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../terminal.h"
#include "commands.h"

static const char introduction[] =
    "Write NumPy. A tensor with inputs is compiled once, for every size, when you call it:\n"
    "\n"
    "  x = input([batch, 784])           a new name in a shape is a symbol\n"
    "  y = softmax(x @ randn(784, 10))\n"
    "  y(x = ones(3, 784))               compiles, and prints the values\n"
    "  :time y batch=1,8,64\n"
    "\n";

static void describe_command(Session *session, const Command *command) {
  say("  %-33s%s", formatted(session, ":%s %s", command->name, command->arguments), command->summary);
}

static int compare_texts(const void *a, const void *b) {
  return strcmp((*(Value *const *)a)->text, (*(Value *const *)b)->text);
}

void list_in_lines(Value *names) {
  int width = terminal_columns() ? terminal_columns() : 100, used = 0;
  if (names->count) qsort(names->items, (size_t)names->count, sizeof(Value *), compare_texts);
  for (int i = 0; i < names->count; i++) {
    const char *name = names->items[i]->text;
    if (i && strcmp(name, names->items[i - 1]->text) == 0) continue;
    if (used && used + (int)strlen(name) + 2 > width) used = !putchar('\n');
    used += printf("%s", used ? "  " : "") + (int)strlen(name);
    write_text(stdout, name);
  }
  putchar('\n');
}

// ---- Functions ----

static const char *default_text(Session *session, const tg_op *op, const char *parameter) {
  int attribute = find_attribute(op, parameter);
  double value = tg_op_attribute_default(op, attribute);
  if (isnan(value)) return "None";
  switch (tg_op_attribute_kind(op, attribute)) {
    case TG_ATTRIBUTE_FLAG: return value != 0 ? "True" : "False";
    case TG_ATTRIBUTE_DTYPE: return tg_dtype_name((tg_dtype)value);
    case TG_ATTRIBUTE_CHOICE:
      return formatted(session, "\"%s\"", tg_op_attribute_choice(op, attribute, (int)value));
    default: return formatted(session, "%g", value);
  }
}

static void describe_choices(const tg_op *op) {
  for (int i = 0; tg_op_attribute_name(op, i); i++) {
    if (!tg_op_attribute_choice(op, i, 0)) continue;
    printf("  %s: ", tg_op_attribute_name(op, i));
    for (int j = 0; tg_op_attribute_choice(op, i, j); j++)
      printf("%s\"%s\"", j ? ", " : "", tg_op_attribute_choice(op, i, j));
    putchar('\n');
  }
}

static void describe_operation(Session *session, const tg_op *op, const char *prefix) {
  Signature signature = operation_signature(op);
  printf("%s%s(", prefix, signature.name);
  for (int i = 0; i < signature.count; i++) {
    bool is_repeated = tg_op_is_variadic(op) && tg_op_operand_name(op, i) && !tg_op_operand_name(op, i + 1);
    printf("%s%s%s", i ? ", " : "", signature.parameters[i], is_repeated ? "..." : "");
    if (!signature.is_required[i]) printf("=%s", default_text(session, op, signature.parameters[i]));
  }
  puts(")");
  if (tg_op_summary(op)) say("  %s", tg_op_summary(op));
  describe_choices(op);
}

static void describe_function(Session *session, const Node *definition) {
  const Node *first = definition->children[0]->children[0];
  write_text(stdout, formatted(session, "%s(%.*s)\n", definition->text, definition->end - definition->start,
                               definition->place.source->text + definition->start));
  if (first->kind == NODE_EXPRESSION && first->children[0]->kind == NODE_STRING)
    write_text(stdout, formatted(session, "  %s\n", first->children[0]->text));
}

// A function that stands in for an operation of the library is followed by that operation.
static void describe_value(Session *session, const char *name, Value *value) {
  bool is_the_users = container_find(session->globals, name);
  if (value->kind == VALUE_OPERATION) {
    describe_operation(session, value->operation, "");
  } else if (value->kind == VALUE_FUNCTION) {
    describe_function(session, value->definition);
  } else if (value->kind == VALUE_BUILTIN) {
    say("%s(%s)", value->builtin->name, value->builtin->parameters);
    say("  %s", value->builtin->summary);
  } else {
    say("%s: %s", name, type_text(session, value));
  }
  if (!is_the_users && value->kind != VALUE_OPERATION && tg_op_find(name))
    describe_operation(session, tg_op_find(name), "ops.");
}

static void describe_topic(Session *session, const char *topic) {
  if (!*topic) fputs(introduction, stdout);
  bool is_command = false;
  for (const Command *command = repl_commands; command->name; command++) {
    if (*topic && strcmp(command->name, topic + (*topic == ':')) != 0) continue;
    describe_command(session, command);
    is_command = true;
  }
  if (strcmp(topic, "ops") == 0)
    list_in_lines(known_names(session, true));
  else if (!is_command || look_up_builtin(session, topic))
    describe_value(session, topic, look_up(session, topic, AS_VALUE));
}

void perform_help(Session *session, const Invocation *invocation) {
  describe_topic(session, invocation->subjects->items[0]->text);
}

Value *builtin_help(Session *session, Value **given) {
  Value *subject = given[0];
  if (!is_given(subject) || subject->kind == VALUE_TEXT)
    describe_topic(session, is_given(subject) ? subject->text : "");
  else
    describe_value(session, subject->kind == VALUE_FUNCTION ? subject->definition->text : kind_text(subject),
                   subject);
  return none_value(session);
}
