// Trains a small convolutional network on handwritten digits. Its step is compiled once, though the last
// batch of each epoch is short.
//
//   python3 examples/fetch_digits.py digits    (or put MNIST's four files, unpacked, in a folder)
//   build/examples/train_digits digits [EPOCHS]
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tgjit/tgjit.h"

enum { CLASSES = 10, BATCH = 64, EVALUATION_BATCH = 1000, DEFAULT_EPOCHS = 20, LARGEST_SIDE = 1024 };
static const double FIRST_RATE = 0.01;

__attribute__((format(printf, 1, 2))) _Noreturn static void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("train_digits: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs("\n", stderr);
  va_end(arguments);
  exit(EXIT_FAILURE);
}

// ---- The data ----

typedef struct {
  tg_array images, labels;  // u8[count, height, width] and u8[count]
} Digits;

static int64_t read_big_endian(FILE *file) {
  unsigned char bytes[4];
  if (fread(bytes, 1, sizeof bytes, file) != sizeof bytes) return -1;
  return (int64_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

// An IDX file of bytes: 0, 0, 8 and the rank, then the sizes, then the elements.
static tg_array read_idx(const char *folder, const char *set, const char *content, int rank) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s-%s-idx%d-ubyte", folder, set, content, rank);
  FILE *file = fopen(path, "rb");
  if (!file) fail("%s: %s; run examples/fetch_digits.py, or unpack MNIST's files", path, strerror(errno));
  if (read_big_endian(file) != 0x800 + rank) fail("%s is not an IDX file of %s", path, content);
  int64_t sizes[3] = {0};
  for (int axis = 0; axis < rank; axis++) {
    sizes[axis] = read_big_endian(file);
    if (sizes[axis] < 1 || (axis && sizes[axis] > LARGEST_SIDE)) fail("%s has impossible sizes", path);
  }
  tg_array array;
  tg_error error;
  if (tg_array_new(&array, TG_U8, sizes, rank, &error)) fail("%s: %s", path, error.message);
  size_t count = (size_t)tg_array_count(&array);
  if (fread(array.data, 1, count, file) != count) fail("%s is cut short", path);
  fclose(file);
  return array;
}

static Digits read_digits(const char *folder, const char *set) {
  Digits digits = {read_idx(folder, set, "images", 3), read_idx(folder, set, "labels", 1)};
  if (digits.images.sizes[0] != digits.labels.sizes[0])
    fail("the %s images and labels differ in number", set);
  return digits;
}

static void swap_rows(const tg_array *array, int64_t a, int64_t b) {
  unsigned char *first = (unsigned char *)array->data + a * array->strides[0];
  unsigned char *second = (unsigned char *)array->data + b * array->strides[0];
  for (int64_t i = 0; i < array->strides[0]; i++) {
    unsigned char kept = first[i];
    first[i] = second[i];
    second[i] = kept;
  }
}

static void shuffle(const Digits *digits, uint64_t *state) {
  for (int64_t last = digits->labels.sizes[0] - 1; last > 0; last--) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    int64_t other = (int64_t)(*state >> 32) % (last + 1);
    swap_rows(&digits->images, last, other);
    swap_rows(&digits->labels, last, other);
  }
}

static tg_array rows_of(const tg_array *array, int64_t first, int64_t count) {
  tg_array rows =
      tg_array_wrap((char *)array->data + first * array->strides[0], TG_U8, array->sizes, array->rank);
  rows.sizes[0] = count;
  return rows;
}

// ---- The network ----

enum { FILTERS_1, BIAS_1, FILTERS_2, BIAS_2, WEIGHTS, BIAS_3, PARAMETERS };

static tg_tensor *random_variable(tg_context *context, const char *name, const char *shape, int64_t inputs) {
  return tg_variable(tg_normal(context, TG_F32, shape, 0, sqrt(2.0 / (double)inputs)), name);
}

static void make_parameters(tg_context *context, int64_t height, int64_t width, tg_tensor **parameters) {
  int64_t features = 32 * (height / 4) * (width / 4);
  char shape[64];
  snprintf(shape, sizeof shape, "%d, %lld", CLASSES, (long long)features);
  parameters[FILTERS_1] = random_variable(context, "filters_1", "16, 1, 3, 3", 9);
  parameters[BIAS_1] = tg_variable_zeros(context, "bias_1", TG_F32, "16");
  parameters[FILTERS_2] = random_variable(context, "filters_2", "32, 16, 3, 3", 144);
  parameters[BIAS_2] = tg_variable_zeros(context, "bias_2", TG_F32, "32");
  parameters[WEIGHTS] = random_variable(context, "weights", shape, features);
  parameters[BIAS_3] = tg_variable_zeros(context, "bias_3", TG_F32, "10");
}

static tg_tensor *logits_of(tg_tensor *images, tg_tensor *const *parameters, bool training) {
  tg_conv_options same = {.size = sizeof same, .padding = TG_PADDING_SAME_UPPER};
  tg_tensor *x = tg_div(tg_unsqueeze(images, TG_AXES(1)), tg_scalar(tg_tensor_context(images), 255));
  x = tg_max_pool(tg_relu(tg_conv(x, parameters[FILTERS_1], parameters[BIAS_1], &same)), TG_SIZES(2), NULL);
  x = tg_max_pool(tg_relu(tg_conv(x, parameters[FILTERS_2], parameters[BIAS_2], &same)), TG_SIZES(2), NULL);
  return tg_linear(tg_dropout(tg_flatten(x, 1, -1), 0.2, training), parameters[WEIGHTS], parameters[BIAS_3]);
}

// The two programs share the variables. Each gives a mean over its batch: the loss, and the accuracy.
typedef struct {
  tg_optimizer *optimizer;
  tg_program *step, *evaluation;
} Trainer;

static Trainer compile_trainer(tg_context *context, int64_t height, int64_t width) {
  char shape[64];
  snprintf(shape, sizeof shape, "batch, %lld, %lld", (long long)height, (long long)width);
  tg_tensor *images = tg_input(context, "images", TG_U8, shape), *parameters[PARAMETERS];
  tg_tensor *labels = tg_input(context, "labels", TG_U8, "batch");
  make_parameters(context, height, width, parameters);

  tg_error error;
  Trainer trainer = {.optimizer = tg_adamw(parameters, PARAMETERS, FIRST_RATE, NULL, &error)};
  if (!trainer.optimizer) fail("%s", error.message);
  tg_tensor *loss = tg_cross_entropy(logits_of(images, parameters, true), labels, TG_REDUCTION_MEAN);
  trainer.step =
      tg_compile(TG_LIST(images, labels), TG_LIST(tg_minimize(trainer.optimizer, loss)), NULL, &error);
  if (!trainer.step) fail("%s", error.message);

  tg_tensor *is_right = tg_equal(tg_argmax(logits_of(images, parameters, false), -1, false), labels);
  trainer.evaluation =
      tg_compile(TG_LIST(images, labels), TG_LIST(tg_mean(is_right, TG_ALL_AXES, false)), NULL, &error);
  if (!trainer.evaluation) fail("%s", error.message);
  return trainer;
}

// ---- Training ----

// The mean of a program's output over all the digits.
static double run_batches(tg_program *program, const Digits *digits, int64_t batch) {
  tg_call *call = tg_call_new(program);
  int64_t count = digits->labels.sizes[0];
  double total = 0;
  for (int64_t first = 0; first < count; first += batch) {
    int64_t rows = count - first < batch ? count - first : batch;
    tg_call_set_input(call, "images", rows_of(&digits->images, first, rows));
    tg_call_set_input(call, "labels", rows_of(&digits->labels, first, rows));
    tg_error error;
    if (tg_call_run(call, &error)) fail("%s", error.message);
    total += (double)rows * *(const float *)tg_call_output(call, 0)->data;
  }
  tg_call_free(call);
  return total / (double)count;
}

static void train(const Trainer *trainer, const Digits *training, const Digits *held_out, long epochs) {
  long long count = training->labels.sizes[0];
  printf("%lld digits in batches of %d, the last of %lld; %lld held out\n", count, BATCH,
         (count - 1) % BATCH + 1, (long long)held_out->labels.sizes[0]);
  uint64_t random = 1;
  for (long epoch = 0; epoch < epochs; epoch++) {
    double rate = FIRST_RATE * (1 - (double)epoch / (double)epochs);
    tg_optimizer_set_rate(trainer->optimizer, rate, NULL);
    shuffle(training, &random);
    double loss = run_batches(trainer->step, training, BATCH);
    double accuracy = run_batches(trainer->evaluation, held_out, EVALUATION_BATCH);
    printf("epoch %2ld/%ld  rate %.4f  loss %.4f  held out %.2f%%\n", epoch + 1, epochs, rate, loss,
           100 * accuracy);
    fflush(stdout);
  }
  printf("compilations of the step: %lld\n",
         (long long)tg_program_statistic(trainer->step, TG_STAT_COMPILATIONS));
}

int main(int argc, char **argv) {
  char *end = NULL;
  long epochs = argc == 3 ? strtol(argv[2], &end, 10) : DEFAULT_EPOCHS;
  if (argc < 2 || argc > 3 || epochs < 1 || (end && *end)) fail("usage: train_digits FOLDER [EPOCHS]");
  Digits sets[] = {read_digits(argv[1], "train"), read_digits(argv[1], "t10k")};
  if (sets[0].images.sizes[1] < 4 || sets[0].images.sizes[2] < 4) fail("the images must be at least 4 by 4");
  tg_context *context = tg_context_new(NULL);
  Trainer trainer = compile_trainer(context, sets[0].images.sizes[1], sets[0].images.sizes[2]);
  train(&trainer, &sets[0], &sets[1], epochs);

  tg_program_free(trainer.step);
  tg_program_free(trainer.evaluation);
  tg_optimizer_free(trainer.optimizer);
  tg_context_free(context);
  for (int i = 0; i < 2; i++) {
    tg_array_release(&sets[i].images);
    tg_array_release(&sets[i].labels);
  }
  return EXIT_SUCCESS;
}
