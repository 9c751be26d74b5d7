#include "engine/lazy/stored.h"

#include <string.h>

#include "base/array.h"
#include "engine/lazy/remember.h"
#include "ops/draft.h"
#include "ops/marker.h"
#include "tgjit/variable.h"

static bool is_inert(const Layer *layer) {
  return !layer->conditions.guards.count && !layer->assignments.count;
}

// Whether a call would have nothing to check or assign for it. For a scalar, such as sqrt(2), it looks one
// operation back.
static bool has_inert_history(const tg_tensor *tensor) {
  const Layer *layer = tensor->layer;
  if (layer->inputs.count && !tensor->is_weak) return false;
  FOR_EACH (input, &layer->inputs)
    if (input->layer && (input->layer->inputs.count || !is_inert(input->layer))) return false;
  return is_inert(layer);
}

// Such as ones, which are filled in sooner than a kernel is compiled.
static bool is_filled(Node *node, Scalar *value) {
  enum { MOST_FILLED = 1 << 24 };
  return has_at_most(&node->shape, MOST_FILLED) && node_uniform_value(node_unmarked(node), value);
}

bool is_stored(const tg_tensor *tensor) {
  Scalar value;
  return tg_is_variable(tensor) || tensor->layer->values ||
         (has_inert_history(tensor) &&
          (node_unmarked(tensor->node)->op == OP_CONSTANT || is_filled(tensor->node, &value)));
}

static void fill(const tg_array *array, Scalar value) {
  size_t bytes = array_bytes(array);
  if (bytes) scalar_store(array->dtype, array->data, value);
  for (size_t done = tg_dtype_size(array->dtype); done < bytes; done *= 2)
    memcpy((char *)array->data + done, array->data, done < bytes - done ? done : bytes - done);
}

Elements stored_elements(Arena *owner, const tg_tensor *tensor, bool shares) {
  Node *node = tensor->node;
  bool is_remembered = tensor->layer->values;
  Elements elements = is_remembered ? remembered_elements(tensor->layer, tensor->result) : (Elements){0};
  if (is_remembered || elements_of(node, &elements)) {
    if (!elements.blob || !shares) return elements_copied(owner, &elements.array);
    blob_share(owner, elements.blob);
    return elements;
  }
  tg_array array = array_like(node->dtype, &node->shape, NULL);
  graph_check_room(node->graph, array_bytes(&array));
  elements = elements_allocate(owner, &array);
  Scalar value;
  if (is_filled(node, &value)) {
    fill(&elements.array, value);
    return elements;
  }
  variable_read(node->attributes.variable, elements.array.data);
  return elements;
}
