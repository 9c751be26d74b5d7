// NumPy's conventions, for the REPL and Python alike. Its indexing is in composite/subscripts.c, and what
// becomes of scalars in apply.c.
#include <string.h>

#include "base/integer.h"
#include "context/operation.h"

static const struct {
  const char *word, *name;
} synonyms[] = {
    {"a_max", "high"},
    {"a_min", "low"},
    {"axes", "axis"},
    {"axes", "order"},
    {"axis", "axes"},
    {"axis1", "a"},
    {"axis2", "b"},
    {"constant_values", "value"},
    {"ddof", "correction"},
    {"dilation", "dilations"},
    {"dim", "axes"},
    {"dim", "axis"},
    {"eps", "epsilon"},
    {"fill_value", "value"},
    {"k", "diagonal"},
    {"keep", "keepdims"},
    {"keepdim", "keep"},
    {"keepdim", "keepdims"},
    {"keepdims", "keep"},
    {"loc", "mean"},
    {"lr", "rate"},
    {"max", "high"},
    {"min", "low"},
    {"minlength", "min_length"},
    {"newshape", "shape"},
    {"ord", "order"},
    {"p", "order"},
    {"p", "rate"},
    {"pad_width", "widths"},
    {"repeats", "count"},
    {"repeats", "counts"},
    {"reps", "counts"},
    {"scale", "deviation"},
    {"shift", "shifts"},
    {"size", "shape"},
    {"stride", "strides"},
    {"weight", "class_weights"},
    {"window_shape", "size"},
};

const char *tg_op_synonym(const char *word, int index) {
  for (int i = 0; word && i < COUNT_OF(synonyms); i++)
    if (strcmp(synonyms[i].word, word) == 0 && index-- == 0) return synonyms[i].name;
  return NULL;
}

tg_dtype tg_literal_dtype(tg_tensor *const *partners, int count) {
  for (int i = 0; partners && i < count; i++)
    if (partners[i] && !partners[i]->is_weak && partners[i]->node && partners[i]->node->dtype == TG_F64)
      return TG_F64;
  return TG_F32;
}

// ---- An axis of None ----

tg_flattening tg_op_flattening(const tg_op *op) { return op ? op->flattening : TG_NEVER_FLATTENS; }

bool is_no_axis(const Parameter *parameter, Attribute given) {
  return strcmp(parameter->name, "axis") == 0 && given.kind == HOLDS_TEXTS && given.count == 1 &&
         strcmp(given.texts[0], "None") == 0;
}

Node *build_flattened(Application *use) {
  const tg_op *op = use->op;
  if (op->flattening == TG_NEVER_FLATTENS)
    raise_error(TG_ERROR_ARGUMENT,
                "it works along one axis; give its number, or flatten first for NumPy's axis=None");
  Shape kept = use->operands[0]->shape;
  for (int i = 0; i < (op->is_variadic ? use->operand_count : 1); i++) {
    Shape flat = shape_of(kept.pool, TG_ITEMS(Expr, shape_count(&use->operands[i]->shape)));
    use->operands[i] = op_reshape(use->operands[i], &flat);
  }
  Node *result = op->build(use);
  int keep = find_parameter(op, "keep");
  for (int axis = 0; axis < kept.rank; axis++) kept.sizes[axis] = graph_integer(use->graph, 1);
  return keep >= 0 && integer_at(use, keep) ? op_reshape(result, &kept) : result;
}
