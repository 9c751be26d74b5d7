// Finds the padded positions of the outputs, and clears them.
#include "composite/composite.h"
#include "jit/rewrite/padding/padding.h"
#include "jit/rewrite/padding/survey.h"
#include "jit/rewrite/rewrite.h"

static bool has_size(const Node *node, Expr size) {
  for (int axis = 0; axis < node->shape.rank; axis++)
    if (node_size(node, axis) == size) return true;
  return false;
}

static Node *checked_mask(Arena *arena, const Computation *computation, const char *name) {
  Node *mask = input_named(computation, name);
  if (!mask) raise_error(TG_ERROR_ARGUMENT, "padding names '%.200s', which is no input", name);
  if (mask->shape.rank != 2)
    raise_error(TG_ERROR_SHAPE, "padding needs a mask of [batch, length], and '%.200s' is %s", name,
                node_type_text(mask));
  FOR_EACH (input, &computation->inputs) {
    if (input->node != mask && has_size(input->node, node_size(mask, 1))) return mask;
  }
  raise_error(TG_ERROR_SHAPE,
              "padding needs an input with as many tokens as '%.200s', and none has the length %s", name,
              expr_brief(arena, node_size(mask, 1)));
}

static Layout layout_of_output(const Survey *survey, const Port *output) {
  const Node *node = output->node;
  const Tokens *tokens = tokens_of(survey, node);
  Layout by_sizes = layout_by_sizes(survey->grid, &node->shape);
  if (layout_positions(&by_sizes)) return by_sizes;
  if (layout_tells_tokens(survey->grid, &tokens->layout)) return tokens->layout;
  if (!tokens->lost_at || !expr_is_constant(survey->grid.length) || !has_size(node, survey->grid.length))
    return (Layout){0};
  char layer[DESCRIPTION_BYTES];
  layer_describe(tokens->lost_at, layer, sizeof layer);
  raise_error(TG_ERROR_UNSUPPORTED,
              "%s: padding cannot tell, after this layer, where output '%.200s' has its tokens", layer,
              output->name);
}

// Where a token is real, to be broadcast to an output of another graph, whose sizes `sizes` gives.
static Node *real_tokens(Split split, int role, Node *mask, Rewriter *sizes) {
  bool is_shared[MAX_RANK] = {0};
  for (int i = 0; i < split.shape.rank; i++)
    is_shared[split.origins[i]] |= i == split.axes[BATCH] || i == split.axes[role];
  split.axes[role == POSITION ? SECOND_POSITION : POSITION] = -1;
  split.shape.pool = sizes->pool;
  for (int i = 0; i < split.shape.rank; i++)
    split.shape.sizes[i] = is_shared[split.origins[i]] ? expr_rewrite(sizes, split.shape.sizes[i])
                                                       : expr_constant(sizes->pool, 1);
  Shape shape = whole_shape_in(&split, (Grid){node_size(mask, 0), node_size(mask, 1)});
  return op_reshape(split_spread(&split, role, op_cast(mask, TG_BOOL)), &shape);
}

// The next call may need all of such an output.
static bool is_carried(const Computation *computation, int output) {
  FOR_EACH (state, &computation->states) {
    if (state->ports.output == output) return true;
  }
  return false;
}

Computation zero_padding(Arena *arena, const Computation *source, const char *mask) {
  if (!mask || !source->outputs.count) return *source;
  // Only with its assumptions does a graph show which sizes are the same.
  Arena *scratch = arena_child(arena);
  Computation usual = specialize(scratch, source, false);
  Survey survey = survey_tokens(scratch, &usual, checked_mask(scratch, &usual, mask));
  Copier copier = copier_for_compiling(arena, arena);
  Computation result = computation_copy(source, &copier, NULL, NULL);
  Rewriter sizes = {.arena = scratch, .pool = result.graph->pool};
  Layer *layer = graph_begin_layer(result.graph, "padding", mask, (SourcePosition){0});
  for (int i = 0; i < result.outputs.count; i++) {
    if (is_carried(source, i)) continue;
    const Port *output = &usual.outputs.items[i];
    Layout layout = layout_of_output(&survey, output);
    Node **x = &result.outputs.items[i].node;
    for (int role = POSITION; role < PLACES && layout_has(&layout, role); role++) {
      Node *real = real_tokens(layout_split(survey.grid, &output->node->shape, &layout), role,
                               input_named(&result, mask), &sizes);
      *x = op_where(nd_broadcast_to(real, &(*x)->shape), *x,
                    nd_full(result.graph, (*x)->dtype, &(*x)->shape, 0));
    }
  }
  computation_add_conditions(&result.graph->arena, &result, layer);
  arena_free(scratch);
  return result;
}
