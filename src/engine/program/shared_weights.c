// Weights are compared by content, which holds for whatever form rewriting has given them.
#include "engine/program/shared_weights.h"

#include <string.h>

#include "base/integer.h"

enum { HASHED_BYTES = 1024 };

static bool is_weight(const Node *node) { return node->op == OP_CONSTANT && node->attributes.constant.blob; }

static size_t weight_bytes(const Node *weight) {
  size_t bytes = (size_t)dtype_bytes(weight->dtype);
  for (int axis = 0; axis < weight->shape.rank; axis++) bytes *= (size_t)node_size(weight, axis)->value;
  return bytes;
}

static uint64_t hash_weight(const Node *weight) {
  size_t bytes = weight_bytes(weight);
  return hash_mix(hash_bytes(weight->attributes.constant.data, bytes < HASHED_BYTES ? bytes : HASHED_BYTES),
                  bytes);
}

static bool same_content(const void *a, const void *b) {
  const Node *x = a, *y = b;
  return weight_bytes(x) == weight_bytes(y) &&
         (x->attributes.constant.data == y->attributes.constant.data ||
          memcmp(x->attributes.constant.data, y->attributes.constant.data, weight_bytes(x)) == 0);
}

static NodeList distinct_weights(Arena *arena, RecipeList *recipes) {
  NodeList weights = {0};
  Map seen = {0};
  FOR_EACH (recipe, recipes) {
    NodeList nodes = recipe_live_nodes(arena, *recipe);
    FOR_EACH (node, &nodes) {
      if (is_weight(*node) && map_add(arena, &seen, (*node)->attributes.constant.data))
        PUSH(arena, &weights, *node);
    }
  }
  return weights;
}

size_t distinct_weight_bytes(Arena *scratch, RecipeList *recipes) {
  NodeList weights = distinct_weights(scratch, recipes);
  size_t bytes = 0;
  FOR_EACH (weight, &weights) bytes += weight_bytes(*weight);
  return bytes;
}

// A new weight gets memory of its own, since its slab also holds the copies that are being dropped.
static Node *take_from_store(Copier *copier, const Node *node, void *store) {
  if (!is_weight(node)) return NULL;
  const Node *stored = table_find(store, hash_weight(node), same_content, node);
  Shape shape = {.pool = copier->to->pool};
  for (int axis = 0; axis < node->shape.rank; axis++)
    shape_append(&shape, graph_integer(copier->to, node_size(node, axis)->value));
  if (!stored) return op_constant(copier->to, node->dtype, &shape, node->attributes.constant.data);
  return op_constant_in(copier->to, node->dtype, &shape, stored->attributes.constant.blob,
                        stored->attributes.constant.data);
}

Recipe recipe_sharing_weights(Arena *owner, Arena *scratch, const Recipe *recipe, RecipeList *others) {
  NodeList weights = distinct_weights(scratch, others);
  Table store = {0};
  FOR_EACH (weight, &weights) table_add(scratch, &store, hash_weight(*weight), *weight);
  Graph *graph = graph_new(owner);
  graph->keeps_layouts = true;
  Copier copier = copier_new(scratch, graph);
  return recipe_copy(recipe, &copier, others->count ? take_from_store : NULL, &store);
}
