// The table of commands, and those that show graphs or the session.
#include "commands.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "../terminal.h"

static const Command *find_command(Session *session, const char *name);

void check_subjects(Session *session, const Invocation *invocation, int fewest, int most) {
  const Command *command = find_command(session, invocation->node->text);
  int count = invocation->subjects->count;
  if (count < fewest || count > most || (!most && invocation->options->count))
    refuse(session, "the form is :%s%s%s", command->name, *command->arguments ? " " : "", command->arguments);
}

const char *subject_text(Session *session, const Invocation *invocation, int index) {
  const Node *node = invocation->node->children[index];
  const char *text = node->place.source->text + node->start;
  int length = (int)strcspn(text, "#\n");
  if (length > node->end - node->start) length = node->end - node->start;
  while (length && isblank((unsigned char)text[length - 1])) length--;
  return formatted(session, "%.*s", length, text);
}

// ---- Displays ----

typedef struct {
  tg_display_options options;
  const char *path;  // NULL for the standard output
} Display;

static Display read_display(Session *session, const Value *options) {
  tg_binding *symbols = temporary(session, (size_t)options->count, sizeof *symbols);
  Display display = {{sizeof display.options, symbols, .width = terminal_columns()}, NULL};
  for (int i = 0; i < options->count; i++) {
    const char *name = options->keys[i];
    Value *value = options->items[i]->items[0];
    if (options->items[i]->count > 1) refuse(session, "a display takes one value for '%s'", name);
    if (strcmp(name, "file") == 0)
      display.path = to_text(session, value);
    else if (strcmp(name, "after") == 0)
      display.options.pass = to_text(session, value);
    else if (strcmp(name, "left_to_right") == 0)
      display.options.left_to_right = to_truth(session, value);
    else if (strcmp(name, "box_kernels") == 0)
      display.options.box_kernels = to_truth(session, value);
    else
      symbols[display.options.symbol_count++] = (tg_binding){name, to_integer(session, value)};
  }
  if (display.path) display.options.width = 0;
  return display;
}

static void add_named_tensors(Session *session, Value *named, const char *name, Value *value) {
  if (value->kind == VALUE_TENSOR) container_put(named, name, value);
  const Value *outputs = value->kind == VALUE_MODEL ? value->items[1] : NULL;
  for (int i = 0; outputs && i < outputs->count; i++)
    add_named_tensors(session, named, formatted(session, "%s.%s", name, outputs->keys[i]), outputs->items[i]);
}

// Without an expression, a display shows the tensors and models that names hold.
static Value *display_subject(Session *session, const Invocation *invocation) {
  if (invocation->subjects->count)
    return invocation->subjects->count == 1 ? invocation->subjects->items[0] : invocation->subjects;
  Value *named = value_new(session, VALUE_DICT), *globals = session->globals;
  for (int i = 0; i < globals->count; i++)
    add_named_tensors(session, named, globals->keys[i], globals->items[i]);
  if (!named->count)
    refuse(session, "no name holds a tensor; give :%s an expression", invocation->node->text);
  return named;
}

static void free_text(void *text) { tg_text_free(text); }

static void perform_display(Session *session, const Invocation *invocation) {
  tg_format format = 0;
  while (strcmp(tg_format_name(format), invocation->node->text) != 0) format++;
  Display display = read_display(session, invocation->options);
  Value *subject = display_subject(session, invocation);
  Ports ports = ports_of(session, subject);
  tg_error error;
  if (format == TG_FORMAT_JSON && display.path) {
    check_status(session, tg_json_save(display.path, ports.outputs, ports.output_count, &error), &error);
    return;
  }
  display.options.inputs = ports.inputs;
  display.options.input_count = ports.input_count;
  char *text = defer(session, free_text,
                     tg_display(ports.outputs, ports.output_count, format, &display.options, &error));
  if (!text) refuse(session, "%s", error.message);
  if (!display.path) fputs(text, stdout);  // the library has escaped it
  if (display.path && !write_file(display.path, text)) refuse(session, "cannot write '%s': %m", display.path);
}

// ---- Sizes ----

static void perform_simplify(Session *session, const Invocation *invocation) {
  check_subjects(session, invocation, 1, INT_MAX);
  const Value *subjects = invocation->subjects, *options = invocation->options;
  tg_expr *expr = to_expr(session, subjects->items[0]), *condition = tg_expr_constant(session->context, 1);
  for (int i = 1; i < subjects->count; i++)
    condition = tg_expr_and(condition, to_expr(session, subjects->items[i]));
  expr = tg_expr_simplify(expr, condition);
  for (int i = 0; i < options->count; i++)
    expr = tg_expr_substitute(expr, TG_EXPRS(tg_expr_symbol(session->context, options->keys[i])),
                              TG_EXPRS(to_expr(session, options->items[i]->items[0])));
  const char *text = value_text(session, size_value(session, expr), true), *note = announce_symbols(session);
  say("%s%s%s", text, *note ? "   " : "", note);
}

// ---- The session ----

static void perform_vars(Session *session, const Invocation *invocation) {
  check_subjects(session, invocation, 0, 0);
  for (int i = 0; i < session->globals->count; i++) {
    Value *value = session->globals->items[i];
    const char *name = session->globals->keys[i], *type = type_text(session, value), *role = "";
    if (value->kind == VALUE_SYMBOLIC && strcmp(type, name) == 0) type = "symbol";
    if (value->kind == VALUE_TENSOR && value->lineage.is_open)
      role = strcmp(tg_tensor_op(value->tensor), "input") == 0 ? ", input"
             : value->compiled.program                         ? ", compiled"
                                                               : ", to be called";
    say("%s: %s%s", name, type, is_variable(value) ? ", variable" : role);
  }
}

static void say_count(const char *name, int64_t count) { say("%s: %" PRId64, name, count); }

static void perform_stats(Session *session, const Invocation *invocation) {
  check_subjects(session, invocation, 0, 1);
  if (invocation->subjects->count) {
    const tg_program *program = compiled_of(session, invocation->subjects->items[0])->program;
    for (tg_statistic i = 0; tg_statistic_name(i); i++)
      say_count(tg_statistic_name(i), tg_program_statistic(program, i));
    return;
  }
  int64_t counts[TG_CONTEXT_COMPILATIONS + 1];
  for (int i = 0; i <= TG_CONTEXT_COMPILATIONS; i++)
    counts[i] = tg_context_statistic(session->context, i) - session->library_base[i];
  counts[TG_CONTEXT_COMPILATIONS] += session->compilations;
  for (int i = 0; i <= TG_CONTEXT_COMPILATIONS; i++) say_count(tg_context_statistic_name(i), counts[i]);
  say_count("calls", session->calls);
}

static void release_source(void *source) { source_release(source); }

static void perform_source(Session *session, const Invocation *invocation) {
  enum { MOST_NESTED = 32 };
  const char *path = invocation->subjects->items[0]->text;
  check_subjects(session, invocation, *path ? 1 : 2, 1);
  if (session->now.sources == MOST_NESTED)
    refuse(session, "scripts source each other more than %d deep", MOST_NESTED);
  Source *source = source_read(path);
  if (!source) refuse(session, "cannot read '%s': %m", path);
  session->now.sources++;
  run_source(session, defer(session, release_source, source));
  session->now.sources--;
}

static void perform_reset(Session *session, const Invocation *invocation) {
  check_subjects(session, invocation, 0, 0);
  session_reset(session);
}

static void perform_quit(Session *session, const Invocation *invocation) {
  check_subjects(session, invocation, 0, 0);
  quit(session, 0);
}

// ---- The table ----

#define SHOWN "[EXPR, ...] [n=SIZE]"

const Command repl_commands[] = {
    {"help", "[NAME]", perform_help,
     "this list, or what a function or a command does; ':help ops' lists all"},
    {"vars", "", perform_vars, "the names, and what they hold"},
    {"simplify", "SIZE [, FACT, ...]", perform_simplify, "a size in its simplest form, given the facts"},
    {"index", "EXPR", perform_display, "a view's index and validity expressions"},
    {"guards", SHOWN, perform_display, "what each call checks"},
    {"kernels", SHOWN, perform_display, "what fused with what, and why each boundary is there"},
    {"loops", SHOWN, perform_display, "the loops of each kernel"},
    {"ir", SHOWN, perform_display, "their LLVM IR"},
    {"asm", SHOWN, perform_display, "their machine code"},
    {"passes", SHOWN, perform_display, "what each pass of the compiler leaves, or only after=\"PASS\""},
    {"time", "EXPR [, EXPR] [n=SIZES]", perform_time,
     "the time of a call at each size, or of two side by side"},
    {"profile", "EXPR [n=SIZES]", perform_profile, "the time of each kernel"},
    {"check", "EXPR [, EXPR] [n=SIZES]", perform_check,
     "compare with the reference evaluator, or with each other"},
    {"table", SHOWN, perform_display, "the layers, with their shapes and parameters"},
    {"tree", SHOWN, perform_display, "inputs, weights, steps and outputs"},
    {"levels", SHOWN, perform_display, "which layers can run side by side"},
    {"mermaid", SHOWN, perform_display, "a diagram; takes left_to_right=True and box_kernels=True"},
    {"dot", SHOWN, perform_display, "the same for Graphviz; any display takes file=\"PATH\""},
    {"json", SHOWN, perform_display, "the graph, in a form that load reads back"},
    {"stats", "[EXPR]", perform_stats, "compilations and memory of the session, or of one program"},
    {"source", "FILE", perform_source, "run a script in this session"},
    {"reset", "", perform_reset, "forget every name"},
    {"quit", "", perform_quit, "leave, as Ctrl-D does"},
    {0},
};

static const Command *find_command(Session *session, const char *name) {
  if (strcmp(name, "q") == 0 || strcmp(name, "exit") == 0) name = "quit";
  Value *names = value_new(session, VALUE_LIST);
  for (const Command *command = repl_commands; command->name; command++) {
    if (strcmp(command->name, name) == 0) return command;
    container_add(names, text_value(session, VALUE_TEXT, command->name));
  }
  const char *hint = suggestion(session, name, names);
  refuse(session, "there is no command ':%s'%s", name, *hint ? hint : "; :help lists them");
}

void execute_command(Session *session, const Node *node) {
  const Command *command = find_command(session, node->text);
  Invocation invocation = {node, value_new(session, VALUE_TUPLE), value_new(session, VALUE_DICT)};
  Use use = command->perform == perform_simplify ? AS_SHAPE : AS_VALUE;
  for (int i = 0; i < node->count; i++) {
    const Node *child = node->children[i];
    if (child->kind != NODE_KEYWORD) {
      container_add(invocation.subjects, evaluate(session, child, use));
      continue;
    }
    Value *values = value_new(session, VALUE_LIST);
    for (int j = 0; j < child->count; j++) container_add(values, evaluate(session, child->children[j], use));
    if (container_find(invocation.options, child->text)) refuse(session, "'%s' is given twice", child->text);
    container_put(invocation.options, child->text, values);
  }
  stand_at(session, node);
  command->perform(session, &invocation);
  fflush(stdout);
}
