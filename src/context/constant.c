// Constants that share memory, or that a function fills.
#include "context/constant.h"

#include "base/array.h"
#include "context/expr.h"
#include "context/operation.h"
#include "ops/draft.h"
#include "ops/marker.h"
#include "tgjit/lazy.h"

Elements elements_allocate(Arena *owner, const tg_array *like) {
  tg_error error;
  if (array_validate_shape(like, &error)) raise_again(&error);
  Blob *blob = blob_allocate(owner, array_bytes(like));
  return (Elements){tg_array_wrap(blob_data(blob), like->dtype, like->sizes, like->rank), blob, false};
}

Elements elements_copied(Arena *owner, const tg_array *array) {
  Elements copy = elements_allocate(owner, array);
  array_copy_row_major(copy.array.data, array);
  return copy;
}

tg_array array_like(tg_dtype dtype, const Shape *shape, const void *data) {
  int64_t sizes[TG_MAX_RANK];
  for (int axis = 0; axis < shape->rank; axis++) sizes[axis] = shape->sizes[axis]->value;
  return tg_array_wrap(data, dtype, sizes, shape->rank);
}

bool elements_of(Node *node, Elements *elements) {
  node = node_unmarked(node);
  if (node->op != OP_CONSTANT) return false;
  Blob *deferred = deferred_elements(node);
  const void *data = deferred ? blob_data(deferred) : node->attributes.constant.data;
  *elements = (Elements){array_like(node->dtype, &node->shape, data), node->attributes.constant.blob, false};
  return true;
}

// Small constants are shared by content, so that a dead one is still read, and must not borrow its memory.
static Node *constant_of(Graph *graph, const Elements *elements) {
  const tg_array *array = &elements->array;
  Shape shape = shape_of_constants(graph->pool, array->sizes, array->rank);
  Blob *blob = array->data && has_at_most(&shape, FEW_ELEMENTS) ? NULL : elements->blob;
  return op_constant_in(graph, array->dtype, &shape, blob, array->data);
}

typedef struct {
  const Elements *items;
  int count;
} ElementsList;

static Node *build_constants(Application *use) {
  const ElementsList *list = use->data;
  Node *first = constant_of(use->graph, &list->items[0]);
  for (int i = 1; i < list->count; i++) add_result(use, constant_of(use->graph, &list->items[i]));
  return first;
}

tg_tensor *constants_from(tg_context *context, const Elements *elements, int count) {
  static const tg_op op = {"constant", .build = build_constants};
  tg_tensor *first = apply_with(context, &op, &(ElementsList){elements, count}, NULL, 0, NO_ATTRIBUTES);
  if (!first->node) return first;
  for (int i = 0; i < count; i++) first->layer->results.items[i].is_weak = elements[i].is_weak;
  first->is_weak = elements[0].is_weak;
  return first;
}

// ---- From an array ----

static Blob *try_adopting(Arena *owner, const tg_array *array) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return NULL;
  Blob *blob = blob_adopt(owner, array->data, array_bytes(array), array->release, array->owner);
  trap_leave(&trap);
  return blob;
}

tg_tensor *tg_constant_shared(tg_context *context, tg_array array) {
  if (!context || array_validate(&array, NULL) || !array_is_row_major(&array)) {
    tg_tensor *copy = tg_constant(context, array);
    tg_array_release(&array);
    return copy;
  }
  Arena owner = {0};
  Blob *blob = try_adopting(&owner, &array);
  tg_tensor *tensor = blob ? constants_from(context, &(Elements){array, blob}, 1)
                           : tensor_poisoned(context, &NO_MEMORY_ERROR);
  arena_free(&owner);
  return tensor;
}

// ---- From a function ----

typedef struct {
  tg_element_function *function;
  void *data;
} Filler;

static void fill(const Filler *filler, const tg_array *array) {
  int64_t indices[TG_MAX_RANK] = {0};
  char *element = array->data;
  for (int64_t left = tg_array_count(array); left > 0; left--, element += dtype_bytes(array->dtype)) {
    filler->function(filler->data, indices, element);
    for (int axis = array->rank - 1; axis >= 0 && ++indices[axis] == array->sizes[axis]; axis--)
      indices[axis] = 0;
  }
}

static Node *build_from_function(Application *use) {
  const Filler *filler = use->data;
  Shape shape = shape_at(use, 1);
  if (!filler->function) raise_error(TG_ERROR_ARGUMENT, "the function is NULL");
  if (!shape_is_constant(&shape))
    raise_error(TG_ERROR_SHAPE, "the sizes must be numbers, and are %s",
                shape_text(&use->graph->arena, &shape));
  tg_array like = array_like(dtype_at(use, 0), &shape, NULL);
  tg_error error;
  if (array_validate_shape(&like, &error)) raise_again(&error);
  graph_check_room(use->graph, array_bytes(&like));
  Blob *blob = blob_allocate_zeros(&use->graph->arena, array_bytes(&like));
  like.data = blob_data(blob);
  Layer *layer = use->graph->layer;
  fill(filler, &like);
  use->graph->layer = layer;
  layer->attributes.count = 0;  // a constant has no other attribute than its elements
  return op_constant_in(use->graph, like.dtype, &shape, blob, like.data);
}

tg_tensor *tg_from_function(tg_context *context, tg_dtype dtype, const char *shape,
                            tg_element_function *function, void *data) {
  static const tg_op op = {"constant", .build = build_from_function,
                           .attributes = {{"dtype", TG_ATTRIBUTE_DTYPE}, {"shape", TG_ATTRIBUTE_EXPRS}}};
  return apply_with(context, &op, &(Filler){function, data}, NULL, 0,
                    GIVEN(given_integer(dtype), given_text(shape)));
}
