#include "engine/lazy/remember.h"

#include <string.h>

#include "base/array.h"
#include "context/tensor.h"
#include "ops/marker.h"

// Work is repeated from its third time, so that printing a tensor and then using it compiles nothing more.
enum { FREE_COMPUTATIONS = 2 };
// A tensor may be as large as one that is stored already, or else of a size between these.
enum { ALWAYS_SMALL = 64 << 10, MOST_UNSTORED = 256 << 20 };

// ---- The history ----

typedef struct {
  Arena *arena;
  History history;
  Map listed;
  LayerList pending;  // whole, with their inputs still to be reached
} Walk;

static void reach(Walk *walk, Layer *layer, bool needs_whole) {
  if (!layer) return;
  if (map_add(walk->arena, &walk->listed, layer)) PUSH(walk->arena, &walk->history.layers, layer);
  if ((needs_whole || !layer->values) && map_add(walk->arena, &walk->history.whole, layer))
    PUSH(walk->arena, &walk->pending, layer);
}

// Those behind `last`, itself included, that are younger than `oldest`; by id.
static LayerList layers_after(Arena *arena, int oldest, Layer *last) {
  LayerList found = {0};
  Map seen = {0};
  PUSH(arena, &found, last);
  for (int i = 0; i < found.count; i++) {
    const Layer *layer = found.items[i];
    FOR_EACH (input, &layer->inputs)
      if (input->layer && input->layer->id > oldest && map_add(arena, &seen, input->layer))
        PUSH(arena, &found, input->layer);
  }
  layers_sort(&found);
  return found;
}

// A gradient needs every step from its xs to its y.
static void reach_steps(Walk *walk, const Layer *gradient, int first_x) {
  Map descendants = {0};
  int oldest = gradient->id;
  for (int i = first_x; i < gradient->inputs.count; i++) {
    const Layer *x = gradient->inputs.items[i].layer;
    map_add(walk->arena, &descendants, x);
    if (x->id < oldest) oldest = x->id;
  }
  LayerList steps = layers_after(walk->arena, oldest, gradient->inputs.items[0].layer);
  FOR_EACH (step, &steps) {
    FOR_EACH (input, &(*step)->inputs) {
      if (!input->layer || !map_get(&descendants, input->layer)) continue;
      map_add(walk->arena, &descendants, *step);
      reach(walk, *step, true);
    }
  }
}

History history_of(Arena *arena, tg_tensor *const *tensors, int count) {
  Walk walk = {.arena = arena};
  for (int i = 0; i < count; i++) reach(&walk, tensors[i]->layer, false);
  for (int i = 0; i < walk.pending.count; i++) {
    const Layer *layer = walk.pending.items[i];
    FOR_EACH (input, &layer->inputs) reach(&walk, input->layer, false);
    if (strcmp(layer->op, "grad") == 0) reach_steps(&walk, layer, 1);
    if (strcmp(layer->op, "vjp") == 0) reach_steps(&walk, layer, 2);
  }
  layers_sort(&walk.history.layers);
  return walk.history;
}

Elements remembered_elements(const Layer *layer, int result) {
  const Node *node = layer->results.items[result].node;
  Blob *blob = layer->values[result];
  return (Elements){array_like(node->dtype, &node->shape, blob_data(blob)), blob, false};
}

// ---- What can be remembered ----

static bool has_effects(const Layer *layer) { return layer->assignments.count || layer->origin.custom_op; }

// Whether equal operands always give it equal results.
static bool is_steady(const Layer *layer) {
  if (has_effects(layer) || layer->origin.opset) return false;
  FOR_EACH (result, &layer->results) {
    const Node *node = result->node;
    if (!node || node->op == OP_INPUT || node->op == OP_VARIABLE || !shape_is_constant(&node->shape))
      return false;
  }
  FOR_EACH (option, &layer->attributes) {
    for (int i = 0; option->kind == HOLDS_EXPRS && i < option->count; i++)
      if (!expr_is_constant(option->exprs[i])) return false;
  }
  return true;
}

// The layers whose values are the same at every read.
static Map fixed_layers(Arena *arena, const History *history) {
  Map fixed = {0};
  FOR_EACH (each, &history->layers) {
    const Layer *layer = *each;
    bool is_fixed = is_steady(layer);
    FOR_EACH (input, &layer->inputs) is_fixed &= !input->layer || map_get(&fixed, input->layer);
    if (is_fixed || layer->values) map_add(arena, &fixed, layer);
  }
  return fixed;
}

// The layers that wait for the iterations of a loop, which have no values of their own.
static Map unfinished_layers(Arena *arena, const History *history) {
  Map earliest = {0};  // to the oldest placeholder's layer that each waits for
  FOR_EACH (each, &history->layers) {
    Layer *layer = *each, *oldest = layer_is_placeholder(layer) ? layer : NULL;
    FOR_EACH (input, &layer->inputs) {
      Layer *other = input->layer ? map_get(&earliest, input->layer) : NULL;
      if (other && (!oldest || other->id < oldest->id)) oldest = other;
    }
    if (oldest && oldest->id < layer_body_start(layer)) map_put(arena, &earliest, layer, oldest);
  }
  return earliest;
}

static bool is_work(const Layer *layer) { return layer->inputs.count || layer->origin.is_random; }

// In floating point, since a tensor that is never stored may have any size.
static double bytes_of(const Layer *layer) {
  double total = 0;
  FOR_EACH (result, &layer->results) {
    double bytes = (double)tg_dtype_size(result->node->dtype);
    for (int axis = 0; axis < result->node->shape.rank; axis++)
      bytes *= (double)node_size(result->node, axis)->value;
    total += bytes;
  }
  return total;
}

// Storing would round a half, and turn a number into data.
static bool can_be_stored(const Layer *layer) {
  FOR_EACH (result, &layer->results)
    if (result->is_weak || dtype_is_half(result->node->dtype)) return false;
  return is_work(layer) && !layer->values;
}

// ---- What is ----

// Counts this computation. Returns the most bytes that a tensor may have, which is 0 if nothing is repeated.
static double count_work(Arena *arena, const History *history) {
  Map fixed = fixed_layers(arena, history);
  bool is_repeated = false;
  double most = ALWAYS_SMALL;
  FOR_EACH (each, &history->layers) {
    Layer *layer = *each;
    if (has_effects(layer)) return 0;
    if (!map_get(&fixed, layer)) continue;
    bool is_again = is_work(layer) && layer->computations == FREE_COMPUTATIONS;
    bool is_stored = layer->values || strcmp(layer->op, "constant") == 0;
    if (!is_again) layer->computations++;
    is_repeated |= is_again || layer->values;
    double bytes = bytes_of(layer);
    if (bytes > most && (is_stored || (is_again && bytes <= MOST_UNSTORED))) most = bytes;
  }
  return is_repeated ? most : 0;
}

typedef LIST(tg_tensor *) TensorList;

// The kept tensors that the history passes through, and those that are new since the last realization, which
// may be a loop's other state.
static TensorList candidates(const Realization *r, const History *history) {
  TensorList found = {0};
  for (Handle *handle = r->context->tensors.first; handle; handle = handle->next) {
    tg_tensor *tensor = (tg_tensor *)handle;
    if (!handle->keeps || tensor->error || tensor->layer->values) continue;
    if (!tensor->has_met_realization || map_get(&history->whole, tensor->layer))
      PUSH(r->scratch, &found, tensor);
  }
  return found;
}

static void add_results(Arena *arena, TensorList *tensors, const tg_tensor *tensor) {
  for (int i = 0; i < tensor->layer->results.count; i++) {
    tg_tensor result = {.context = tensor->context,
                        .node = tensor->layer->results.items[i].node,
                        .layer = tensor->layer,
                        .result = i};
    PUSH(arena, tensors, COPY_ARRAY(arena, tg_tensor, &result, 1));
  }
}

static Realization extended_by(const Realization *r, TensorList kept, double most_bytes) {
  History history = history_of(r->scratch, kept.items, kept.count);
  Map fixed = fixed_layers(r->scratch, &history), added = {0};
  Map unfinished = unfinished_layers(r->scratch, &history);
  TensorList all = {0};
  for (int i = 0; i < r->count; i++) PUSH(r->scratch, &all, r->tensors[i]);
  FOR_EACH (tensor, &kept) {
    const Layer *layer = (*tensor)->layer;
    if (map_get(&fixed, layer) && !map_get(&unfinished, layer) && can_be_stored(layer) &&
        bytes_of(layer) <= most_bytes && map_add(r->scratch, &added, layer))
      add_results(r->scratch, &all, *tensor);
  }
  Realization extended = *r;
  extended.tensors = all.items;
  extended.count = all.count;
  return extended;
}

Realization with_tensors_to_remember(const Realization *r) {
  if (!r->context->remembers || r->options.symbol_count) return *r;
  History history = history_of(r->scratch, r->tensors, r->count);
  double most_bytes = count_work(r->scratch, &history);
  Realization extended = most_bytes ? extended_by(r, candidates(r, &history), most_bytes) : *r;
  Handle *handle = r->context->tensors.last;
  for (; handle && !((tg_tensor *)handle)->has_met_realization; handle = handle->previous)
    ((tg_tensor *)handle)->has_met_realization = true;
  return extended;
}

void remember_results(const Realization *extended, int asked, const Elements *results) {
  for (int i = asked; i < extended->count;) {
    Layer *layer = extended->tensors[i]->layer;
    Blob **values = NEW_ARRAY(extended->scratch, Blob *, layer->results.count);
    for (int result = 0; result < layer->results.count; result++) values[result] = results[i++].blob;
    layer_remember(extended->context->graph, layer, values);
  }
}
