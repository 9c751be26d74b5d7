// Looks nodes up in the table of operators, and says what it lacks.
#include "onnx/operator.h"

#include <string.h>

#include "composite/determinant.h"
#include "composite/selection.h"

#define ROW(prefix, type, builder, least, most, names, ...) \
  {.name = prefix #type,                                    \
   .op = #type,                                             \
   .build = onnx_##builder,                                 \
   .least_inputs = (least),                                 \
   .most_inputs = (most),                                   \
   .attributes = (names),                                   \
   __VA_ARGS__},
#define DEFAULT_ROW(op, builder, least, most, names, ...) \
  ROW("", op, builder, least, most, names, .domain = "", __VA_ARGS__)
#define MICROSOFT_ROW(op, builder, least, most, names, ...) \
  ROW(MICROSOFT_DOMAIN ".", op, builder, least, most, names, .domain = MICROSOFT_DOMAIN, __VA_ARGS__)
#define ML_ROW(op, builder, least, most, names, ...) \
  ROW(ML_DOMAIN ".", op, builder, least, most, names, .domain = ML_DOMAIN, __VA_ARGS__)

static const Operator operators[] = {DEFAULT_OPERATORS(DEFAULT_ROW) MICROSOFT_OPERATORS(MICROSOFT_ROW)
                                         ML_OPERATORS(ML_ROW)};

const Operator *operator_at(int index) {
  return index >= 0 && index < COUNT_OF(operators) ? &operators[index] : NULL;
}

const Operator *operator_find(const OnnxNode *node) {
  const char *domain = onnx_is_default_domain(node->domain) ? "" : node->domain;
  for (const Operator *row = operators; row < operators + COUNT_OF(operators); row++)
    if (row->op[0] == node->op[0] && strcmp(row->op, node->op) == 0 && strcmp(row->domain, domain) == 0)
      return row;
  return NULL;
}

const Operator *operator_named(const char *name) {
  for (const Operator *row = operators; row < operators + COUNT_OF(operators); row++)
    if (strcmp(row->name, name) == 0) return row;
  return NULL;
}

typedef struct {
  const char *what;
  int count;
} Lack;

typedef struct {
  Arena *arena;
  NameMap by_name;
  LIST(Lack *) lacks;
} Tally;

static void count_lack(Tally *tally, const char *what) {
  Lack *lack = name_map_get(&tally->by_name, what);
  if (!lack) {
    lack = NEW(tally->arena, Lack);
    lack->what = what;
    name_map_put(tally->arena, &tally->by_name, what, lack);
    PUSH(tally->arena, &tally->lacks, lack);
  }
  lack->count++;
}

static void count_lacks(Tally *tally, OnnxNode *node);

static void count_lacks_inside(Tally *tally, OnnxGraph *subgraph) {
  OnnxNodeList nodes = onnx_order_nodes(tally->arena, subgraph);
  FOR_EACH (node, &nodes) count_lacks(tally, *node);
}

static void count_lacks(Tally *tally, OnnxNode *node) {
  FOR_EACH (attribute, &node->attributes) {
    if (attribute->graph) count_lacks_inside(tally, attribute->graph);
  }
  const Operator *row = operator_find(node);
  if (!row) {
    bool is_foreign = !onnx_is_default_domain(node->domain);
    count_lack(tally, is_foreign ? arena_format(tally->arena, "%s.%s", node->domain, node->op) : node->op);
    return;
  }
  FOR_EACH (attribute, &node->attributes) {
    if (word_position(row->attributes, attribute->name) < 0)
      count_lack(tally, arena_format(tally->arena, "%s with the attribute '%s'", row->name, attribute->name));
  }
}

NameList operators_lacking(Arena *arena, OnnxNodeList *nodes) {
  Tally tally = {.arena = arena};
  FOR_EACH (node, nodes) count_lacks(&tally, *node);
  NameList lacks = {0};
  FOR_EACH (lack, &tally.lacks)
    PUSH(
        arena, &lacks,
        arena_format(arena, "%s (%d node%s)", (*lack)->what, (*lack)->count, (*lack)->count == 1 ? "" : "s"));
  return lacks;
}

void operators_require_support(Arena *arena, OnnxNodeList *nodes) {
  NameList lacks = operators_lacking(arena, nodes);
  if (!lacks.count) return;
  Text text = {.arena = arena};
  FOR_EACH (lack, &lacks) text_append(&text, "%s%s", text.length ? ", " : "", *lack);
  raise_error(TG_ERROR_UNSUPPORTED, "unsupported operators: %s", text_string(&text));
}

void operator_check_inputs(const Operator *row, OnnxNode *node) {
  int count = node->inputs.count;
  if (count < row->least_inputs)
    raise_error(TG_ERROR_FORMAT, "it takes at least %d inputs, and has %d", row->least_inputs, count);
  if (row->most_inputs != VARIADIC && count > row->most_inputs)
    raise_error(TG_ERROR_FORMAT, "it takes at most %d inputs, and has %d", row->most_inputs, count);
  int required = row->most_inputs == VARIADIC ? count : row->least_inputs;
  for (int i = 0; !row->checks_omissions && i < required; i++)
    if (!*node->inputs.items[i]) raise_error(TG_ERROR_FORMAT, "input %d is required, and is omitted", i);
}
