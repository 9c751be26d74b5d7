// Builds a small classifier whose batch size is a symbol, compiles it once, and calls it at many sizes.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tgjit/tgjit.h"

enum { PIXELS = 784, CLASSES = 10, LARGEST_BATCH = 1000, REPEATS = 20 };

static float images[LARGEST_BATCH][PIXELS];

static double milliseconds(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// A builder that fails returns a poisoned tensor, so the one check is on tg_compile.
static tg_program *compile_classifier(tg_error *error) {
  tg_context *context = tg_context_new(NULL);
  tg_tensor *x = tg_input(context, "x", TG_F32, "batch, 784");
  tg_tensor *hidden = tg_relu(tg_matmul(x, tg_normal(context, TG_F32, "784, 128", 0, 0.05)));
  tg_tensor *y = tg_softmax(tg_matmul(hidden, tg_normal(context, TG_F32, "128, 10", 0, 0.2)), -1);
  tg_program *program = tg_compile(TG_LIST(x), TG_LIST(y), NULL, error);
  tg_context_free(context);  // the program needs nothing of it
  return program;
}

static tg_status classify(tg_call *call, int batch, tg_error *error) {
  tg_call_set_input(call, "x", tg_array_wrap(images, TG_F32, TG_SIZES(batch, PIXELS)));
  double fastest = 0;
  for (int i = 0; i < REPEATS; i++) {
    double start = milliseconds();
    if (tg_call_run(call, error)) return error->code;
    double elapsed = milliseconds() - start;
    if (i == 0 || elapsed < fastest) fastest = elapsed;
  }

  const tg_array *y = tg_call_output(call, 0);  // valid until the next run
  const float *last_row = (const float *)y->data + (batch - 1) * y->strides[0];
  int best = 0;
  for (int i = 1; i < CLASSES; i++)
    if (last_row[i] > last_row[best]) best = i;
  printf("batch %4d: %8.3f ms, y is [%4" PRId64 ", %" PRId64 "]; the last image is class %d (p = %.3f)\n",
         batch, fastest, y->sizes[0], y->sizes[1], best, last_row[best]);
  return TG_OK;
}

static tg_status classify_batches(tg_program *program, tg_error *error) {
  static const int batches[] = {1, 7, 64, 3, 250, LARGEST_BATCH};
  tg_call *call = tg_call_new(program);  // one per thread, reused; it owns the working memory
  if (!call) {
    *error = (tg_error){TG_ERROR_MEMORY, "out of memory"};
    return error->code;
  }
  tg_status status = TG_OK;
  for (size_t i = 0; !status && i < sizeof batches / sizeof *batches; i++)
    status = classify(call, batches[i], error);
  tg_call_free(call);
  return status;
}

int main(void) {
  for (int row = 0; row < LARGEST_BATCH; row++)
    for (int pixel = 0; pixel < PIXELS; pixel++)
      images[row][pixel] = (float)((row + 3) * pixel % 29) / 14 - 1;

  tg_error error;
  double start = milliseconds();
  tg_program *program = compile_classifier(&error);
  if (program)
    printf("compiled softmax(relu(x @ w1) @ w2) for x: f32[batch, 784] in %.0f ms\n", milliseconds() - start);
  bool failed = !program || classify_batches(program, &error);
  if (failed) {
    fprintf(stderr, "%s\n", error.message);
  } else {
    printf("compilations: %" PRId64 "\n", tg_program_statistic(program, TG_STAT_COMPILATIONS));
  }
  tg_program_free(program);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
