// Checkpoints: safetensors files of variables. The metadata has the format's version, and the state of random
// numbers as four decimals: the seed, the draws since it was set, and the two words of dropout's generator.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "context/constant.h"
#include "engine/training/storages.h"
#include "io/file.h"
#include "io/safetensors.h"
#include "runtime/forks.h"
#include "tgjit/variable.h"

#define VERSION_KEY "tgjit.checkpoint"
#define VERSION "1"
#define RANDOM_KEY "tgjit.random"

typedef struct {
  uint64_t seed, draws, generator[2];
} RandomState;

typedef struct {
  tg_tensor *const *given;
  int given_count;
  tg_context *context;
  LIST(const tg_tensor *) variables;  // each once, and without the generator
  Variable *generator;
  StorageList storages;  // with it
} Checkpoint;

static void add_variable(Arena *scratch, Checkpoint *checkpoint, NameMap *by_name, int index) {
  const tg_tensor *variable = checkpoint->given[index];
  if (variable->context != checkpoint->context)
    raise_error(TG_ERROR_ARGUMENT, "variable %d belongs to another context", index);
  if (storage_of(variable) == checkpoint->generator) return;
  if (!variable->name) raise_error(TG_ERROR_ARGUMENT, "variable %d has no name", index);
  const Variable *namesake = name_map_get(by_name, variable->name);
  if (namesake == storage_of(variable)) return;
  if (namesake) raise_error(TG_ERROR_ARGUMENT, "two variables are named '%.200s'", variable->name);
  name_map_put(scratch, by_name, variable->name, storage_of(variable));
  PUSH(scratch, &checkpoint->variables, variable);
}

static void gather(Arena *scratch, Checkpoint *checkpoint) {
  if (!checkpoint->given || checkpoint->given_count < 1)
    raise_error(TG_ERROR_ARGUMENT, "a checkpoint needs a variable");
  tg_error fault;
  for (int i = 0; i < checkpoint->given_count; i++)
    if (variable_check(checkpoint->given[i], NULL, &fault))
      raise_error(fault.code, "variable %d: %s", i, fault.message);
  checkpoint->context = checkpoint->given[0]->context;
  const tg_tensor *generator = tg_context_generator(checkpoint->context);
  if (tg_tensor_status(generator, &fault)) raise_again(&fault);
  checkpoint->generator = storage_of(generator);
  NameMap by_name = {0};
  for (int i = 0; i < checkpoint->given_count; i++) add_variable(scratch, checkpoint, &by_name, i);
}

// Until `scratch` is freed. A variable may be listed under two names.
static void lock_all(Arena *scratch, Checkpoint *checkpoint, bool writes) {
  PUSH(scratch, &checkpoint->storages, checkpoint->generator);
  FOR_EACH (variable, &checkpoint->variables) PUSH(scratch, &checkpoint->storages, storage_of(*variable));
  lock_storages(scratch, &checkpoint->storages, writes);
}

// ---- Saving ----

static const char *random_text(Arena *scratch, const Checkpoint *checkpoint) {
  RandomState state = {checkpoint->context->seed, .draws = checkpoint->context->draws};
  memcpy(state.generator, variable_data(checkpoint->generator), sizeof state.generator);
  return arena_format(scratch, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, state.seed, state.draws,
                      state.generator[0], state.generator[1]);
}

static void save(Arena *scratch, const char *path, void *request) {
  Checkpoint *checkpoint = request;
  gather(scratch, checkpoint);
  int count = checkpoint->variables.count;
  const char **names = NEW_ARRAY(scratch, const char *, count);
  tg_array *arrays = NEW_ARRAY(scratch, tg_array, count);
  for (int i = 0; i < count; i++) {
    const tg_tensor *variable = checkpoint->variables.items[i];
    names[i] = variable->name;
    arrays[i] =
        array_like(variable->node->dtype, &variable->node->shape, variable_data(storage_of(variable)));
  }
  lock_all(scratch, checkpoint, false);
  Metadata metadata = {0};
  PUSH(scratch, &metadata, (Metadatum){VERSION_KEY, VERSION});
  PUSH(scratch, &metadata, (Metadatum){RANDOM_KEY, random_text(scratch, checkpoint)});
  safetensors_write(scratch, path, names, arrays, count, &metadata);
}

tg_status tg_checkpoint_save(const char *path, tg_tensor *const *variables, int count, tg_error *error) {
  return file_work(path, save, &(Checkpoint){variables, .given_count = count}, error);
}

// ---- Loading ----

static uint64_t parse_word(const char **at, char terminator) {
  char *end = NULL;
  errno = 0;
  uint64_t word = strtoull(*at, &end, 10);
  if (**at < '0' || **at > '9' || errno || *end != terminator)
    raise_error(TG_ERROR_FORMAT, "the state of random numbers, under '" RANDOM_KEY "', is damaged");
  *at = end + 1;
  return word;
}

static RandomState parse_random(const char *text) {
  RandomState state;
  state.seed = parse_word(&text, ' ');
  state.draws = parse_word(&text, ' ');
  state.generator[0] = parse_word(&text, ' ');
  state.generator[1] = parse_word(&text, '\0');
  return state;
}

// One for each variable, which it fits.
static const tg_array *checked_contents(Arena *scratch, const Checkpoint *checkpoint,
                                        const Safetensors *file) {
  const char *version = safetensors_metadata(file, VERSION_KEY);
  if (version && strcmp(version, VERSION) != 0)
    raise_error(TG_ERROR_UNSUPPORTED,
                "the checkpoint has version %.20s, and this tgjit reads version " VERSION, version);
  tg_array *arrays = NEW_ARRAY(scratch, tg_array, checkpoint->variables.count);
  for (int i = 0; i < checkpoint->variables.count; i++) {
    const tg_tensor *variable = checkpoint->variables.items[i];
    arrays[i] = safetensors_array(scratch, file, variable->name, variable->node->dtype);
    tg_error fault;
    if (variable_check(variable, &arrays[i], &fault)) raise_again(&fault);
  }
  return arrays;
}

static void load(Arena *scratch, const char *path, void *request) {
  Checkpoint *checkpoint = request;
  gather(scratch, checkpoint);
  const Safetensors *file = safetensors_open(scratch, path);
  const tg_array *arrays = checked_contents(scratch, checkpoint, file);
  const char *random = safetensors_metadata(file, RANDOM_KEY);
  RandomState state = random ? parse_random(random) : (RandomState){0};
  lock_all(scratch, checkpoint, true);

  // Nothing fails from here on.
  forks_hold_off();
  for (int i = 0; i < checkpoint->variables.count; i++)
    array_copy_row_major(variable_data(storage_of(checkpoint->variables.items[i])), &arrays[i]);
  if (random) {
    checkpoint->context->seed = state.seed;
    checkpoint->context->draws = state.draws;
    memcpy(variable_data(checkpoint->generator), state.generator, sizeof state.generator);
  }
  FOR_EACH (storage, &checkpoint->storages) variable_written(*storage, &cpu_device);
  forks_allow();
}

tg_status tg_checkpoint_load(const char *path, tg_tensor *const *variables, int count, tg_error *error) {
  return file_work(path, load, &(Checkpoint){variables, .given_count = count}, error);
}
