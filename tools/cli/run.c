// tgjit run: one call, whose outputs are shown and can be saved.
#include <stdlib.h>

#include "commands.h"
#include "elements.h"
#include "output_files.h"
#include "terminal.h"

static void say_array(const char *role, const tg_port *port, const tg_array *array, const char *path) {
  char *preview = elements_preview(array);
  say("%s%s: %s%s%s", role, tg_port_name(port), preview, path ? " -> " : "", path ? path : "");
  free(preview);
}

void command_run(const Options *options) {
  if (dims_case_count(&options->dims) > 1) fail_usage("run takes one size a symbol; bench takes several");
  Workload workload = workload_open(options);
  workload_bind(&workload, 0);
  workload_run(&workload);
  char **paths = options->output_dir ? save_outputs(&workload, options->output_dir) : NULL;

  for (int i = 0; i < workload.input_count; i++)
    if (!workload.inputs[i].from_file)
      say_array("generated ", tg_program_input(workload.program, i), &workload.inputs[i].array, NULL);
  for (int i = 0; i < tg_program_output_count(workload.program); i++) {
    char *path = paths ? paths[i] : NULL;
    say_array("", tg_program_output(workload.program, i), tg_call_output(workload.call, i), path);
    free(path);
  }
  free(paths);
  workload_close(&workload);
}
