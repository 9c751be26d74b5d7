// Writes a graph as JSON: its layers as the user or the ONNX file gave them, and never primitives.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "context/operation.h"
#include "display/json.h"
#include "display/text.h"
#include "engine/custom/custom.h"
#include "engine/json/json.h"
#include "io/data_file.h"
#include "io/json.h"
#include "onnx/operator.h"
#include "ops/reference.h"
#include "tgjit/display.h"

enum { LARGEST_INLINE_BYTES = 512, LARGEST_TEXT_WEIGHTS = 64 << 20 };

typedef struct {
  Arena *arena;
  Subject *subject;
  bool has_file;  // for large weights; else they are written out too
  Map numbers;    // from a layer to its number in the file, as a json_t
  Map variables;
  GraphWeights weights;
  const char *stamp;
  size_t inline_bytes;
} Writer;

typedef LIST(LayerInput) Sources;

// ---- What a layer is made from ----

static int operand_count_of(const Layer *layer) {
  return layer->origin.opset ? layer->origin.operand_count : layer->inputs.count;
}

// What an ONNX node's subgraphs read from around it. Their own layers began after it, as did only
// initializers.
static Sources captures_of(Arena *arena, const Layer *layer) {
  Sources captures = {0}, pending = {0};
  Map seen = {0};
  for (int i = operand_count_of(layer); i < layer->inputs.count; i++)
    PUSH(arena, &pending, layer->inputs.items[i]);
  while (pending.count) {
    LayerInput source = pending.items[--pending.count];
    if (!source.layer || !map_add(arena, &seen, result_of(source))) continue;
    if (source.layer->id < layer->id || strcmp(source.layer->op, "initializer") == 0) {
      PUSH(arena, &captures, source);
    } else {
      FOR_EACH (input, &source.layer->inputs) PUSH(arena, &pending, *input);
    }
  }
  return captures;
}

static Map layers_to_store(const Subject *s) {
  Map stored = {0};
  FOR_EACH (input, &s->inputs) map_add(s->arena, &stored, *input);
  FOR_EACH (output, &s->outputs) map_add(s->arena, &stored, output->source.layer);
  for (int i = s->layers.count - 1; i >= 0; i--) {
    const Layer *layer = s->layers.items[i];
    if (!map_get(&stored, layer)) continue;
    Sources sources = captures_of(s->arena, layer);
    for (int j = 0; j < operand_count_of(layer); j++) PUSH(s->arena, &sources, layer->inputs.items[j]);
    FOR_EACH (source, &sources) {
      if (source->layer) map_add(s->arena, &stored, source->layer);
    }
  }
  return stored;
}

static json_t *reference_to(const Writer *w, LayerInput source) {
  if (!source.layer) return json_null();
  json_t *number = map_get(&w->numbers, source.layer);
  return source.result ? json_own(w->arena, json_pack("[Oi]", number, source.result)) : number;
}

static void put_sources(const Writer *w, json_t *object, const char *key, const LayerInput *sources,
                        int count) {
  json_t *list = json_own(w->arena, json_array());
  for (int i = 0; i < count; i++) json_push(list, reference_to(w, sources[i]));
  if (count) json_put(object, key, list);
}

// ---- Elements ----

// An ONNX node's tensors all have names.
static bool is_sequence_or_optional(const Layer *layer, const LayerResult *result) {
  return layer->origin.opset && result->node && !result->name;
}

static bool holds_data(Layer *layer) {
  if (layer->inputs.count || layer->origin.is_random || is_sequence_or_optional(layer, layer->results.items))
    return false;
  const Node *node = result_node((LayerInput){layer, 0});
  return node && (node->op == OP_VARIABLE || (node->is_static && !layer->attributes.count) ||
                  (node->op == OP_CONSTANT && !layer->origin.opset && !tg_op_find(layer->op)));
}

// A variable is copied, under its lock.
static tg_array elements_of(Arena *arena, Node *node) {
  Dense dense;
  reference_evaluate(arena, NULL, &node, 1, &dense);
  return tg_array_wrap(dense.data, dense.dtype, dense.sizes, dense.rank);
}

static json_t *data_to_json(Writer *w, LayerInput source) {
  Node *node = result_node(source);
  if (node->op == OP_VARIABLE && !map_add(w->arena, &w->variables, node->attributes.variable))
    raise_error(TG_ERROR_UNSUPPORTED, "it shares a variable with another layer");
  tg_array array = elements_of(w->arena, node);
  json_t *object = array_type_to_json(w->arena, &array);
  if (node->op == OP_VARIABLE) json_put(object, "variable", json_true());
  if (result_of(source)->is_weak) json_put(object, "weak", json_true());
  if (w->has_file && array_bytes(&array) > LARGEST_INLINE_BYTES) {
    const char *key = arena_format(w->arena, "%d:%s", w->weights.keys.count,
                                   safe_text(w->arena, subject_value_name(w->subject, source)));
    PUSH(w->arena, &w->weights.keys, key);
    PUSH(w->arena, &w->weights.arrays, array);
    json_put(object, "key", text_to_json(w->arena, key));
    return object;
  }
  if ((w->inline_bytes += array_bytes(&array)) > LARGEST_TEXT_WEIGHTS && !w->has_file)
    raise_error(TG_ERROR_LIMIT, "over 64 MiB of weights are too much for text; save the graph to a file");
  put_elements(w->arena, object, &array);
  return object;
}

// ---- Layers ----

static void put_options(const Writer *w, json_t *object, const Attribute *options, int count) {
  json_t *all = json_own(w->arena, json_object());
  for (int i = 0; i < count; i++) {
    // An empty list reads back as one of integers, and to ONNX one of another type is as good as none.
    if (!options[i].count && (options[i].kind == HOLDS_NUMBERS || options[i].kind == HOLDS_TEXTS)) continue;
    json_put(all, options[i].name, attribute_to_json(w->arena, &options[i]));
  }
  if (count) json_put(object, "options", all);
}

static void put_input(const Writer *w, json_t *object, const Node *node) {
  const char *dtype = dtype_name(node->dtype);
  Attribute options[] = {{"name", HOLDS_TEXTS, false, 1, .texts = &node->attributes.name},
                         {"dtype", HOLDS_TEXTS, false, 1, .texts = &dtype},
                         {"shape", HOLDS_EXPRS, true, node->shape.rank, .exprs = node->shape.sizes}};
  put_options(w, object, options, COUNT_OF(options));
}

static void put_captures(const Writer *w, json_t *object, const Layer *layer) {
  Sources captures = captures_of(w->arena, layer);
  NameMap names = {0};
  FOR_EACH (capture, &captures) {
    const char *name = result_of(*capture)->name;
    if (!name)
      raise_error(TG_ERROR_UNSUPPORTED, "its subgraphs read a sequence or an optional from around them");
    if (name_map_get(&names, name))
      raise_error(TG_ERROR_UNSUPPORTED, "its subgraphs read two tensors of one name");
    name_map_put(w->arena, &names, name, name);
  }
  put_sources(w, object, "captures", captures.items, captures.count);
}

// That loading will find the operation, and build the same with it.
static void check_operation(const Layer *layer) {
  const CustomOp *custom = layer->origin.custom_op;
  if (custom && (layer->inputs.count > custom->definition.operand_count || layer->origin.is_random))
    raise_error(TG_ERROR_UNSUPPORTED, "it uses tensors or random numbers beside its operands");
  if (layer->borrows_sizes)
    raise_error(TG_ERROR_UNSUPPORTED, "it is given a size that is read from data, which only ONNX can store");
  if (!custom && (layer->origin.opset ? !operator_named(layer->op) : !tg_op_find(layer->op)))
    raise_error(TG_ERROR_UNSUPPORTED, "the operation is neither the library's own nor a registered one");
}

// Its generator is no layer, and so has no place in the file.
static bool restarts_alike(Arena *arena, const Layer *layer, Variable *generator) {
  bool is_fresh = true;
  char *state = NEW_ARRAY(arena, char, variable_bytes(generator));
  variable_read(generator, state);
  for (size_t i = 0; i < variable_bytes(generator); i++) is_fresh &= !state[i];
  return is_fresh && layer_attribute(layer, "seed");
}

static void check_onnx_node(Arena *arena, const Layer *layer) {
  FOR_EACH (option, &layer->attributes) {
    if (option->kind == HOLDS_ENCODED && !blob_bytes(option->encoded->blob))
      raise_error(TG_ERROR_UNSUPPORTED, "its subgraph '%.100s' lies in a function, or calls one",
                  option->name);
  }
  FOR_EACH (assignment, &layer->assignments) {
    if (!restarts_alike(arena, layer, assignment->variable->attributes.variable))
      raise_error(TG_ERROR_UNSUPPORTED, "it draws random numbers, and has no seed or has drawn already");
  }
}

static void put_operation(const Writer *w, json_t *object, const Layer *layer) {
  const LayerOrigin *origin = &layer->origin;
  check_operation(layer);
  if (origin->opset) check_onnx_node(w->arena, layer);
  if (!origin->opset && !origin->custom_op && tg_op_find(layer->op)->yields_name)
    json_put(object, "builtin", json_true());
  put_sources(w, object, "inputs", layer->inputs.items, operand_count_of(layer));
  put_captures(w, object, layer);
  put_options(w, object, layer->attributes.items, layer->attributes.count);
  if (origin->is_random)
    json_put(object, "draw",
             json_own(w->arena, json_pack("[II]", (json_int_t)origin->seed, (json_int_t)origin->draw)));
}

static json_t *layer_to_json(Writer *w, Layer *layer) {
  json_t *object = json_own(w->arena, json_object()), *names = json_own(w->arena, json_array());
  json_put(object, "op", text_to_json(w->arena, layer->op));
  if (layer->name) json_put(object, "name", text_to_json(w->arena, layer->name));
  if (layer->origin.opset) json_put(object, "opset", json_own(w->arena, json_integer(layer->origin.opset)));
  const Node *first = result_node((LayerInput){layer, 0});
  if (first && first->op == OP_INPUT && !layer->inputs.count) {
    put_input(w, object, first);
  } else if (holds_data(layer)) {
    json_t *data = json_own(w->arena, json_array());
    for (int i = 0; i < layer->results.count; i++) json_push(data, data_to_json(w, (LayerInput){layer, i}));
    json_put(object, "data", data);
  } else {
    put_operation(w, object, layer);
  }
  const NarrowType *narrow = first && !layer->inputs.count ? layer->results.items[0].narrow : NULL;
  if (narrow) json_put(object, "narrow", text_to_json(w->arena, narrow->name));
  bool has_names = false;
  FOR_EACH (result, &layer->results) {
    const char *name = is_sequence_or_optional(layer, result) ? "" : result->name;
    json_push(names, text_to_json(w->arena, name));
    has_names |= name != NULL;
  }
  if (has_names) json_put(object, "results", names);
  return object;
}

static json_t *stored_layer(Writer *w, Layer *layer) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    char description[300];
    layer_describe(layer, description, sizeof description);
    prefix_error(&error, "cannot store %s", description);
    raise_again(&error);
  }
  json_t *object = layer_to_json(w, layer);
  trap_leave(&trap);
  return object;
}

// ---- The file ----

static int append_bytes(const char *bytes, size_t count, void *text) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return -1;
  text_append(text, "%.*s", (int)count, bytes);
  trap_leave(&trap);
  return 0;
}

static void write_value(Text *out, const json_t *value) {
  if (json_dump_callback(value, append_bytes, out, JSON_ENSURE_ASCII | JSON_ENCODE_ANY))
    raise_out_of_memory();
}

// An item a line, so that files can be read and compared.
static void write_list(Text *out, const char *key, const json_t *list) {
  text_append(out, ",\n \"%s\": [", key);
  for (size_t i = 0; i < json_array_size(list); i++) {
    text_append(out, "%s\n  ", i ? "," : "");
    write_value(out, json_array_get(list, i));
  }
  text_append(out, "\n ]");
}

typedef struct {
  Writer *writer;
  json_t *layers, *outputs;
} Document;

// Gathers the weights too.
static Document document_of(Writer *w) {
  const Subject *s = w->subject;
  json_t *layers = json_own(w->arena, json_array()), *outputs = json_own(w->arena, json_array());
  Map stored = layers_to_store(s);
  FOR_EACH (layer, &s->layers) {
    if (!map_get(&stored, *layer)) continue;
    map_put(w->arena, &w->numbers, *layer,
            json_own(w->arena, json_integer((json_int_t)json_array_size(layers))));
    json_push(layers, stored_layer(w, *layer));
  }
  FOR_EACH (output, &s->outputs) {
    json_t *object = json_own(w->arena, json_object());
    if (output->name) json_put(object, "name", text_to_json(w->arena, output->name));
    json_put(object, "from", reference_to(w, output->source));
    json_push(outputs, object);
  }
  if (w->weights.keys.count) w->stamp = weights_stamp(w->arena, &w->weights);
  return (Document){w, layers, outputs};
}

static void write_document(Text *out, const Document *document, const char *weights_name) {
  const Writer *w = document->writer;
  text_append(out, "{\"format\": \"tgjit graph\", \"version\": %d", GRAPH_JSON_VERSION);
  if (w->stamp) {
    text_append(out, ",\n \"weights\": ");
    write_value(out, text_to_json(w->arena, weights_name));
    text_append(out, ", \"stamp\": \"%s\"", w->stamp);
  }
  write_list(out, "layers", document->layers);
  write_list(out, "outputs", document->outputs);
  text_append(out, "}\n");
}

void write_json(Text *out, Subject *subject) {
  Writer w = {.arena = out->arena, .subject = subject};
  Document document = document_of(&w);
  write_document(out, &document, NULL);
}

static FileParts encode_document(void *data, const char *weights_name) {
  const Document *document = data;
  Text text = {.arena = document->writer->arena};
  write_document(&text, document, weights_name);
  FileParts parts = {0};
  PUSH(text.arena, &parts, (FilePart){text_string(&text), text.length});
  return parts;
}

typedef struct {
  tg_tensor *const *inputs, *const *outputs;
  int input_count, output_count;
} Request;

static void save(Arena *arena, const char *path, void *data) {
  const Request *request = data;
  text_use_utf8(arena);
  Subject subject =
      subject_of(arena, request->inputs, request->input_count, request->outputs, request->output_count);
  if (!subject.outputs.count) raise_error(TG_ERROR_ARGUMENT, "a graph needs an output");
  subject_open(&subject);
  Writer w = {.arena = arena, .subject = &subject, .has_file = true};
  Document document = document_of(&w);
  if (w.stamp) {
    FileParts weights = weights_encode(arena, &w.weights, w.stamp);
    save_with_data_file(arena, path, ".safetensors", &weights, encode_document, &document);
    return;
  }
  FileParts text = encode_document(&document, NULL);
  tg_error error;
  if (file_replace(path, text.items, text.count, &error)) raise_again(&error);
}

tg_status tg_json_save(const char *path, tg_tensor *const *outputs, int count, tg_error *error) {
  return file_work(path, save, &(Request){NULL, outputs, 0, count}, error);
}

tg_status tg_json_save_model(const char *path, const tg_model *model, tg_error *error) {
  Request request = {tg_model_inputs(model), tg_model_outputs(model), tg_model_input_count(model),
                     tg_model_output_count(model)};
  return file_work(path, save, &request, error);
}
