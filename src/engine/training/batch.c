// Finds how many examples a loss stands for, so that batches of different sizes add up to one large batch.
#include <string.h>

#include "engine/training/optimizer.h"

static bool is_op(const Layer *layer, const char *name) { return strcmp(layer->op, name) == 0; }

static bool has_reduction(const Layer *layer) {
  return is_op(layer, "cross_entropy") || is_op(layer, "mean_squared_error");
}

static bool is_mean(const Layer *layer) {
  return has_reduction(layer) ? strcmp(layer_attribute(layer, "reduction")->texts[0], "mean") == 0
                              : is_op(layer, "mean");
}

static const Shape *shape_at_input(LayerInput input) {
  return &input.layer->results.items[input.result].node->shape;
}

static bool is_fixed(const Shape *shape) { return expr_is_constant(shape_count(shape)); }

// A penalty on the weights begins with variables and numbers alone. And if the data's size can change, so
// must that of what is averaged.
static bool is_over_the_batch(Arena *scratch, Layer *mean) {
  const Shape *averaged = shape_at_input(mean->inputs.items[0]);
  LayerList behind = graph_live_layers(scratch, &mean, 1);
  bool has_data = false;
  FOR_EACH (each, &behind) {
    if ((*each)->inputs.count || !(*each)->results.count) continue;
    const Node *leaf = (*each)->results.items[0].node;
    if (!leaf || leaf->op == OP_VARIABLE || !leaf->shape.rank) continue;
    if (is_fixed(averaged) && !is_fixed(&leaf->shape)) return false;
    has_data = true;
  }
  return has_data && averaged->rank;
}

// Those that the loss is made of by arithmetic on scalars, and on stacks of them.
static LayerList batch_means(Arena *scratch, Layer *loss) {
  LayerList pending = {0}, means = {0};
  Map seen = {0};
  PUSH(scratch, &pending, loss);
  for (int i = 0; i < pending.count; i++) {
    Layer *layer = pending.items[i];
    if (is_mean(layer) && is_over_the_batch(scratch, layer)) PUSH(scratch, &means, layer);
    FOR_EACH (input, &layer->inputs) {
      bool is_part = input->layer && (!shape_at_input(*input)->rank || is_op(input->layer, "stack"));
      if (is_part && map_add(scratch, &seen, input->layer)) PUSH(scratch, &pending, input->layer);
    }
  }
  return means;
}

// The same operation, asked for its count.
static tg_tensor *count_of_loss(tg_tensor *mean) {
  tg_tensor *operands[MAX_OPERANDS];
  tg_attribute *attributes[MAX_ATTRIBUTES];
  int operand_count = tg_tensor_operand_count(mean), attribute_count = mean->layer->attributes.count;
  for (int i = 0; i < operand_count; i++) operands[i] = tg_tensor_operand(mean, i);
  for (int i = 0; i < attribute_count; i++)
    attributes[i] = strcmp(mean->layer->attributes.items[i].name, "reduction") == 0
                        ? tg_attribute_text(mean->context, "reduction", "count")
                        : tg_tensor_attribute(mean, i);
  return tg_apply(mean->context, tg_op_name(tg_op_find(mean->layer->op)), operands, operand_count, attributes,
                  attribute_count);
}

tg_tensor *batch_weight(Arena *scratch, tg_tensor *loss) {
  LayerList means = batch_means(scratch, loss->layer);
  if (means.count != 1)
    raise_error(
        TG_ERROR_ARGUMENT,
        "the loss has %s over the batch, so give its weight: the number of examples that it stands for",
        means.count ? "several means" : "no mean");
  tg_tensor *mean = tensor_new(loss->context, (LayerInput){means.items[0], 0}, NULL);
  if (has_reduction(mean->layer)) return count_of_loss(mean);
  return tg_mean_squared_error(tg_tensor_operand(mean, 0), tg_scalar(loss->context, 0), TG_REDUCTION_COUNT);
}
