#include "display/subject.h"

#include <inttypes.h>
#include <string.h>

#include "context/expr.h"
#include "ops/draft.h"

static LayerInput source_of(Subject *subject, const tg_tensor *tensor, const char *role, int index) {
  if (!tensor) raise_error(TG_ERROR_ARGUMENT, "%s %d is NULL", role, index);
  if (tensor->error) raise_again(tensor->error);
  if (subject->graph && tensor->context->graph != subject->graph)
    raise_error(TG_ERROR_ARGUMENT, "%s %d is of another context", role, index);
  subject->graph = tensor->context->graph;
  return tensor_source(tensor);
}

Subject subject_of(Arena *arena, tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                   int output_count) {
  check_list(inputs, input_count, "inputs");
  check_list(outputs, output_count, "outputs");
  Subject subject = {.arena = arena};
  for (int i = 0; i < output_count; i++) {
    LayerInput source = source_of(&subject, outputs[i], "output", i);
    PUSH(arena, &subject.outputs, (SubjectOutput){outputs[i]->name, source});
  }
  for (int i = 0; i < input_count; i++) {
    PUSH(arena, &subject.inputs, source_of(&subject, inputs[i], "input", i).layer);
    if (inputs[i]->node->op != OP_INPUT)
      raise_error(TG_ERROR_ARGUMENT, "input %d was not made by tg_input", i);
  }
  return subject;
}

// ---- Layers in order ----

typedef struct {
  Layer *layer;
  int next_input;
} Visit;

// Numbers alone will not do: an ONNX node's initializers and subgraphs are made after it has begun.
static LayerList in_order(Arena *arena, const LayerList *by_number) {
  LayerList ordered = {0};
  LIST(Visit) stack = {0};
  Map seen = {0};
  FOR_EACH (root, by_number) {
    if (map_add(arena, &seen, *root)) PUSH(arena, &stack, (Visit){*root, 0});
    while (stack.count) {
      Visit *top = &stack.items[stack.count - 1];
      if (top->next_input == top->layer->inputs.count) {
        PUSH(arena, &ordered, stack.items[--stack.count].layer);
        continue;
      }
      Layer *input = top->layer->inputs.items[top->next_input++].layer;
      if (input && map_add(arena, &seen, input)) PUSH(arena, &stack, (Visit){input, 0});
    }
  }
  return ordered;
}

static void find_what_is_live(Subject *s) {
  LayerList layers = {0};
  NodeList nodes = {0};
  FOR_EACH (output, &s->outputs) {
    PUSH(s->arena, &layers, output->source.layer);
    PUSH(s->arena, &nodes, result_of(output->source)->node);
  }
  FOR_EACH (input, &s->inputs) PUSH(s->arena, &layers, *input);
  layers = graph_live_layers(s->arena, layers.items, layers.count);
  s->layers = in_order(s->arena, &layers);
  FOR_EACH (layer, &layers) {
    FOR_EACH (assignment, &(*layer)->assignments) PUSH(s->arena, &nodes, assignment->value);
  }
  s->nodes = graph_live_nodes(s->arena, nodes.items, nodes.count);
}

// Node.is_static ends at a marker.
static void find_fixed_nodes(Subject *s) {
  FOR_EACH (live, &s->nodes) {
    const Node *node = *live;
    bool is_fixed = node->operand_count && shape_is_constant(&node->shape) &&
                    (node_class(node) == CLASS_ELEMENTWISE || node->op == OP_RESHAPE ||
                     node->op == OP_PERMUTE || node->op == OP_EXPAND || node_unmarked(*live) != node);
    for (int i = 0; is_fixed && i < node->operand_count; i++)
      is_fixed = map_get(&s->fixed, node->operands[i]);
    if (is_fixed || node->is_static) map_add(s->arena, &s->fixed, node);
  }
}

static void name_layers(Subject *s) {
  NameMap taken = {0};
  for (int i = s->layers.count - 1; i >= 0; i--) {
    const Layer *layer = s->layers.items[i];
    const char *name = layer_name(s->arena, layer);
    while (name_map_get(&taken, name)) name = arena_format(s->arena, "%s#%d", name, layer->id);
    name_map_put(s->arena, &taken, name, layer);
    map_put(s->arena, &s->names, layer, name);
  }
}

// ---- Symbols ----

static void collect_from_node(Arena *arena, Node *node, ExprList *symbols) {
  Expr *fields[MAX_ATTRIBUTE_EXPRESSIONS];
  for (int i = draft_expressions(node, fields); i--;) expr_collect_symbols(arena, *fields[i], symbols);
  for (int axis = 0; axis < node->shape.rank; axis++)
    expr_collect_symbols(arena, node_size(node, axis), symbols);
}

static void find_symbols(Subject *s) {
  ExprList all = {0};
  FOR_EACH (layer, &s->layers) {
    FOR_EACH (result, &(*layer)->results) {
      if (result->node) collect_from_node(s->arena, result->node, &all);
    }
    FOR_EACH (guard, &(*layer)->conditions.guards) expr_collect_symbols(s->arena, guard->condition, &all);
  }
  FOR_EACH (node, &s->nodes) collect_from_node(s->arena, *node, &all);
  FOR_EACH (symbol, &all) {
    if (!(*symbol)->has_sources && !(*symbol)->has_counters) PUSH(s->arena, &s->symbols, *symbol);
  }
}

static void check_binding(const Subject *s, const tg_binding *binding) {
  if (!binding->name) raise_error(TG_ERROR_ARGUMENT, "a symbol's name is NULL");
  if (binding->value < 0)
    raise_error(TG_ERROR_ARGUMENT, "the symbol '%s' cannot be %" PRId64, binding->name, binding->value);
  for (const tg_binding *earlier = s->bindings; earlier < binding; earlier++)
    if (strcmp(earlier->name, binding->name) == 0)
      raise_error(TG_ERROR_ARGUMENT, "the symbol '%s' is given twice", binding->name);
  Text names = {.arena = s->arena};
  FOR_EACH (symbol, &s->symbols) {
    if (strcmp((*symbol)->symbol->name, binding->name) == 0) return;
    text_append(&names, "%s%s", names.length ? ", " : "", (*symbol)->symbol->name);
  }
  raise_error(TG_ERROR_ARGUMENT, "the graph has no symbol '%s'; it has %s", binding->name,
              names.length ? text_string(&names) : "none");
}

Rewriter subject_rewriter(const Subject *s, ExprPool *pool) {
  Rewriter rewriter = {.arena = s->arena, .pool = pool};
  for (int i = 0; i < s->binding_count; i++)
    rewriter_replace(&rewriter, expr_symbol(pool, s->bindings[i].name),
                     expr_constant(pool, s->bindings[i].value));
  return rewriter;
}

void subject_open(Subject *s) {
  find_what_is_live(s);
  find_fixed_nodes(s);
  name_layers(s);
  find_symbols(s);
  if (s->binding_count < 0 || (s->binding_count && !s->bindings))
    raise_error(TG_ERROR_ARGUMENT, "the list of symbols is not valid");
  for (int i = 0; i < s->binding_count; i++) check_binding(s, &s->bindings[i]);
  if (!s->graph) return;
  s->given = subject_rewriter(s, s->graph->pool);
  s->usual = subject_rewriter(s, s->graph->pool);
  FOR_EACH (layer, &s->layers) {
    FOR_EACH (assumption, &(*layer)->conditions.assumptions) {
      // With some sizes given, to assume would be to guess the others.
      Expr given = expr_rewrite(&s->given, *assumption);
      if (given == *assumption && !given->has_sources) rewriter_assume(&s->usual, given);
    }
  }
}

// ---- Names and types ----

const char *subject_layer_name(const Subject *s, const Layer *layer) { return map_get(&s->names, layer); }

const char *subject_layer_title(const Subject *s, const Layer *layer) {
  return entry_title(
      s->arena, &(Entry){.name = subject_layer_name(s, layer), .op = layer->op, .is_named = layer->name});
}

const char *subject_value_name(const Subject *s, LayerInput source) {
  if (result_of(source)->name) return result_of(source)->name;
  const char *name = subject_layer_name(s, source.layer);
  return source.result ? arena_format(s->arena, "%s:%d", name, source.result) : name;
}

const char *subject_output_name(const Subject *s, const SubjectOutput *output) {
  return output->name ? output->name : subject_value_name(s, output->source);
}

const char *size_text(Rewriter *sizes, Expr size) {
  return expr_text(sizes->arena, expr_rewrite(sizes, size));
}

const char *sizes_text(Rewriter *sizes, const Expr *list, int count) {
  Text text = {.arena = sizes->arena};
  for (int i = 0; i < count; i++) text_append(&text, "%s%s", i ? ", " : "", size_text(sizes, list[i]));
  return arena_format(sizes->arena, "[%s]", text_string(&text));
}

const char *type_text(Rewriter *sizes, const Node *node) {
  return arena_format(sizes->arena, "%s%s", dtype_name(node->dtype),
                      sizes_text(sizes, node->shape.sizes, node->shape.rank));
}
