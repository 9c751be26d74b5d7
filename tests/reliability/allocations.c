// Fails each allocation of a piece of work in turn. It must end in TG_ERROR_MEMORY or the right answer, the
// same context must then do the work after all, and a sanitized build finds what it leaks.
#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>

#include "base/arena.h"
#include "base/memory.h"
#include "reliability/trials.h"

// What a piece of work has made, which is freed for it.
typedef struct {
  tg_context *context;
  tg_onnx_graph *graph;
  tg_optimizer *optimizer;
  tg_program *program;
  tg_call *call;
  tg_stream *streams[2];
  tg_safetensors *file;
  tg_array array;
  tg_error error;
  char path[PATH_MAX];
} Bench;

// False after filling the error.
typedef bool Work(Bench *b);

static const float numbers[] = {1, -2, 3, 4, 5, -6};

static bool has_made(Bench *b, const void *object) {
  if (!object) b->error = (tg_error){TG_ERROR_MEMORY, "out of memory"};
  return object;
}

static const char *path_of(Bench *b, const char *name) {
  snprintf(b->path, sizeof b->path, "%s/%s", trial_folder(), name);
  return b->path;
}

static tg_tensor *matrix(const Bench *b) {
  return tg_constant(b->context, tg_array_wrap(numbers, TG_F32, TG_SIZES(2, 3)));
}

static bool sums_to(Bench *b, tg_tensor *x, double expected) {
  double sum = 0;
  if (tg_tensor_item(tg_sum(x, TG_AXES(0, 1), false), &sum, &b->error)) return false;
  CHECK(sum > expected - 1e-4 && sum < expected + 1e-4, "%g is not %g", sum, expected);
  return true;
}

static bool makes_call(Bench *b, tg_program *program) {
  return (b->program = program) && has_made(b, b->call = tg_call_new(program));
}

// ---- The work ----

static bool build_compile_and_run(Bench *b) {
  Network network = network_build(b->context, 8);
  if (!makes_call(b, tg_compile(network.inputs, 2, &network.output, 1, NULL, &b->error))) return false;
  network_feed(b->call, (Sizes){3, 2, 3});
  if (tg_call_run(b->call, &b->error)) return false;
  network_feed(b->call, (Sizes){9, 2, 1});
  return !tg_call_profile(b->call, &b->error);
}

// The gradient of a map of a loop with a branch.
static bool differentiate_control_flow(Bench *b) {
  tg_binding example = {"n", 2};
  if (tg_context_set_examples(b->context, &example, 1, &b->error)) return false;
  tg_tensor *x = matrix(b), *row = tg_each_row(x), *state = tg_loop_state(tg_abs(row));
  tg_tensor *total = tg_sum(state, TG_ALL_AXES, false), *limit = tg_scalar(b->context, 20);
  tg_tensor *branch = tg_branch_on(total), *then = tg_add(state, tg_flip(state, TG_ALL_AXES));
  tg_tensor *next = tg_cond(branch, &then, &state, 1),
            *last = tg_while_loop(tg_less(total, limit), &state, &next, 1);
  return sums_to(b, tg_abs(tg_grad(tg_sum(tg_vmap(&row, 1, &last, 1), TG_ALL_AXES, false), &x, 1)),
                 3 * 4 + 3 * 2);
}

static bool import_specialized(Bench *b) {
  if (!has_made(b, b->graph = dispatched_graph())) return false;
  tg_model *model = tg_onnx_graph_import(b->context, b->graph, NULL, &b->error);
  return model && makes_call(b, tg_model_compile(model, NULL, &b->error)) &&
         !dispatched_try(b->call, 0, &b->error) && !dispatched_try(b->call, 2, &b->error);
}

// If `flips`, y is x and `trips` further copies of it, negated.
static void add_control_flow(tg_onnx_graph *graph) {
  tg_onnx_graph_add_input(graph, "x", TG_F32, "n");
  tg_onnx_graph_add_input(graph, "trips", TG_I64, "");
  tg_onnx_graph_add_input(graph, "flips", TG_BOOL, "");
  tg_onnx_graph_add_output(graph, "y");
  tg_onnx_node *loop =
      tg_onnx_graph_add_node(graph, NULL, "Loop", TG_NAMES("trips", "flips", "x"), TG_NAMES("h"));
  tg_onnx_graph *body = tg_onnx_node_set_graph(loop, "body");
  tg_onnx_graph_add_input(body, "trip", TG_I64, "");
  tg_onnx_graph_add_input(body, "goes_on", TG_BOOL, "");
  tg_onnx_graph_add_input(body, "state", TG_F32, "?");
  tg_onnx_graph_add_node(body, NULL, "Concat", TG_NAMES("state", "x"), TG_NAMES("next"));
  tg_onnx_node_set_int(tg_onnx_graph_node(body, 0), "axis", 0);
  tg_onnx_graph_add_output(body, "goes_on");
  tg_onnx_graph_add_output(body, "next");
  tg_onnx_node *choice = tg_onnx_graph_add_node(graph, NULL, "If", TG_NAMES("flips"), TG_NAMES("y"));
  for (int flips = 0; flips < 2; flips++) {
    tg_onnx_graph *branch = tg_onnx_node_set_graph(choice, flips ? "then_branch" : "else_branch");
    tg_onnx_graph_add_node(branch, NULL, flips ? "Neg" : "Abs", TG_NAMES("h"), TG_NAMES("chosen"));
    tg_onnx_graph_add_output(branch, "chosen");
  }
}

static bool loop_and_branch(Bench *b) {
  if (!has_made(b, b->graph = tg_onnx_graph_new(21))) return false;
  add_control_flow(b->graph);
  tg_model *model = tg_onnx_graph_import(b->context, b->graph, NULL, &b->error);
  if (!model || !makes_call(b, tg_model_compile(model, NULL, &b->error))) return false;
  tg_call_set_input(b->call, "x", tg_array_wrap(numbers, TG_F32, TG_SIZES(6)));
  tg_call_set_input(b->call, "trips", tg_array_wrap(&(int64_t){5}, TG_I64, NULL, 0));
  tg_call_set_input(b->call, "flips", tg_array_wrap(&(bool){true}, TG_BOOL, NULL, 0));
  if (tg_call_run(b->call, &b->error)) return false;
  const tg_array *y = tg_call_output(b->call, 0);
  CHECK(y->sizes[0] == 36 && ((const float *)y->data)[35] == 6, "the loop went wrong");
  return true;
}

static bool decode(Bench *b) {
  if (!makes_call(b, decoder_compile(b->context, &b->error))) return false;
  tg_stream *stream = b->streams[0] = tg_stream_new(b->program, &b->error);
  if (!stream) return false;
  tg_call_set_stream(b->call, stream);
  tg_call_set_input(b->call, "x", (tg_array){(void *)numbers, TG_F32, 3, .sizes = {1, 1, WIDTH}});
  tg_call_set_input(b->call, "at", tg_array_wrap(&(int64_t){0}, TG_I64, TG_SIZES(1)));
  for (int length = 0; length < 3; length++) {
    tg_status status = tg_call_run(b->call, &b->error);
    CHECK(tg_stream_length(stream) == length + !status, "a failed run has changed the stream");
    if (status) return false;
  }
  return (b->streams[1] = tg_stream_copy(stream, &b->error)) &&
         !tg_stream_select(stream, TG_SIZES(0, 0), &b->error);
}

static bool check_onnx(Bench *b) {
  if (!has_made(b, b->graph = dispatched_graph())) return false;
  tg_onnx_report *report = tg_onnx_graph_check(b->graph, NULL, &b->error);
  CHECK(!report || tg_onnx_report_is_sound(report), "%s", tg_onnx_report_message(report, 0));
  tg_onnx_report_free(report);
  return report;
}

static bool save_and_load_onnx(Bench *b) {
  Network network = network_build(b->context, 8);
  return !tg_onnx_save(path_of(b, "model.onnx"), network.inputs, 2, &network.output, 1, NULL, &b->error) &&
         tg_onnx_load(b->context, b->path, NULL, &b->error);
}

static bool compute_lazily(Bench *b) {
  for (int i = 1; i <= 2; i++) {
    tg_scope_begin(b->context);
    tg_tensor *y =
        tg_realize(tg_relu(tg_mul(tg_broadcast_to(matrix(b), "500, 2, 3"), tg_scalar(b->context, i))));
    if (!sums_to(b, tg_reshape(tg_scope_return(y), "-1, 3"), 500 * 13 * i)) return false;
  }
  return true;
}

static bool differentiate(Bench *b) {
  tg_tensor *x = tg_variable(matrix(b), "x"), *y = tg_matmul(x, tg_swap_axes(x, 0, 1));
  return sums_to(b, tg_grad(tg_sum(y, TG_AXES(0, 1), false), &x, 1), 20);
}

static bool train_and_checkpoint(Bench *b) {
  tg_tensor *w = tg_variable(matrix(b), "w");
  if (!(b->optimizer = tg_adam(&w, 1, 0.5, NULL, &b->error))) return false;
  tg_tensor *step = tg_minimize(b->optimizer, tg_sum(tg_square(w), TG_AXES(0, 1), false));
  if (!makes_call(b, tg_compile(NULL, 0, &step, 1, NULL, &b->error))) return false;
  tg_tensor *const *all = tg_optimizer_variables(b->optimizer);
  int count = tg_optimizer_variable_count(b->optimizer);
  return !tg_call_run(b->call, &b->error) &&
         !tg_checkpoint_save(path_of(b, "checkpoint"), all, count, &b->error) &&
         !tg_call_run(b->call, &b->error) && !tg_checkpoint_load(b->path, all, count, &b->error) &&
         sums_to(b, w, 4);
}

static tg_status sum_alone(void *data, const void *own, void *total, int count, tg_dtype dtype,
                           tg_error *error) {
  (void)data, (void)error;
  memcpy(total, own, (size_t)count * tg_dtype_size(dtype));
  return TG_OK;
}

static tg_status broadcast_alone(void *data, void *bytes, int count, int root, tg_error *error) {
  (void)data, (void)bytes, (void)count, (void)root, (void)error;
  return TG_OK;
}

// A collective call reports every failure as that of a rank.
static bool gave_up_on_memory(Bench *b) {
  if (b->error.code == TG_ERROR_RANK && strstr(b->error.message, "memory")) b->error.code = TG_ERROR_MEMORY;
  return false;
}

static bool train_with_options(Bench *b) {
  tg_transport alone = {sizeof alone, 0, 1, .sum = sum_alone, .broadcast = broadcast_alone};
  tg_step_options options = {sizeof options, tg_ranks_new(b->context, &alone, &b->error), 2, 100};
  if (!options.ranks) return false;
  tg_tensor *w = tg_variable(matrix(b), "w"), *bias = tg_variable_zeros(b->context, "bias", TG_F32, "");
  if (!(b->optimizer = tg_adam(&w, 1, 0.5, NULL, &b->error)) ||
      tg_optimizer_configure(b->optimizer, &options, &b->error) ||
      tg_adam_add_group(b->optimizer, &bias, 1, 0.1, NULL, &b->error))
    return gave_up_on_memory(b);
  tg_tensor *loss = tg_mean_squared_error(tg_add(tg_add(w, w), bias), matrix(b), TG_REDUCTION_MEAN);
  tg_tensor *step = tg_minimize(b->optimizer, loss);
  if (!makes_call(b, tg_compile(NULL, 0, &step, 1, NULL, &b->error))) return false;
  for (int i = 0; i < 2; i++)
    if (tg_call_run(b->call, &b->error)) return gave_up_on_memory(b);
  return sums_to(b, w, 4);
}

static void squared(const tg_op_arguments *use, tg_tensor **results) {
  results[0] = tg_square(use->operands[0]);
}

static tg_status negate(void *data, const tg_array *operands, const tg_array *results, tg_error *error) {
  (void)data, (void)error;
  for (int64_t i = tg_array_count(results); i--;) ((float *)results->data)[i] = -((float *)operands->data)[i];
  return TG_OK;
}

static bool apply_custom_ops(Bench *b) {
  tg_op_definition called = {sizeof called,       "mine",       1, .data = malloc(1), .release = free,
                             .shape = same_shape, .run = negate},
                   composed = {sizeof composed, "also_mine", 1, .compose = squared};
  if (tg_op_register(b->context, &called, &b->error) || tg_op_register(b->context, &composed, &b->error))
    return false;
  tg_tensor *squares = tg_apply(b->context, "also_mine", TG_LIST(matrix(b)), NULL, 0);
  return sums_to(b, tg_apply(b->context, "mine", &squares, 1, NULL, 0), -91);
}

static tg_tensor *small_layer(const Bench *b, tg_tensor **input) {
  *input = tg_input(b->context, "x", TG_F32, "n, 3");
  return tg_index(tg_mul(*input, tg_index(matrix(b), "0")), "1:");
}

static bool display(Bench *b) {
  tg_tensor *x = NULL, *y = small_layer(b, &x);
  for (tg_format format = 0; tg_format_name(format); format++) {
    char *text = tg_display(&y, 1, format, NULL, &b->error);
    if (!text) return false;
    tg_text_free(text);
  }
  return true;
}

static bool save_and_load_json(Bench *b) {
  Network network = network_build(b->context, 8);
  return !tg_json_save(path_of(b, "graph.json"), &network.output, 1, &b->error) &&
         tg_json_load(b->context, b->path, &b->error);
}

// All other work finds its kernels in the cache.
static bool fill_the_cache(Bench *b) {
  tg_tensor *x = NULL, *y = small_layer(b, &x);
  int64_t kernels = 0, bytes = 0;
  if (tg_cache_clear(&b->error) || !makes_call(b, tg_compile(&x, 1, &y, 1, NULL, &b->error)) ||
      tg_cache_usage(&kernels, &bytes, &b->error))
    return false;
  tg_call_set_input(b->call, "x", tg_array_wrap(numbers, TG_F32, TG_SIZES(2, 3)));
  tg_array expected = tg_array_wrap((float[]){4, -10, -18}, TG_F32, TG_SIZES(1, 3));
  return !tg_call_run(b->call, &b->error) &&
         !tg_array_compare(tg_call_output(b->call, 0), &expected, 0, 0, &b->error);
}

static bool export_object(Bench *b) {
  tg_tensor *x = NULL, *y = small_layer(b, &x);
  return !tg_export(path_of(b, "net"), &x, 1, &y, 1, NULL, &b->error);
}

static bool quantize_tied_table(Bench *b) {
  static float table[64][64];
  for (int i = 0; i < 64; i++) table[i][63 - i] = 8;
  tg_tensor *w = tg_constant(b->context, tg_array_wrap(table, TG_F32, TG_SIZES(64, 64)));
  tg_tensor *ids = tg_input(b->context, "ids", TG_I64, "n"), *y = tg_linear(tg_take(w, ids, 0), w, NULL);
  tg_compile_options options = {sizeof options, .quantize = "int4"};
  if (!makes_call(b, tg_compile(&ids, 1, &y, 1, &options, &b->error))) return false;
  tg_call_set_input(b->call, "ids", tg_array_wrap((int64_t[]){0}, TG_I64, TG_SIZES(1)));
  tg_array expected = tg_array_wrap((float[64]){64}, TG_F32, TG_SIZES(1, 64));
  return !tg_call_run(b->call, &b->error) &&
         !tg_array_compare(tg_call_output(b->call, 0), &expected, 2e-3, 0, &b->error);
}

static bool save_and_load_arrays(Bench *b) {
  tg_array given = tg_array_wrap(numbers, TG_F32, TG_SIZES(2, 3));
  if (tg_npy_save(path_of(b, "array.npy"), &given, &b->error) || tg_npy_load(b->path, &b->array, &b->error) ||
      tg_safetensors_save(path_of(b, "arrays"), (const char *[]){"a"}, &b->array, 1, &b->error) ||
      !(b->file = tg_safetensors_open(b->path, &b->error)))
    return false;
  tg_array_release(&b->array);
  return !tg_safetensors_read(b->file, "a", &b->array, &b->error) &&
         !tg_array_compare(&b->array, &given, 0, 0, &b->error);
}

// ---- Failing ----

static atomic_int allocations;
static int first_failure, last_failure;

static bool allow(size_t bytes) {
  (void)bytes;
  int number = ++allocations;
  return number < first_failure || number > last_failure;
}

// Jansson 2.14 drops a character when the buffer of a token, whose size doubles from 16, cannot grow.
static void *allocate_for_jansson(size_t bytes) {
  if ((bytes > 16 && !(bytes & (bytes - 1))) || allow(bytes)) return malloc(bytes);
  errno = ENOMEM;
  return NULL;
}

// Which of an arena's allocations needs a new chunk depends on all before it, so any can be made to fail.
static bool fails_in_arenas;

__typeof__(arena_allocate) __real_arena_allocate, __wrap_arena_allocate;
__typeof__(list_make_room) __real_list_make_room, __wrap_list_make_room;

void *__wrap_arena_allocate(Arena *arena, size_t count, size_t size) {
  if (fails_in_arenas && !allow(size)) raise_out_of_memory();
  return __real_arena_allocate(arena, count, size);
}

void *__wrap_list_make_room(Arena *arena, void *items, int count, int *capacity, size_t size) {
  if (fails_in_arenas && count >= *capacity && !allow(size)) raise_out_of_memory();
  return __real_list_make_room(arena, items, count, capacity, size);
}

static void clear_bench(Bench *b) {
  tg_array_release(&b->array);
  tg_safetensors_close(b->file);
  for (int i = 0; i < COUNT_OF(b->streams); i++) tg_stream_free(b->streams[i]);
  tg_call_free(b->call);
  tg_program_free(b->program);
  tg_optimizer_free(b->optimizer);
  tg_onnx_graph_free(b->graph);
  *b = (Bench){.context = b->context};
}

// The first allocation is number 1.
static void attempt(Work *work, const char *name, int first, int last) {
  allocations = 0;
  first_failure = first;
  last_failure = last;
  Bench b = {.context = tg_context_new(NULL)};
  bool succeeded = has_made(&b, b.context) && work(&b);
  CHECK(succeeded || (first && b.error.code == TG_ERROR_MEMORY), "%s, at allocations %d to %d: error %d: %s",
        name, first, last, b.error.code, b.error.message);
  clear_bench(&b);
  if (!succeeded && b.context && last == first)
    CHECK(work(&b), "%s, after allocation %d failed: %s", name, first, b.error.message);
  clear_bench(&b);
  tg_context_free(b.context);
}

// Each fails once alone, and once with all that follow it. Returns at how many places.
static int sweep(Work *work, const char *name, int most_places) {
  const char *only = getenv("TGJIT_TEST_WORK");
  if (only && strcmp(only, name) != 0) return 0;
  for (int warming = 0; warming < 2; warming++) attempt(work, name, 0, 0);
  int count = allocations, places = (int)min_i64(count, most_places);
  for (int i = 0; i < places; i++) {
    int number = count - (int)((int64_t)i * count / places);
    attempt(work, name, number, number);
    attempt(work, name, number, INT_MAX);
  }
  if (only) printf("%d of %d; ", places, count);
  return places;
}

#define SWEEP(work) sweep(work, #work, rounds)

void try_allocations(int rounds) {
  memory_set_hook(allow);
  json_set_alloc_funcs(allocate_for_jansson, free);  // the whole process's, so tgjit leaves it alone
  int places = SWEEP(save_and_load_arrays) + SWEEP(check_onnx) + SWEEP(save_and_load_onnx) +
               SWEEP(save_and_load_json) + SWEEP(compute_lazily) + SWEEP(differentiate) +
               SWEEP(apply_custom_ops) + SWEEP(train_and_checkpoint) + SWEEP(import_specialized) +
               SWEEP(loop_and_branch) + SWEEP(differentiate_control_flow) + SWEEP(build_compile_and_run) +
               SWEEP(display) + SWEEP(export_object) + SWEEP(train_with_options) +
               SWEEP(quantize_tied_table) + SWEEP(fill_the_cache) + SWEEP(decode);
  printf("%d allocations failed, each alone and with all after it\n", places);
}

void try_arenas(int rounds) {
  fails_in_arenas = true;
  try_allocations(rounds);
}
