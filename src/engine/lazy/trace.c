#include "engine/lazy/trace.h"

#include <stdlib.h>
#include <string.h>

#include "context/expr.h"
#include "engine/custom/custom.h"
#include "engine/lazy/remember.h"
#include "symbolic/syntax.h"

static Arena *arena_of(const Trace *trace) { return trace->realization->scratch; }

static _Noreturn void refuse(const Layer *layer) {
  raise_error(TG_ERROR_UNSUPPORTED, "%s cannot be replayed", layer->op);
}

int trace_position(const Trace *trace, const Layer *layer) {
  return (int)((const TracedLayer *)map_get(&trace->positions, layer) - trace->layers.items);
}

int size_symbol_position(Expr e) {
  size_t length = strlen(SIZE_PREFIX);
  if (e->kind != EXPR_SYMBOL || strncmp(e->symbol->name, SIZE_PREFIX, length) != 0) return -1;
  return (int)strtol(e->symbol->name + length, NULL, 10);
}

int64_t trace_evaluate(const Trace *trace, Expr e) {
  if (expr_is_constant(e)) return e->value;
  if (e->has_sources) raise_error(TG_ERROR_UNSUPPORTED, "a size depends on data");
  const tg_realize_options *options = &trace->realization->options;
  bool is_replayed = e->pool != trace->realization->context->graph->pool;
  ExprList symbols = {0};
  expr_collect_symbols(arena_of(trace), e, &symbols);
  int64_t *values = NEW_ARRAY(arena_of(trace), int64_t, symbols.count);
  for (int i = 0; i < symbols.count; i++) {
    int position = size_symbol_position(symbols.items[i]);
    if (position >= 0 && !is_replayed) raise_error(TG_ERROR_UNSUPPORTED, "a symbol's name is taken");
    values[i] = position >= 0
                    ? llabs(trace->sizes.items[position])
                    : bound_value(symbols.items[i]->symbol->name, options->symbols, options->symbol_count);
  }
  return expr_evaluate(e, &(Bindings){symbols.items, values, symbols.count, NULL});
}

bool trace_allows(const Trace *trace, Expr condition) {
  return condition->has_sources || trace_evaluate(trace, condition);
}

// ---- The three lists ----

static void add_word(Trace *trace, uint64_t word) { PUSH(arena_of(trace), &trace->key, word); }

static void add_bytes(Trace *trace, const void *bytes, size_t count) {
  add_word(trace, count);
  for (size_t done = 0; done < count; done += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, (const char *)bytes + done, count - done < sizeof word ? count - done : sizeof word);
    add_word(trace, word);
  }
}

static void add_text(Trace *trace, const char *text) { add_bytes(trace, text, strlen(text)); }

static void add_size(Trace *trace, int64_t size) {
  if (size == INT64_MIN) raise_error(TG_ERROR_LIMIT, "a size has no magnitude");
  PUSH(arena_of(trace), &trace->sizes, size);
}

static void add_scalar(Trace *trace, tg_dtype dtype, const void *value) {
  void *copy = arena_copy(arena_of(trace), value, 1, sizeof(Scalar));
  PUSH(arena_of(trace), &trace->values, tg_array_wrap(copy, dtype, NULL, 0));
}

// ---- Layers ----

static bool is_op(const Layer *layer, const char *name) { return strcmp(layer->op, name) == 0; }

bool holds_subscripts(const Layer *layer, const Attribute *option) {
  return !layer->origin.custom_op && strcmp(option->name, "subscripts") == 0;
}

static void add_subscripts(Trace *trace, TracedLayer *traced, const char *at) {
  Text text = {.arena = arena_of(trace)};
  if (strchr(at, '"')) text_append(&text, "%s", at);
  for (at += text.length; *at;) {
    size_t name = plain_name_length(at), digits = strspn(at, DIGITS), length = name ? name : 1;
    if (digits) {
      text_append(&text, "\"" SIZE_PREFIX "%d\"", trace->sizes.count);
      add_size(trace, strtoll(at, NULL, 10));
    } else {
      text_append(&text, "%.*s", (int)length, at);
    }
    at += digits ? digits : length;
  }
  traced->subscripts = text_string(&text);
  add_text(trace, traced->subscripts);
}

static void add_option(Trace *trace, TracedLayer *traced, const Attribute *option) {
  add_text(trace, option->name);
  add_word(trace, (uint64_t)option->count);
  switch (option->kind) {
    case HOLDS_INTEGERS: add_bytes(trace, option->integers, (size_t)option->count * sizeof(int64_t)); break;
    case HOLDS_NUMBERS:
      if (traced->kind == TRACED_FULL) add_scalar(trace, TG_F64, option->numbers);
      if (traced->kind != TRACED_FULL)
        add_bytes(trace, option->numbers, (size_t)option->count * sizeof(double));
      break;
    case HOLDS_EXPRS:
      for (int i = 0; i < option->count; i++) add_size(trace, trace_evaluate(trace, option->exprs[i]));
      break;
    case HOLDS_TEXTS:
      if (holds_subscripts(traced->layer, option))
        add_subscripts(trace, traced, option->texts[0]);
      else
        for (int i = 0; i < option->count; i++) add_text(trace, option->texts[i]);
      break;
    case HOLDS_ENCODED ... HOLDS_ARRAY: refuse(traced->layer);
  }
}

static void add_operation(Trace *trace, TracedLayer *traced) {
  const Layer *layer = traced->layer;
  const CustomOp *custom = layer->origin.custom_op;
  // Inputs beyond a registered operation's operands are tensors that it found elsewhere.
  if (custom ? layer->inputs.count != custom->definition.operand_count
             : !tg_op_find(layer->op) || is_op(layer, "input"))
    refuse(layer);
  add_word(trace, (uintptr_t)custom);
  add_text(trace, layer->op);
  add_word(trace, (uint64_t)layer->inputs.count);
  FOR_EACH (input, &layer->inputs) {
    int position = input->layer ? trace_position(trace, input->layer) : -1;
    if (position >= traced - trace->layers.items) refuse(layer);
    add_word(trace, (uint64_t)position);
    add_word(trace, (uint64_t)input->result);
  }
  add_word(trace, (uint64_t)layer->attributes.count);
  FOR_EACH (option, &layer->attributes) add_option(trace, traced, option);
  if (traced->kind != TRACED_DRAW) return;
  add_scalar(trace, TG_U64, &layer->origin.seed);
  add_scalar(trace, TG_U64, &layer->origin.draw);
}

static void add_constants(Trace *trace, const Layer *layer) {
  for (int i = 0; i < layer->results.count; i++) {
    Elements elements = layer->values ? remembered_elements(layer, i) : (Elements){0};
    if (!layer->values && !elements_of(layer->results.items[i].node, &elements)) refuse(layer);
    for (int axis = 0; axis < elements.array.rank; axis++) add_size(trace, elements.array.sizes[axis]);
    PUSH(arena_of(trace), &trace->values, elements.array);
  }
}

// A variable's sizes are in the key: they seldom change, and the kernels gain from knowing them.
static void add_variable(Trace *trace, const Node *node) {
  for (int axis = 0; axis < node->shape.rank; axis++) add_word(trace, (uint64_t)node_size(node, axis)->value);
  PUSH(arena_of(trace), &trace->variables, node->attributes.variable);
}

static void add_weak_scalar(Trace *trace, const Attribute *value) {
  if (value->kind == HOLDS_NUMBERS) {
    add_scalar(trace, TG_F64, value->numbers);
    return;
  }
  int64_t integer = value->kind == HOLDS_EXPRS ? trace_evaluate(trace, value->exprs[0]) : value->integers[0];
  add_scalar(trace, TG_I64, &integer);
}

static bool is_variable(const Layer *layer) {
  const Node *node = layer->results.count ? layer->results.items[0].node : NULL;
  return node && node->op == OP_VARIABLE && node->layer == layer;
}

static TracedKind kind_of(const TracedLayer *traced) {
  const Layer *layer = traced->layer;
  if (layer->origin.opset || layer->borrows_sizes || !layer->results.count) refuse(layer);
  FOR_EACH (result, &layer->results) {
    if (!result->node || result->node->shape.rank > TG_MAX_RANK) refuse(layer);
  }
  if (is_variable(layer)) return TRACED_VARIABLE;
  if (is_op(layer, "constant")) return TRACED_CONSTANTS;
  if (is_op(layer, "full")) return TRACED_FULL;
  if (layer->origin.is_random) return TRACED_DRAW;
  bool is_scalar = is_op(layer, "scalar") || is_op(layer, "integer") || is_op(layer, "from_expr");
  return is_scalar && !traced->is_exponent ? TRACED_SCALAR : TRACED_OPERATION;
}

static void add_layer(Trace *trace, TracedLayer *traced) {
  const Layer *layer = traced->layer;
  traced->kind = kind_of(traced);
  traced->first_size = trace->sizes.count;
  traced->first_value = trace->values.count;
  traced->variable = trace->variables.count;
  add_word(trace, (uint64_t)layer->results.count << 8 | traced->kind);
  FOR_EACH (result, &layer->results)
    add_word(trace, (uint64_t)result->node->shape.rank << 16 | result->node->dtype << 8 | result->is_weak);
  if (layer->assignments.count) add_word(trace, trace->realization->reading.skip_assignments);
  FOR_EACH (guard, &layer->conditions.guards) {
    if (!trace_allows(trace, guard->condition)) refuse(layer);
  }
  switch (traced->kind) {
    case TRACED_CONSTANTS: add_constants(trace, layer); break;
    case TRACED_VARIABLE: add_variable(trace, layer->results.items[0].node); break;
    case TRACED_SCALAR: add_weak_scalar(trace, &layer->attributes.items[0]); break;
    case TRACED_OPERATION:
    case TRACED_DRAW:
    case TRACED_FULL: add_operation(trace, traced);
  }
}

static void mark_exponents(const Trace *trace) {
  for (int position = trace->layers.count; position--;) {
    const TracedLayer *traced = &trace->layers.items[position];
    for (int i = 0; i < traced->layer->inputs.count; i++) {
      LayerInput input = traced->layer->inputs.items[i];
      if (!input.layer || !input.layer->results.items[input.result].is_weak) continue;
      if (traced->is_exponent || (i == 1 && is_op(traced->layer, "pow")))
        trace->layers.items[trace_position(trace, input.layer)].is_exponent = true;
    }
  }
}

static const Layer *as_constants(Arena *arena, const Layer *remembered) {
  Layer layer = {.op = "constant", .results = remembered->results, .values = remembered->values};
  return COPY_ARRAY(arena, Layer, &layer, 1);
}

void trace_record(Trace *trace, const Realization *realization) {
  *trace = (Trace){.realization = realization};
  Arena *arena = realization->scratch;
  History history = history_of(arena, realization->tensors, realization->count);
  LayerList layers = history.layers;
  // Variables come first, since the generator is younger than the first layer that draws from it.
  for (int pass = 0; pass < 2; pass++) {
    FOR_EACH (layer, &layers) {
      if (is_variable(*layer) == (pass == 0)) PUSH(arena, &trace->layers, (TracedLayer){.layer = *layer});
    }
  }
  FOR_EACH (traced, &trace->layers) {
    map_put(arena, &trace->positions, traced->layer, traced);
    if (!map_get(&history.whole, traced->layer)) traced->layer = as_constants(arena, traced->layer);
  }
  mark_exponents(trace);
  add_word(trace, (uint64_t)layers.count);
  FOR_EACH (traced, &trace->layers) add_layer(trace, traced);
  for (int i = 0; i < realization->count; i++) {
    add_word(trace, (uint64_t)trace_position(trace, realization->tensors[i]->layer));
    add_word(trace, (uint64_t)realization->tensors[i]->result);
  }
}
