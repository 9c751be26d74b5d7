// The models that the trials run, and how their answers are checked.
#include <pthread.h>

#include "reliability/trials.h"

enum { POOL = 1 << 16 };

static float pool[POOL];  // of inputs and weights

int64_t draw_below(uint64_t *state, int64_t count) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(*state >> 33) % count;
}

static void fill_pool(void) {
  uint64_t state = 1;
  for (int i = 0; i < POOL; i++) pool[i] = (float)(draw_below(&state, 2001) - 1000) / 4000;
}

static tg_array drawn(const int64_t *sizes, int rank) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_pool);
  return tg_array_wrap(pool + sizes[0], TG_F32, sizes, rank);
}

tg_program *compile_or_end(tg_tensor *const *inputs, int input_count, tg_tensor *output, int threads) {
  tg_error error;
  tg_compile_options options = {sizeof options, .threads = threads};
  tg_program *program = tg_compile(inputs, input_count, &output, 1, &options, &error);
  CHECK(program, "%s", error.message);
  return program;
}

void run_or_end(tg_call *call) {
  tg_error error;
  CHECK(tg_call_run(call, &error) == TG_OK, "%s", error.message);
}

void same_shape(const tg_op_arguments *use, tg_tensor **results) { results[0] = use->operands[0]; }

// ---- The network ----

Network network_build(tg_context *context, int projected_width) {
  enum { HIDDEN = 96 };
  Network network = {
      .inputs = {tg_input(context, "x", TG_F32, "n, b, 32"), tg_input(context, "y", TG_F32, "m, 1, 32")}};
  tg_tensor *states = tg_rnn(
      tg_add(network.inputs[0], network.inputs[1]), tg_constant(context, drawn(TG_SIZES(HIDDEN, WIDTH))),
      tg_mul(tg_constant(context, drawn(TG_SIZES(HIDDEN, HIDDEN))), tg_scalar(context, 0.25)), NULL);
  tg_tensor *rows = tg_swap_axes(tg_reshape(states, "-1, b, 96"), 0, 1);
  tg_tensor *mixed = tg_matmul(tg_softmax(tg_matmul(rows, tg_swap_axes(rows, 1, 2)), -1), rows);
  network.output = tg_matmul(mixed, tg_constant(context, drawn(TG_SIZES(HIDDEN, projected_width))));
  return network;
}

void network_feed(tg_call *call, Sizes sizes) {
  tg_call_set_input_at(call, 0, drawn(TG_SIZES(sizes.n, sizes.b, WIDTH)));
  tg_call_set_input_at(call, 1, drawn(TG_SIZES(sizes.m, 1, WIDTH)));
}

static const Sizes requests[REQUESTS] = {{24, 13, 24}, {1, 1, 1},   {9, 16, 1},
                                         {0, 2, 0},    {40, 3, 40}, {7, 5, 1}};

Service service_open(int threads) {
  tg_error error;
  tg_context *context = tg_context_new(NULL);
  Network network = network_build(context, 40);
  Service service = {.program = compile_or_end(network.inputs, 2, network.output, threads)};
  for (int i = 0; i < REQUESTS; i++) {
    Sizes sizes = requests[i];
    tg_array values[] = {drawn(TG_SIZES(sizes.n, sizes.b, WIDTH)), drawn(TG_SIZES(sizes.m, 1, WIDTH))};
    CHECK(!tg_reference_evaluate(network.inputs, values, 2, &network.output, &service.answers[i], 1, NULL, 0,
                                 &error),
          "%s", error.message);
  }
  tg_context_free(context);
  return service;
}

void service_close(Service *service) {
  for (int i = 0; i < REQUESTS; i++) tg_array_release(&service->answers[i]);
  tg_program_free(service->program);
}

tg_status service_try(const Service *service, tg_call *call, int request) {
  tg_error error;
  network_feed(call, requests[request % REQUESTS]);
  tg_status status = tg_call_run(call, &error);
  CHECK(status || !tg_array_compare(tg_call_output(call, 0), &service->answers[request % REQUESTS], 1e-4,
                                    1e-5, &error),
        "request %d: %s", request, error.message);
  return status;
}

void service_serve(const Service *service, tg_call *call, int request) {
  CHECK(service_try(service, call, request) == TG_OK, "request %d", request);
}

// ---- Counters ----

Counters counters_open(void) {
  tg_context *context = tg_context_new(NULL);
  tg_tensor *first = tg_variable_zeros(context, "first", TG_F32, "100000"),
            *second = tg_variable_zeros(context, "second", TG_F32, "300, 200"), *one = tg_scalar(context, 1);
  tg_tensor *step = tg_with(tg_zeros(context, TG_F32, ""), TG_LIST(tg_assign(first, tg_add(first, one)),
                                                                   tg_assign(second, tg_add(second, one))));
  tg_tensor *both = tg_concat(TG_LIST(first, tg_reshape(second, "-1")), 0);
  tg_tensor *spread = tg_sub(tg_max(both, TG_AXES(0), false), tg_min(both, TG_AXES(0), false));
  return (Counters){context, first, compile_or_end(NULL, 0, step, 2), compile_or_end(NULL, 0, spread, 2)};
}

void counters_close(const Counters *counters) {
  tg_program_free(counters->step);
  tg_program_free(counters->read);
  tg_context_free(counters->context);
}

static float run_once(tg_program *program) {
  tg_call *call = tg_call_new(program);
  run_or_end(call);
  float result = *(const float *)tg_call_output(call, 0)->data;
  tg_call_free(call);
  return result;
}

void counters_step(const Counters *counters) { run_once(counters->step); }

void counters_check_whole(const Counters *counters) {
  float spread = run_once(counters->read);
  CHECK(spread == 0, "a step is half done: the elements differ by %g", spread);
}

// ---- A steered model ----

tg_onnx_graph *dispatched_graph(void) {
  tg_onnx_graph *graph = tg_onnx_graph_new(21);
  tg_onnx_graph_add_input(graph, "x", TG_F32, "n, 2, 2");
  tg_onnx_graph_add_input(graph, "axes", TG_I64, "1");
  tg_onnx_graph_add_initializer(graph, "w", tg_array_wrap((float[]){2, 0, 0, 2}, TG_F32, TG_SIZES(2, 2)));
  tg_onnx_graph_add_node(graph, NULL, "MatMul", TG_NAMES("x", "w"), TG_NAMES("h"));
  tg_onnx_graph_add_node(graph, NULL, "ReduceSum", TG_NAMES("h", "axes"), TG_NAMES("y"));
  tg_onnx_graph_add_output(graph, "y");
  return graph;
}

tg_status dispatched_try(tg_call *call, int64_t axis, tg_error *error) {
  static const float x[] = {0, 1, 2, 3, 4, 5, 6, 7},
                     sums[][4] = {{8, 12, 16, 20}, {4, 8, 20, 24}, {2, 10, 18, 26}};
  tg_call_set_input(call, "x", tg_array_wrap(x, TG_F32, TG_SIZES(2, 2, 2)));
  tg_call_set_input(call, "axes", tg_array_wrap(&axis, TG_I64, TG_SIZES(1)));
  tg_status status = tg_call_run(call, error);
  for (int i = 0; !status && i < 4; i++)
    CHECK(((const float *)tg_call_output(call, 0)->data)[i] == sums[floor_mod(axis, 3)][i], "axis %d",
          (int)axis);
  return status;
}
