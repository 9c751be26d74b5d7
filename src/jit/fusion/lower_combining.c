// Nests for the nodes that are more than a map: products, scans, sorts and scatters.
#include "base/integer.h"
#include "jit/fusion/lowering.h"

// ---- Products ----

// Copies the left operand into rows, each distinct one once.
static Location copy_into_rows(Lowering *l, const Node *left) {
  Draft draft = draft_nest(l, NEST_MAP, &left->shape, left->layer);
  Term value = draft_element(&draft, left);
  draft.nest->why_stored = "a product needs its left operand in rows";
  Shape distinct = left->shape;
  for (int axis = 0; axis < distinct.rank - 1; axis++) {
    if (value->indices & bit(axis)) continue;
    draft.nest->extents[axis] = expr_min(distinct.sizes[axis], expr_constant(distinct.pool, 1));
    distinct.sizes[axis] = expr_constant(distinct.pool, 1);
  }
  Location rows = dense_location(new_temporary(l, left->dtype, shape_count(&distinct)), &distinct, NULL);
  draft_store(&draft, rows, draft.indices, distinct.rank, value);
  finish_nest(l, draft.nest);
  return rows;
}

// A step of the depth takes several elements of the left operand, which must lie side by side like the steps.
static bool steps_lie_together(Draft *draft, const Node *left, int stride) {
  Expr *depth = &draft->indices[left->shape.rank - 1], first = *depth;
  *depth = expr_add(first, expr_index(LANE_SLOT, expr_constant(first->pool, stride)));
  Term load = draft_element(draft, left);
  *depth = first;
  if (load->kind == TERM_CHOOSE && !(load->expr->indices & bit(LANE_SLOT))) load = load->operands[0];
  Expr slope = NULL, rest = NULL;
  return load->kind == TERM_LOAD && expr_split_linear(load->expr, LANE_SLOT, &slope, &rest) &&
         expr_is(slope, 1);
}

// `rows` holds a copy of the left operand, if it has a buffer. NULL if the product needs one.
static Nest *draft_product(Lowering *l, const Node *node, Location result, Location rows) {
  int rank = node->shape.rank;
  Draft draft = draft_nest(l, NEST_PRODUCT, &node->shape, node->layer);
  Nest *nest = draft.nest;
  nest->form = node->attributes.form;
  nest->stride = max_int(node->attributes.number, 1);
  draft_store(&draft, result, draft.indices, rank, NULL);
  Expr row = draft.indices[rank - 2], depth = nest_add_depth(nest, node_size(node->operands[1], -2));
  draft.indices[rank - 2] = depth;
  nest->right = draft_element(&draft, node->operands[1]);
  draft.indices[rank - 2] = row;
  draft.indices[rank - 1] = depth;
  for (int i = 2; i < node->operand_count; i++)
    nest->factors[i - 2] = draft_element(&draft, node->operands[i]);
  draft.indices[rank - 1] = expr_times(depth, nest->stride);
  if (!rows.buffer && nest->stride > 1 && !steps_lie_together(&draft, node->operands[0], nest->stride))
    return NULL;
  nest->left = rows.buffer ? term_load(l->terms, rows.buffer,
                                       expr_substitute_indices(rows.offset, draft.indices, rank))
                           : draft_element(&draft, node->operands[0]);
  nest_update(l->terms, nest);
  nest_split_axes(l->terms, nest);
  return rows.buffer || product_reads_left_in_place(nest) ? nest : NULL;
}

void lower_product(Lowering *l, const Node *node) {
  Location result = allocate_node(l, node, NULL);
  Nest *nest = draft_product(l, node, result, (Location){0});
  if (!nest) nest = draft_product(l, node, result, copy_into_rows(l, node->operands[0]));
  finish_nest(l, nest);
  l->locations[node->id] = result;
}

// ---- Scans, sorts and scatters ----

static void lower_along_axis(Lowering *l, const Node *node, Location result) {
  static const NestKind kinds[OP_COUNT] = {[OP_SCAN] = NEST_SCAN,
                                           [OP_ARGSORT] = NEST_ARGSORT,
                                           [OP_SORT] = NEST_SORT,
                                           [OP_ARG_EXTREME] = NEST_EXTREME,
                                           [OP_SUPPRESS] = NEST_SUPPRESS};
  int axis = node->attributes.axis, last = node->operand_count - 1;
  Shape others = node->shape;
  others.sizes[axis] = expr_constant(others.pool, 1);
  Draft draft = draft_nest(l, kinds[node->op], &others, node->layer);
  Nest *nest = draft.nest;
  draft.indices[axis] = nest_add_depth(nest, node->operands[0]->shape.sizes[axis]);
  nest->kept = node->shape.sizes[axis];
  nest->combine = node->attributes.combine;
  nest->descending = (nest->kind == NEST_ARGSORT || nest->kind == NEST_SORT) && node->attributes.descending;
  nest->takes_last = node->attributes.number;
  for (int i = 0; i < last; i++) nest->box[i] = draft_element(&draft, node->operands[i]);
  draft_store(&draft, result, draft.indices, others.rank, draft_element(&draft, node->operands[last]));
  finish_nest(l, nest);
}

// Whether an axis of the target follows this axis of the updates, so that its steps never meet.
static bool is_followed(const Node *scatter, const Shape *updates, int axis) {
  for (int i = 0; i < scatter->shape.rank; i++) {
    if (!has_axis(scatter->attributes.axes, i) &&
        node_formula(scatter->operands[1 + i]) == shape_index(updates, axis))
      return true;
  }
  return expr_is(updates->sizes[axis], 1);
}

static Term scattered_position(Inliner *inliner, const Node *node, const Expr *target_indices) {
  Expr offset =
      expr_substitute_indices(inliner->locations[node->id].offset, target_indices, node->shape.rank);
  return term_formula(inliner->terms, TG_I64, offset);
}

// Groups are ordered only by what they write, so earlier readers get a section of their own.
static void wait_for_readers(Lowering *l, const Buffer *buffer) {
  FOR_EACH (nest, &l->sections.items[l->sections.count - 1].nests) {
    FOR_EACH (part, &(*nest)->parts) {
      if ((*part)->buffer != buffer) continue;
      add_fence(l, NULL, NULL, 0);
      return;
    }
  }
}

static void lower_scatter(Lowering *l, const Node *node, Location result) {
  if (l->placements[node->id].overwrites) {
    wait_for_readers(l, result.buffer);
  } else if (!is_appended(l, node)) {
    store_node(l, node->operands[0], result);
  }
  const Node *updates = node->operands[node->operand_count - 1];
  Draft draft = draft_nest(l, NEST_SCATTER, &updates->shape, node->layer);
  int rank = 0;
  while (rank < updates->shape.rank - 1 && is_followed(node, &updates->shape, rank)) rank++;
  draft.nest->depth_rank = draft.nest->rank - rank;
  draft.nest->rank = rank;
  draft.nest->combine = node->attributes.combine;
  draft.nest->position = inline_lookups(&draft.inliner, node, draft.indices, scattered_position);
  Location anywhere = {result.buffer, expr_constant(l->terms->pool, 0)};
  draft_store(&draft, anywhere, NULL, 0, draft_element(&draft, updates));
  finish_nest(l, draft.nest);
}

void lower_serial(Lowering *l, const Node *node) {
  Location result = l->locations[node->id] =
      l->placements[node->id].overwrites ? l->locations[node->operands[0]->id] : allocate_node(l, node, NULL);
  if (node->op == OP_SCATTER) {
    lower_scatter(l, node, result);
  } else {
    lower_along_axis(l, node, result);
  }
}

// ---- Fourier transforms ----

void lower_fourier(Lowering *l, const Node *node) {
  Location result = l->locations[node->id] = allocate_node(l, node, NULL);
  Shape rows = node->shape;
  rows.rank -= 2;
  Draft draft = draft_nest(l, NEST_FOURIER, &rows, node->layer);
  draft.nest->fourier = node->attributes.number;
  draft.nest->kept = node_size(node, -2);
  for (int axis = rows.rank; axis < node->shape.rank; axis++)
    draft.indices[axis] = nest_add_depth(draft.nest, node_size(node->operands[0], axis));
  Term value = draft_element(&draft, node->operands[0]);
  draft.indices[rows.rank] = draft.indices[rows.rank + 1] = expr_constant(rows.pool, 0);
  draft_store(&draft, result, draft.indices, node->shape.rank, value);
  finish_nest(l, draft.nest);
}
