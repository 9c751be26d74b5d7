// Forking while other threads call, assign to variables and compile.
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reliability/trials.h"

enum { FORKER, CALLER, STEPPER, READER, COMPILER, ROLES };

typedef struct {
  int rounds;
  Service service;
  Counters counters;
  _Atomic(tg_program *) steered;  // whose variants are being compiled; NULL between two of them
  atomic_bool is_over;
} Shared;

static void call_every_variant(tg_program *program) {
  tg_error error;
  tg_call *call = tg_call_new(program);
  for (int axis = 0; axis < 3; axis++) CHECK(!dispatched_try(call, axis, &error), "%s", error.message);
  tg_call_free(call);
}

static void compile_variants(Shared *shared) {
  tg_context *context = tg_context_new(NULL);
  tg_onnx_graph *graph = dispatched_graph();
  tg_program *program = tg_model_compile(tg_onnx_graph_import(context, graph, NULL, NULL), NULL, NULL);
  shared->steered = program;
  call_every_variant(program);
  shared->steered = NULL;
  tg_program_free(program);
  tg_onnx_graph_free(graph);
  tg_context_free(context);
}

static void serve(const Shared *shared) {
  tg_call *call = tg_call_new(shared->service.program);
  for (int request = 0; request < 3; request++) service_serve(&shared->service, call, request);
  tg_call_free(call);
}

static void be_child(Shared *shared) {
  alarm(PATIENCE_SECONDS);
  counters_check_whole(&shared->counters);
  counters_step(&shared->counters);
  serve(shared);
  if (shared->steered) call_every_variant(shared->steered);
  compile_variants(shared);
  _exit(0);
}

static void fork_repeatedly(Shared *shared) {
  uint64_t state = 0;
  for (int round = 0; round < shared->rounds; round++) {
    if (round % 2) serve(shared);  // which leaves this thread a team of its own
    usleep((useconds_t)draw_below(&state, 10000));
    pid_t child = fork();
    if (child == 0) be_child(shared);
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0, "child %d ended with status %d", round, status);
  }
  shared->is_over = true;
}

static void play(void *data, int role) {
  Shared *shared = data;
  while (!shared->is_over) {
    switch (role) {
      case FORKER: fork_repeatedly(shared); break;
      case CALLER: serve(shared); break;
      case STEPPER: counters_step(&shared->counters); break;
      case READER: counters_check_whole(&shared->counters); break;
      default: compile_variants(shared);
    }
  }
}

void try_forks(int rounds) {
#ifdef __SANITIZE_ADDRESS__
  // Unlike libc's, its allocator can reach a child with a lock held by a thread that is gone.
  puts("not tried under AddressSanitizer");
  return;
#endif
  Shared shared = {rounds, service_open(2), .counters = counters_open()};
  run_threads(ROLES, play, &shared);
  service_close(&shared.service);
  counters_close(&shared.counters);
  printf("%d children called, trained and compiled\n", rounds);
}
