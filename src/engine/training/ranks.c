#include "engine/training/ranks.h"

#include "base/memory.h"
#include "base/options.h"
#include "engine/training/storages.h"
#include "tgjit/io.h"

// ---- The sum ----

static tg_tensor *apply_sum(tg_context *context, const tg_ranks *ranks, tg_tensor *x) {
  return custom_op_apply(context, ranks->sum, &x, 1, NULL, 0);
}

static tg_dtype dtype_in_messages(tg_dtype dtype) {
  return dtype_is_half(dtype) ? TG_F32 : dtype_is_float(dtype) ? dtype : TG_I64;
}

static tg_status check_sum(const tg_op_arguments *arguments, tg_error *error) {
  tg_dtype dtype = tg_tensor_dtype(arguments->operands[0]);
  return dtype == dtype_in_messages(dtype) ? TG_OK
                                           : set_error(error, TG_ERROR_DTYPE, "it takes f32, f64 or i64");
}

static void shape_of_sum(const tg_op_arguments *arguments, tg_tensor **results) {
  results[0] = arguments->operands[0];
}

static void gradient_of_sum(const tg_op_arguments *arguments, tg_tensor *const *results,
                            tg_tensor *const *result_gradients, tg_tensor **gradients) {
  (void)results;
  gradients[0] = apply_sum(arguments->context, arguments->data, result_gradients[0]);
}

tg_tensor *tg_sum_over_ranks(tg_ranks *ranks, tg_tensor *x) {
  if (!x || x->error) return tensor_pass_on(x);
  if (!ranks || ranks->context != x->context)
    return tensor_poisoned(
        x->context,
        &(tg_error){TG_ERROR_ARGUMENT, "sum_over_ranks: the ranks are NULL or of another context"});
  tg_dtype dtype = x->node->dtype, sent = dtype_in_messages(dtype);
  if (dtype == sent) return apply_sum(x->context, ranks, x);
  tg_tensor *sum = apply_sum(x->context, ranks, tg_cast(x, sent));
  return dtype == TG_BOOL ? sum : tg_cast(sum, dtype);
}

// ---- Making them ----

static void release_transport(const tg_transport *transport) {
  if (transport->release) transport->release(transport->data);
}

static void release_ranks(void *data) {
  tg_ranks *ranks = data;
  release_transport(&ranks->protocol.transport);
  memory_free(ranks);
}

static tg_ranks *register_sum(tg_ranks *ranks, tg_error *error) {
  tg_context *context = ranks->context;
  tg_op_definition definition = {
      sizeof definition,     "sum_over_ranks",         1,
      .data = ranks,         .release = release_ranks, .check = check_sum,
      .shape = shape_of_sum, .run = ranks_sum,         .gradient = gradient_of_sum};
  if (tg_op_register(context, &definition, error)) return NULL;
  CustomOp *sum = (CustomOp *)context->custom_ops;
  sum->callback.ranks = &ranks->protocol;
  ranks->protocol.last_vote = (Callback){sum->callback.self, ranks_commit, ranks, &ranks->protocol};
  ranks->sum = sum;
  return ranks;
}

static tg_ranks *refuse(const tg_transport *transport, tg_status code, const char *fault, tg_error *error) {
  set_error(error, code, "ranks: %s", fault);
  release_transport(transport);
  return NULL;
}

tg_ranks *tg_ranks_new(tg_context *context, const tg_transport *transport, tg_error *error) {
  tg_transport own;
  if (!copy_options(&own, sizeof own, transport))
    return refuse(&(tg_transport){0}, TG_ERROR_ARGUMENT, "the size is not that of a tg_transport", error);
  if (!context || !own.sum || !own.broadcast)
    return refuse(&own, TG_ERROR_ARGUMENT, "the context, `sum` or `broadcast` is missing", error);
  if (own.rank < 0 || own.rank >= own.rank_count)
    return refuse(&own, TG_ERROR_ARGUMENT, "the rank must be at least 0, and below their count", error);
  tg_ranks *ranks = memory_allocate(sizeof *ranks + 2 * (size_t)own.rank_count * sizeof(int64_t));
  if (!ranks) return refuse(&own, TG_ERROR_MEMORY, "out of memory", error);
  ranks->protocol = (Ranks){own, .ballots = ranks->places, .tally = ranks->places + own.rank_count};
  ranks->context = context;
  return register_sum(ranks, error);
}

int tg_ranks_own(const tg_ranks *ranks) { return ranks ? ranks->protocol.transport.rank : 0; }
int tg_ranks_count(const tg_ranks *ranks) { return ranks ? ranks->protocol.transport.rank_count : 1; }

// ---- Collective calls ----

typedef struct {
  tg_ranks *ranks;
  tg_tensor *const *variables;
  int count, root;
  const char *path;
} Collective;

typedef void Work(Arena *scratch, const Collective *request);

static bool try_work(Work *work, Arena *scratch, const Collective *request, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  work(scratch, request);
  trap_leave(&trap);
  return true;
}

static tg_status refuse_no_ranks(tg_error *error) {
  return set_error(error, TG_ERROR_ARGUMENT, "the ranks are NULL");
}

static tg_status together(Work *work, Collective request, tg_error *error) {
  if (!request.ranks) return refuse_no_ranks(error);
  tg_error own;
  Arena scratch = {0};
  bool has_succeeded = try_work(work, &scratch, &request, &own);
  arena_free(&scratch);
  if (has_succeeded) return TG_OK;
  ranks_share(&request.ranks->protocol, &own);
  return copy_error(error, &own);
}

static void vote(const Collective *request, uint64_t purpose) {
  tg_error error;
  if (ranks_vote(&request->ranks->protocol, purpose, &error)) raise_again(&error);
}

static void broadcast_bytes(const Collective *request, void *bytes, size_t count) {
  tg_error error;
  if (ranks_broadcast(&request->ranks->protocol, bytes, count, request->root, &error)) raise_again(&error);
}

// Checks the variables, and sums up their dtypes and shapes.
static uint64_t broadcast_purpose(const Collective *request) {
  if (request->root < 0 || request->root >= tg_ranks_count(request->ranks))
    raise_error(TG_ERROR_ARGUMENT, "there is no rank %d", request->root);
  if (request->count < 0 || (request->count && !request->variables))
    raise_error(TG_ERROR_ARGUMENT, "the list of variables is NULL, or its count negative");
  uint64_t purpose = hash_mix(VOTE_TO_BROADCAST, (uint64_t)request->root << 8);
  for (int i = 0; i < request->count; i++) {
    tg_error fault;
    if (variable_check(request->variables[i], NULL, &fault))
      raise_error(fault.code, "variable %d: %s", i, fault.message);
    purpose = hash_mix(purpose, hash_string(node_type_text(request->variables[i]->node)));
  }
  return purpose;
}

// `extra` may be NULL.
static void broadcast_with(Arena *scratch, const Collective *request, const tg_tensor *extra) {
  uint64_t purpose = broadcast_purpose(request);
  StorageList storages = {0};
  for (int i = 0; i < request->count; i++) PUSH(scratch, &storages, storage_of(request->variables[i]));
  if (extra) PUSH(scratch, &storages, storage_of(extra));
  lock_storages(scratch, &storages, true);
  vote(request, hash_mix(purpose, (uint64_t)storages.count));
  FOR_EACH (storage, &storages) {
    broadcast_bytes(request, variable_data(*storage), variable_bytes(*storage));
    variable_written(*storage, &cpu_device);
  }
}

static void broadcast(Arena *scratch, const Collective *request) { broadcast_with(scratch, request, NULL); }

static void save(Arena *scratch, const Collective *request) {
  (void)scratch;
  tg_error error;
  vote(request, hash_mix(broadcast_purpose(request), VOTE_TO_SAVE));  // before the old file is replaced
  if (!tg_ranks_own(request->ranks) &&
      tg_checkpoint_save(request->path, request->variables, request->count, &error))
    raise_again(&error);
  vote(request, VOTE_TO_SAVE);
}

static void load(Arena *scratch, const Collective *request) {
  tg_error error;
  tg_context *context = request->ranks->context;
  const tg_tensor *generator = tg_context_generator(context);
  if (tg_tensor_status(generator, &error)) raise_again(&error);
  vote(request, hash_mix(broadcast_purpose(request), VOTE_TO_LOAD));  // before rank 0 changes anything
  if (!tg_ranks_own(request->ranks) &&
      tg_checkpoint_load(request->path, request->variables, request->count, &error))
    raise_again(&error);
  broadcast_with(scratch, request, generator);
  broadcast_bytes(request, &context->seed, sizeof context->seed);
  broadcast_bytes(request, &context->draws, sizeof context->draws);
}

tg_status tg_ranks_agree(tg_ranks *ranks, const char *failure, tg_error *error) {
  if (!ranks) return refuse_no_ranks(error);
  return failure ? ranks_withdraw(&ranks->protocol, failure, error)
                 : ranks_vote(&ranks->protocol, VOTE_TO_MEET, error);
}

tg_status tg_ranks_broadcast(tg_ranks *ranks, tg_tensor *const *variables, int count, int root,
                             tg_error *error) {
  return together(broadcast, (Collective){ranks, variables, count, .root = root}, error);
}

tg_status tg_ranks_save_checkpoint(tg_ranks *ranks, const char *path, tg_tensor *const *variables, int count,
                                   tg_error *error) {
  return together(save, (Collective){ranks, variables, count, .path = path}, error);
}

tg_status tg_ranks_load_checkpoint(tg_ranks *ranks, const char *path, tg_tensor *const *variables, int count,
                                   tg_error *error) {
  return together(load, (Collective){ranks, variables, count, .path = path}, error);
}
