// Gives each stored node a place in memory, and the nests that fill it.
#include "base/integer.h"
#include "jit/fusion/lowering.h"
#include "ops/build.h"

Draft draft_nest(Lowering *l, NestKind kind, const Shape *shape, Layer *layer) {
  Draft draft = {.nest = NEW(l->terms->arena, Nest)};
  draft.nest->kind = kind;
  draft.nest->why_stored = l->why_stored;
  draft.nest->rank = shape->rank;
  for (int axis = 0; axis < shape->rank; axis++) {
    draft.nest->extents[axis] = shape->sizes[axis];
    draft.indices[axis] = shape_index(shape, axis);
  }
  draft.inliner = (Inliner){.terms = l->terms, .locations = l->locations, .nest = draft.nest};
  nest_add_layer(l->terms->arena, draft.nest, layer);
  return draft;
}

void draft_store(Draft *draft, Location location, const Expr *indices, int rank, Term value) {
  Store store = {location.buffer, expr_substitute_indices(location.offset, indices, rank), value};
  PUSH(draft->inliner.terms->arena, &draft->nest->stores, store);
}

void finish_nest(Lowering *l, Nest *nest) {
  Arena *arena = l->terms->arena;
  nest_update(l->terms, nest);
  nest_split_axes(l->terms, nest);
  nest_follow_tiles(l->terms, nest);
  nest_join_bytes(l->terms, nest);
  if (nest->kind == NEST_MAP) nest_choose_order(l->terms, nest);
  nest_merge_axes(l->terms, nest, nest->rank, nest_axis_count(nest), false);
  nest->id = l->nest_count++;
  PUSH(arena, &nest->stores.items[0].buffer->writers, nest);
  PUSH(arena, &l->sections.items[l->sections.count - 1].nests, nest);
}

void add_fence(Lowering *l, const Node *fence, Buffer *const *buffers, int buffer_count) {
  Section *section = &l->sections.items[l->sections.count - 1];
  section->fence = fence;
  section->buffers = COPY_ARRAY(l->terms->arena, Buffer *, buffers, buffer_count);
  section->buffer_count = buffer_count;
  PUSH(l->terms->arena, &l->sections, (Section){0});
}

// ---- Buffers ----

static Buffer *new_buffer(Lowering *l, BufferKind kind, tg_dtype dtype, Expr count) {
  Buffer *buffer = NEW(l->terms->arena, Buffer);
  *buffer = (Buffer){.kind = kind, .dtype = dtype, .count = count, .escapes = kind != BUFFER_TEMPORARY};
  return buffer;
}

Buffer *new_temporary(Lowering *l, tg_dtype dtype, Expr count) {
  return new_buffer(l, BUFFER_TEMPORARY, dtype, count);
}

static Buffer *port_buffer(Lowering *l, BufferKind kind, const Node *node, int port) {
  Buffer *buffer = new_buffer(l, kind, node->dtype, shape_count(&node->shape));
  buffer->port = port;
  return buffer;
}

Location dense_location(Buffer *buffer, const Shape *shape, const int *order) {
  Expr offset = expr_constant(shape->pool, 0);
  for (int i = 0; i < shape->rank; i++) {
    int axis = order ? order[i] : i;
    offset = expr_add(expr_mul(offset, shape->sizes[axis]), shape_index(shape, axis));
  }
  return (Location){buffer, offset};
}

Location allocate_node(Lowering *l, const Node *node, const int *order) {
  if (is_appended(l, node)) return l->appended[node->id];
  Buffer *output = l->outputs[node->id];
  if (output || l->placements[node->id].is_row_major) order = NULL;
  return dense_location(output ? output : new_temporary(l, node->dtype, shape_count(&node->shape)),
                        &node->shape, order);
}

// Lays a node out like what the nest reads, so that channels stay last once a convolution has put them there.
static Location allocate_like_reads(Lowering *l, const Node *node, Nest *nest) {
  nest_update(l->terms, nest);
  int order[MAX_AXES];
  Term load = nest_widest_load(nest, nest->rank);
  if (load) order_by_strides(nest, load, nest->rank, order);
  return allocate_node(l, node, load ? order : NULL);
}

// ---- Maps ----

static Draft draft_map(Lowering *l, const Node *node, Layer *layer) {
  Draft draft = draft_nest(l, NEST_MAP, &node->shape, layer);
  Store store = {.value = draft_element(&draft, node)};
  PUSH(l->terms->arena, &draft.nest->stores, store);
  return draft;
}

static void aim_store(Store *store, Location location) {
  store->buffer = location.buffer;
  store->offset = location.offset;
}

void store_node(Lowering *l, const Node *node, Location location) {
  Draft draft = draft_map(l, node, node->layer);
  aim_store(&draft.nest->stores.items[0], location);
  finish_nest(l, draft.nest);
}

static bool is_row_major_already(Term value, const Shape *shape) {
  return value->kind == TERM_LOAD &&
         !expr_sub(value->expr, dense_location(NULL, shape, NULL).offset)->indices;
}

// A map turns tiles in registers, but only if it is plain. A reduction would gather each lane, and a map that
// interleaves phases, as that of a transposed convolution does, would scatter them.
static bool is_hard_to_turn(const Nest *nest, Term load, const int *order) {
  enum { FEWEST_LANES = 8 };
  int last = nest->rank - 1, along_memory = order[last];
  Expr stride = NULL, rest = NULL;
  if (along_memory == last || nest->extents[along_memory]->bounds.high < FEWEST_LANES ||
      nest->extents[last]->bounds.high < FEWEST_LANES ||
      !expr_split_linear(load->expr, along_memory, &stride, &rest) || !expr_is(stride, 1))
    return false;
  return nest->depth_rank ||
         (buffer_holds_product(load->buffer) && !expr_split_linear(load->expr, last, &stride, &rest));
}

// What must be row-major is computed as its source lies, and then copied, where that is much faster.
static bool lower_map_in_two(Lowering *l, const Node *node, Nest *nest) {
  if (is_appended(l, node) || !(l->outputs[node->id] || l->placements[node->id].is_row_major) ||
      nest->rank < 2)
    return false;
  nest_update(l->terms, nest);
  int order[MAX_AXES];
  Term load = nest_widest_load(nest, nest->rank);
  if (load) order_by_strides(nest, load, nest->rank, order);
  if (!load || !is_hard_to_turn(nest, load, order)) return false;
  l->locations[node->id] =
      dense_location(new_temporary(l, node->dtype, shape_count(&node->shape)), &node->shape, order);
  aim_store(&nest->stores.items[0], l->locations[node->id]);
  finish_nest(l, nest);
  Location wanted = allocate_node(l, node, NULL);
  store_node(l, node, wanted);
  l->locations[node->id] = wanted;
  return true;
}

static void lower_map(Lowering *l, const Node *node) {
  Draft draft = draft_map(l, node, node->layer);
  Store *store = &draft.nest->stores.items[0];
  if (!l->outputs[node->id] && is_row_major_already(store->value, &node->shape) &&
      !store->value->buffer->is_overwritten) {
    l->locations[node->id] = (Location){store->value->buffer, store->value->expr};
    return;
  }
  if (lower_map_in_two(l, node, draft.nest)) return;
  l->locations[node->id] = allocate_like_reads(l, node, draft.nest);
  aim_store(store, l->locations[node->id]);
  finish_nest(l, draft.nest);
}

// The part whose layout says most about the whole.
static int largest_part(const Node *concat) {
  enum { TYPICAL_SIZE = 64 };
  int largest = 0;
  int64_t most = 0;
  for (int i = 0; i < concat->operand_count; i++) {
    int64_t size = expr_estimate(node_size(concat->operands[i], concat->attributes.axis), TYPICAL_SIZE, NULL);
    if (size > most) largest = i;
    most = max_i64(most, size);
  }
  return largest;
}

static void lower_concat(Lowering *l, const Node *node) {
  int axis = node->attributes.axis;
  Location whole =
      allocate_like_reads(l, node, draft_map(l, node->operands[largest_part(node)], node->layer).nest);
  int first = is_appended(l, node);
  Expr start = first ? node_size(node->operands[0], axis) : expr_constant(l->terms->pool, 0);
  bool as_one = l->placements[node->id].parts_as_one;
  Draft draft = {0};
  for (int i = first; i < node->operand_count; i++) {
    const Node *part = node->operands[i];
    if (i == first || !as_one) draft = draft_nest(l, NEST_MAP, &part->shape, node->layer);
    Term value = draft_element(&draft, part);
    Expr own_index = draft.indices[axis];
    draft.indices[axis] = expr_add(own_index, start);
    draft_store(&draft, whole, draft.indices, node->shape.rank, value);
    draft.indices[axis] = own_index;
    if (i == node->operand_count - 1 || !as_one) finish_nest(l, draft.nest);
    start = expr_add(start, node_size(part, axis));
  }
  l->locations[node->id] = whole;
}

static Location store_usual_value(Lowering *l, const Node *patch) {
  const Node *usual = patch->operands[2];
  if (l->placements[patch->id].overwrites && !l->outputs[patch->id] && !l->outputs[usual->id])
    return l->locations[usual->id];
  Location location = allocate_node(l, patch, NULL);
  store_node(l, usual, location);
  return location;
}

// The nest loads what it replaces, which is how grouping knows that it comes after, and on which thread.
static void lower_patch(Lowering *l, const Node *node) {
  Location location = store_usual_value(l, node);
  Draft draft = draft_nest(l, NEST_MAP, &node->shape, node->layer);
  Term choice[] = {draft_element(&draft, node->operands[0]), draft_element(&draft, node->operands[1]),
                   term_load(l->terms, location.buffer, location.offset)};
  draft.nest->is_patch = true;
  draft.nest->condition = choice[0];
  draft_store(&draft, location, draft.indices, node->shape.rank,
              term_apply(l->terms, OP_WHERE, node->dtype, choice, COUNT_OF(choice)));
  finish_nest(l, draft.nest);
  l->locations[node->id] = location;
}

// ---- Everything ----

static void lower_measure(Lowering *l, const Node *node) {
  const Node *x = node->operands[0];
  Draft draft = draft_map(l, x, node->layer);
  Store *store = &draft.nest->stores.items[0];
  Buffer *buffer = new_temporary(l, TG_I64, expr_constant(l->terms->pool, 1));
  buffer->escapes = true;
  store->value = term_apply(l->terms, OP_CAST, TG_I64, &store->value, 1);
  aim_store(store, dense_location(buffer, &x->shape, NULL));
  finish_nest(l, draft.nest);
  add_fence(l, node, &buffer, 1);
}

static void locate_source(Lowering *l, const Node *node, BufferKind kind) {
  Buffer *buffer = new_buffer(l, kind, node->dtype, shape_count(&node->shape));
  buffer->source = node;
  buffer->is_overwritten = l->placements[node->id].is_overwritten;
  l->locations[node->id] = dense_location(buffer, &node->shape, NULL);
}

static void lower_node(Lowering *l, const Node *node) {
  // A single constant becomes part of the code.
  if (node->op == OP_CONSTANT && !expr_is(shape_count(&node->shape), 1))
    locate_source(l, node, BUFFER_CONSTANT);
  if (node->op == OP_VARIABLE) locate_source(l, node, BUFFER_VARIABLE);
  if (!l->placements[node->id].is_stored) return;
  l->why_stored = l->placements[node->id].reason;
  switch (node->op) {
    case OP_INPUT:
    case OP_CONSTANT:
    case OP_VARIABLE:
    case OP_WHILE:
    case OP_LOOP:
    case OP_LOOP_STATE:
    case OP_LOOP_RESULT: break;  // located elsewhere
    case OP_CONCAT: lower_concat(l, node); break;
    case OP_MATMUL:
    case OP_PACKED_MATMUL: lower_product(l, node); break;
    case OP_SCAN:
    case OP_ARGSORT:
    case OP_SORT:
    case OP_ARG_EXTREME:
    case OP_SUPPRESS:
    case OP_SCATTER: lower_serial(l, node); break;
    case OP_FOURIER: lower_fourier(l, node); break;
    case OP_CALLBACK: lower_callback(l, node); break;
    case OP_RETURNED: locate_callback_result(l, node); break;
    case OP_MEASURE: lower_measure(l, node); break;
    case OP_LOOP_END: lower_loop(l, node); break;
    case OP_WHILE_END: lower_while(l, node); break;
    case OP_CARRIED: locate_source(l, node, BUFFER_CARRIED); break;
    case OP_FORMULA:
    case ANY_ELEMENTWISE:
    case ANY_MOVEMENT:
    case OP_GATHER:
    case OP_REDUCE: (node_is_patch(node) ? lower_patch : lower_map)(l, node); break;
    case OP_CONV:
    case ANY_MARKING: raise_misplaced(node->op);
  }
}

void lower_nodes(Lowering *l, const NodeList *nodes) {
  FOR_EACH (node, nodes) lower_node(l, *node);
}

// A loop's results are located when the loop is lowered, so they count as part of its body.
static void sort_into_bodies(Lowering *l, const NodeList *nodes, NodeList *outermost) {
  Arena *arena = l->terms->arena;
  FOR_EACH (node, nodes) {
    if ((*node)->op == OP_LOOP || (*node)->op == OP_WHILE)
      map_put(arena, &l->bodies, *node, NEW(arena, NodeList));
    const Node *loop = (*node)->op == OP_LOOP_RESULT ? (*node)->operands[0]->operands[0] : (*node)->loop;
    NodeList *body = loop ? map_get(&l->bodies, loop) : outermost;
    PUSH(arena, body, *node);
  }
}

// The outputs, and then the values that are assigned.
static NodeList results_of(Arena *arena, const Computation *computation) {
  NodeList results = {0};
  FOR_EACH (port, &computation->outputs) PUSH(arena, &results, port->node);
  FOR_EACH (assignment, &computation->assignments) PUSH(arena, &results, assignment->value);
  return results;
}

static Buffer **result_buffers(Lowering *l, const NodeList *results, int output_count) {
  Buffer **buffers = NEW_ARRAY(l->terms->arena, Buffer *, results->count);
  for (int i = 0; i < results->count; i++) {
    const Node *result = results->items[i];
    buffers[i] = port_buffer(l, i < output_count ? BUFFER_OUTPUT : BUFFER_TEMPORARY, result, i);
    buffers[i]->escapes = true;
    l->outputs[result->id] = buffers[i];
  }
  return buffers;
}

void lower_graph(Fusion *fusion, const Computation *computation) {
  Terms *terms = &fusion->terms;
  Arena *arena = terms->arena;
  fusion->threads = expr_fresh_symbol(terms->pool, (Symbol){.name = "threads"}, (Interval){1, INT32_MAX});
  NodeList nodes = computation_live_nodes(arena, computation), results = results_of(arena, computation),
           outermost = {0};
  int ids = nodes.count ? nodes.items[nodes.count - 1]->id + 1 : 0;
  Lowering l = {.terms = terms, .placements = place_nodes(arena, &nodes, &results)};
  l.locations = NEW_ARRAY(arena, Location, ids);
  l.outputs = NEW_ARRAY(arena, Buffer *, ids);
  l.appended = NEW_ARRAY(arena, Location, ids);
  PUSH(arena, &l.sections, (Section){0});
  for (int i = 0; i < computation->inputs.count; i++) {
    const Node *input = computation->inputs.items[i].node;
    l.locations[input->id] = dense_location(port_buffer(&l, BUFFER_INPUT, input, i), &input->shape, NULL);
  }
  Buffer **buffers = result_buffers(&l, &results, computation->outputs.count);
  fusion->appends = locate_appends(&l, computation, &results, buffers);

  sort_into_bodies(&l, &nodes, &outermost);
  lower_nodes(&l, &outermost);

  // What lies elsewhere, such as an input or an output that is listed twice, is copied.
  l.why_stored = "an output needs memory of its own";
  for (int i = 0; i < results.count; i++) {
    const Node *result = results.items[i];
    if (l.locations[result->id].buffer != buffers[i])
      store_node(&l, result, dense_location(buffers[i], &result->shape, NULL));
  }
  for (int i = 0; i < computation->assignments.count; i++) {
    Buffer *old = l.locations[computation->assignments.items[i].variable->id].buffer;
    PUSH(arena, &fusion->updates, (VariableUpdate){old, buffers[computation->outputs.count + i]});
  }
  fusion->sections = l.sections;
}
