// A compiled model with its inputs, from files or generated, as the options describe them.
#pragma once

#include "options.h"

typedef struct {
  tg_array array;
  bool from_file;
} Input;

typedef struct {
  const Options *options;
  tg_program *program;
  tg_call *call;
  Input *inputs;  // in the program's order
  int input_count;
  double load_seconds;  // reading and compiling the model
} Workload;

Workload workload_open(const Options *options);
// The same for a program that exists, which it takes over.
Workload workload_of(const Options *options, tg_program *program);
void workload_close(Workload *workload);

// Readies the call for one case of the options' dims.
void workload_bind(Workload *workload, int case_index);
// The same, with a line of progress that lasts until something is printed.
void workload_begin_timing(Workload *workload, int case_index);
void workload_run(const Workload *workload);

// A JSON report of the model and its statistics, which takes `cases` over.
json_t *workload_report(const Workload *workload, json_t *cases);
