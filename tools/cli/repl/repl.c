// The REPL's command line.
#include "repl.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../terminal.h"
#include "prompt.h"

static bool is(const char *argument, const char *option) { return strcmp(argument, option) == 0; }

// Of --device=NAME; else NULL.
static const char *joined_device(const char *argument) {
  const char prefix[] = "--device=";
  return strncmp(argument, prefix, strlen(prefix)) == 0 ? argument + strlen(prefix) : NULL;
}

// A bare word is a mistyped subcommand, unless a file has that name.
bool is_repl_argument(const char *argument) {
  if (*argument == '-')
    return is(argument, "-") || is(argument, "-e") || is(argument, "-i") || is(argument, "--device") ||
           joined_device(argument);
  return strpbrk(argument, "./") || access(argument, F_OK) == 0;
}

// Takes the option out of the arguments, and returns its value or NULL.
static const char *take_device(int *count, char **arguments) {
  const char *device = NULL;
  int kept = 0;
  for (int i = 0; i < *count; i++) {
    if (is(arguments[i], "--device")) {
      if (++i == *count) fail_usage("--device needs a name, such as opencl");
      device = arguments[i];
    } else if (joined_device(arguments[i])) {
      device = joined_device(arguments[i]);
    } else {
      if (is(arguments[i], "-e") && i + 1 < *count) arguments[kept++] = arguments[i++];
      arguments[kept++] = arguments[i];
    }
  }
  *count = kept;
  return device;
}

// Before anything runs.
static void check_usage(int count, char **arguments) {
  for (int i = 0; i < count; i++) {
    const char *argument = arguments[i], *ending = strrchr(argument, '.');
    if (*argument == '-' && !is_repl_argument(argument)) fail_usage("unknown option '%s'", argument);
    if (is(argument, "-e") && ++i == count) fail_usage("-e needs the text to run");
    if (ending && strcasecmp(ending, ".onnx") == 0)
      fail_usage("'%s' is a model, not a script; put a command before it, such as show or run", argument);
  }
}

// NULL stands for the standard input.
static Source *read_script(const char *path) {
  Source *source = source_read(path);
  if (!source) fail("cannot read '%s': %m", path ? path : "<stdin>");
  return source;
}

// Takes the source over, and returns whether it ran to its end.
static bool run_script(Session *session, Source *source) {
  bool is_done = session_run(session, source);
  if (!is_done && !session->is_quitting) fault_report(&session->fault, true);
  source_release(source);
  return is_done;
}

int run_repl(int count, char **arguments) {
  const char *device = take_device(&count, arguments);
  check_usage(count, arguments);
  tg_error error;
  if (tg_device_find(device, &error) < 0) fail("%s", error.message);
  Session *session = session_new(device);
  bool is_sound = true, reads_input = count == 0;
  for (int i = 0; i < count; i++) {
    const char *argument = arguments[i], *text = is(argument, "-e") ? arguments[++i] : NULL;
    if (is(argument, "-i"))
      reads_input = true;
    else if (is_sound && text)
      is_sound = run_script(session, source_new("<-e>", 1, text, strlen(text)));
    else if (is_sound)
      is_sound = run_script(session, read_script(is(argument, "-") ? NULL : argument));
  }
  if (reads_input && !session->is_quitting && isatty(STDIN_FILENO)) {
    run_prompt(session);
    is_sound = true;
  } else if (reads_input && is_sound) {
    is_sound = run_script(session, read_script(NULL));
  }
  int status = session->is_quitting ? session->exit_status : is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
  session_free(session);
  return status;
}
