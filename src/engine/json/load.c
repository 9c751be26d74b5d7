// Reads a graph from JSON, by building each layer again: through tg_apply, or through the ONNX importer.
#include <string.h>

#include "base/array.h"
#include "display/json.h"
#include "display/text.h"
#include "engine/custom/custom.h"
#include "engine/json/json.h"

#include "context/expr.h"
#include "context/operation.h"
#include "engine/onnx/model.h"
#include "io/file.h"
#include "io/json.h"

#include "onnx/operator.h"
#include "onnx/record.h"
#include "ops/marker.h"
#include "tgjit/display.h"
#include "tgjit/io.h"
#include "tgjit/lazy.h"

typedef struct {
  Arena *arena;
  tg_context *context;
  tg_safetensors *weights;
  LayerList layers;
  Map contents;  // from a result that is a sequence or an optional to its Content
  bool has_scope;
  tg_model *model;
  tg_tensor *const *shared;  // by output
  int shared_count;
} Loader;

static LayerInput source_from_json(const Loader *l, json_t *reference) {
  bool is_pair = json_array_size(reference) == 2;
  json_int_t number = json_integer_value(
      json_expect(is_pair ? json_array_get(reference, 0) : reference, JSON_INTEGER, "a layer's number"));
  json_int_t result =
      is_pair
          ? json_integer_value(json_expect(json_array_get(reference, 1), JSON_INTEGER, "a result's number"))
          : 0;
  if (number < 0 || number >= l->layers.count)
    raise_error(TG_ERROR_FORMAT, "there is no earlier layer %lld", number);
  Layer *layer = l->layers.items[number];
  if (result < 0 || result >= layer->results.count || !layer->results.items[result].node)
    raise_error(TG_ERROR_FORMAT, "layer %lld has no result %lld", number, result);
  return (LayerInput){layer, (int)result};
}

static LayerInput tensor_from_json(const Loader *l, json_t *reference) {
  LayerInput source = source_from_json(l, reference);
  if (map_get(&l->contents, result_of(source)))
    raise_error(TG_ERROR_FORMAT, "only an ONNX operator can read a sequence or an optional");
  return source;
}

static const char *result_name(const Loader *l, const json_t *object, size_t i) {
  return text_from_json(l->arena, json_array_get(json_optional(object, "results", JSON_ARRAY), i));
}

typedef LIST(Attribute) Options;

static Options options_of(const Loader *l, const json_t *object) {
  Options options = {0};
  const char *name;
  json_t *value, *all = json_optional(object, "options", JSON_OBJECT);
  json_object_foreach(all, name, value)
      PUSH(l->arena, &options, attribute_from_json(l->arena, l->context->graph->pool, name, value));
  return options;
}

// ---- Constants and variables ----

static void release_array(void *array) { tg_array_release(array); }

static Blob *elements_in_file(const Loader *l, const char *key, const tg_array *type) {
  if (!l->weights) raise_error(TG_ERROR_FORMAT, "it has a key, and the graph names no file of weights");
  tg_error error;
  tg_array *array = NEW(l->arena, tg_array);
  arena_defer(l->arena, release_array, array);
  if (tg_safetensors_read(l->weights, key, array, &error)) raise_again(&error);
  if (strcmp(array_type_text(array).text, array_type_text(type).text) != 0)
    raise_error(TG_ERROR_FORMAT, "it is %s, and the file of weights has %s", array_type_text(type).text,
                array_type_text(array).text);
  tg_array taken = *array;
  *array = (tg_array){0};
  return blob_adopt(l->arena, taken.data, array_bytes(&taken), taken.release, taken.owner);
}

static Node *data_from_json(const Loader *l, const json_t *data) {
  Graph *graph = l->context->graph;
  tg_array type = array_type_from_json(data);
  const char *key = text_from_json(l->arena, json_object_get(data, "key"));
  Blob *blob = key ? elements_in_file(l, key, &type) : elements_from_json(l->arena, data, &type);
  Shape shape = shape_of_constants(graph->pool, type.sizes, type.rank);
  if (!json_is_true(json_object_get(data, "variable")))
    return blob_bytes(blob) ? op_constant_in(graph, type.dtype, &shape, blob, blob_data(blob))
                            : op_constant(graph, type.dtype, &shape, "");
  Node *variable = op_new_variable(graph, type.dtype, &shape);
  if (blob_bytes(blob))
    memcpy(variable_data(variable->attributes.variable), blob_data(blob), blob_bytes(blob));
  return variable;
}

static Layer *load_data(const Loader *l, const char *op, int opset, const json_t *all) {
  Graph *graph = l->context->graph;
  Layer *layer = graph_begin_layer(graph, op, NULL, (SourcePosition){0});
  layer->origin.opset = opset;
  if (!json_array_size(all)) raise_error(TG_ERROR_FORMAT, "'data' is empty");
  for (size_t i = 0; i < json_array_size(all); i++) {
    const json_t *data = json_array_get(all, i);
    Node *node = data_from_json(l, data);
    bool is_weak = json_is_true(json_object_get(data, "weak"));
    if (is_weak && (node->shape.rank || (node->dtype != TG_F64 && node->dtype != TG_I64)))
      raise_error(TG_ERROR_FORMAT, "only an f64 or an i64 of rank 0 can be weak");
    // As when they were made: the importer leaves its constants without markers, to fold.
    if (!opset && strcmp(op, "initializer") != 0 && !node_is_own(node, layer)) node = op_marker(node);
    layer_add_result(graph, layer, (LayerResult){.node = node, .is_weak = is_weak});
  }
  return layer;
}

// ---- Operations of the table ----

static tg_attribute *attribute_of(const Loader *l, const Attribute *option) {
  if (option->kind == HOLDS_ENCODED || (option->kind == HOLDS_TEXTS && option->is_list))
    raise_error(TG_ERROR_FORMAT, "only an ONNX operator takes such a value as '%.100s'", option->name);
  return attribute_handle(l->context, option);
}

static void take_draw(const Loader *l, const json_t *object) {
  const json_t *draw = json_optional(object, "draw", JSON_ARRAY);
  if (!draw) return;
  l->context->seed =
      (uint64_t)json_integer_value(json_expect(json_array_get(draw, 0), JSON_INTEGER, "a seed"));
  l->context->draws =
      (uint64_t)json_integer_value(json_expect(json_array_get(draw, 1), JSON_INTEGER, "a draw"));
}

// Without the mark, a name that came after the first release is that of a user's operation.
static const tg_op *library_op(const Loader *l, const char *name, const json_t *object) {
  const tg_op *op = tg_op_find(name);
  if (op && (!op->yields_name || json_is_true(json_object_get(object, "builtin")))) return op;
  if (!custom_op_find(l->context, name))
    raise_error(TG_ERROR_ARGUMENT, "%.100s: there is no such operation, unless one is registered", name);
  return NULL;
}

static Layer *load_operation(const Loader *l, const char *op, const json_t *object) {
  LIST(tg_tensor *) operands = {0};
  LIST(tg_attribute *) attributes = {0};
  const json_t *inputs = json_optional(object, "inputs", JSON_ARRAY);
  for (size_t i = 0; i < json_array_size(inputs); i++) {
    json_t *input = json_array_get(inputs, i);
    PUSH(l->arena, &operands,
         json_is_null(input) ? NULL : tensor_new(l->context, tensor_from_json(l, input), NULL));
  }
  Options options = options_of(l, object);
  FOR_EACH (option, &options) PUSH(l->arena, &attributes, attribute_of(l, option));
  take_draw(l, object);
  const tg_op *own = library_op(l, op, object);
  const tg_tensor *result =
      own ? tg_op_apply(l->context, own, operands.items, operands.count, attributes.items, attributes.count)
          : tg_apply(l->context, op, operands.items, operands.count, attributes.items, attributes.count);
  if (result->error) raise_again(result->error);
  return result->layer;
}

// ---- ONNX nodes ----

static const char *define_value(const Loader *l, OnnxValueList *values, json_t *reference, const char *name) {
  LayerInput source = source_from_json(l, reference);
  if (!name) name = result_of(source)->name;
  if (!name) raise_error(TG_ERROR_FORMAT, "a captured result has no name");
  PUSH(l->arena, values,
       (OnnxValue){.name = name,
                   .node = result_of(source)->node,
                   .layer = source.layer,
                   .result = source.result,
                   .content = map_get(&l->contents, result_of(source))});
  return name;
}

// Only captures go by their own names; load_layer names the results.
static Layer *load_node(Loader *l, const char *op, int opset, const json_t *object) {
  Arena *arena = l->arena;
  const Operator *row = operator_named(op);
  OnnxNode node = {.name = "", .op = row ? row->op : op, .domain = row ? row->domain : ""};
  OnnxValueList values = {0};
  const json_t *inputs = json_optional(object, "inputs", JSON_ARRAY),
               *captures = json_optional(object, "captures", JSON_ARRAY);
  for (size_t i = 0; i < json_array_size(inputs); i++) {
    json_t *input = json_array_get(inputs, i);
    PUSH(arena, &node.inputs,
         json_is_null(input) ? "" : define_value(l, &values, input, arena_format(arena, "<input %zu>", i)));
  }
  for (size_t i = 0; i < json_array_size(captures); i++)
    define_value(l, &values, json_array_get(captures, i), NULL);
  for (size_t i = 0; i < json_array_size(json_field(object, "results", JSON_ARRAY)); i++)
    PUSH(arena, &node.outputs, result_name(l, object, i) ? arena_format(arena, "<output %zu>", i) : "");
  if (!node.outputs.count) raise_error(TG_ERROR_FORMAT, "'results' is empty");
  Options options = options_of(l, object);
  OnnxSource source = {.bytes = onnx_restore_attributes(arena, &node, options.items, options.count)};
  Layer *layer = onnx_import_node(&(Storage){.arena = arena, .graph = l->context->graph, .source = source},
                                  &node, opset, &values);
  FOR_EACH (value, &values) {
    if (value->content)
      map_put(arena, &l->contents, result_of((LayerInput){value->layer, value->result}), value->content);
  }
  return layer;
}

// ---- The file ----

static const char *graph_text(const Loader *l, const char *text) {
  return text ? arena_format(&l->context->graph->arena, "%s", text) : NULL;
}

static void take_narrow_type(LayerResult *result, const json_t *object) {
  const char *name = json_string_value(json_optional(object, "narrow", JSON_STRING));
  if (!name) return;
  result->narrow = narrow_type_named(name);
  if (!result->narrow || !result->node || result->node->dtype != result->narrow->dtype)
    raise_error(TG_ERROR_FORMAT, "its result cannot hold the narrow type '%.100s'", name);
}

static Layer *load_layer(Loader *l, json_t *object) {
  const char *op =
      json_string_value(json_field(json_expect(object, JSON_OBJECT, "a layer"), "op", JSON_STRING));
  const json_t *data = json_optional(object, "data", JSON_ARRAY),
               *version = json_optional(object, "opset", JSON_INTEGER);
  json_int_t opset = json_integer_value(version);
  if (version && (opset < OLDEST_OPSET || opset > NEWEST_OPSET))
    raise_error(TG_ERROR_UNSUPPORTED, "opset %lld is not supported", opset);
  Layer *layer = data    ? load_data(l, op, (int)opset, data)
                 : opset ? load_node(l, op, (int)opset, object)
                         : load_operation(l, op, object);
  const char *name = text_from_json(l->arena, json_object_get(object, "name"));
  if (name) layer->name = graph_text(l, name);
  take_narrow_type(layer->results.items, object);
  for (int i = 0; i < layer->results.count; i++) {
    LayerResult *result = &layer->results.items[i];
    if (!map_get(&l->contents, result)) result->name = graph_text(l, result_name(l, object, (size_t)i));
  }
  return layer;
}

// By layer: the tensor that takes its place, or NULL.
static const tg_tensor **shared_sources(const Loader *l, const json_t *layers, const json_t *outputs) {
  const tg_tensor **shared = NEW_ARRAY(l->arena, const tg_tensor *, json_array_size(layers));
  check_list((const void *)l->shared, l->shared_count, "sources");
  for (int i = 0; i < l->shared_count; i++) {
    if (!l->shared[i]) continue;
    const json_t *from = json_object_get(json_array_get(outputs, (size_t)i), "from");
    size_t number = json_is_integer(from) ? (size_t)json_integer_value(from) : SIZE_MAX;
    if (number >= json_array_size(layers))
      raise_error(TG_ERROR_ARGUMENT, "output %d is no input or variable", i);
    shared[number] = l->shared[i];
  }
  return shared;
}

static bool is_source(const Layer *layer) {
  const Node *node = layer->results.items[0].node;
  return node && node->layer == layer && (node->op == OP_INPUT || node->op == OP_VARIABLE);
}

static Layer *in_place_of(const Loader *l, const Layer *loaded, const tg_tensor *shared) {
  if (shared->error) raise_again(shared->error);
  const Node *node = loaded->results.items[0].node;
  if (shared->context != l->context || !is_source(loaded) || !is_source(shared->layer) ||
      node->op != shared->node->op || node->dtype != shared->node->dtype ||
      !shape_equal(&node->shape, &shared->node->shape))
    raise_error(TG_ERROR_ARGUMENT,
                "it and the tensor for it are not two inputs, or variables, of one type and context");
  return shared->layer;
}

static void add_layer(Loader *l, json_t *object, const tg_tensor *shared) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    prefix_error(&error, "layer %d", l->layers.count);
    raise_again(&error);
  }
  Layer *layer = load_layer(l, object);
  PUSH(l->arena, &l->layers, shared ? in_place_of(l, layer, shared) : layer);
  trap_leave(&trap);
}

static json_t *parse_file(Arena *arena, const char *path) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  const Blob *file = blob_open_file(arena, path);
  if (!blob_bytes(file)) raise_error(TG_ERROR_FORMAT, "the file is empty");
  size_t skipped = blob_bytes(file) >= 3 && memcmp(blob_data(file), byte_order_mark, 3) == 0 ? 3 : 0;
  json_error_t fault = {0};
  json_t *root = json_parse(arena, blob_data(file) + skipped, blob_bytes(file) - skipped, &fault);
  if (!root)
    raise_error(TG_ERROR_FORMAT, "not JSON in UTF-8: line %d, column %d: %s", fault.line, fault.column,
                safe_text(arena, fault.text));
  const char *format = json_string_value(json_object_get(root, "format"));
  if (!format || strcmp(format, "tgjit graph") != 0)
    raise_error(TG_ERROR_FORMAT, "this JSON is not a tgjit graph");
  json_int_t version = json_integer_value(json_field(root, "version", JSON_INTEGER));
  if (version < 1 || version > GRAPH_JSON_VERSION)
    raise_error(TG_ERROR_UNSUPPORTED, "the graph has version %lld, and this tgjit reads up to %d", version,
                GRAPH_JSON_VERSION);
  return root;
}

static void open_weights(Loader *l, const char *path, const json_t *root) {
  const char *name = text_from_json(l->arena, json_object_get(root, "weights")), *slash = strrchr(path, '/');
  if (!name) return;
  if (strchr(name, '/'))
    raise_error(TG_ERROR_FORMAT, "the weights must lie beside the graph, not at '%.200s'", name);
  l->weights = weights_open(l->arena,
                            arena_format(l->arena, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name),
                            json_string_value(json_optional(root, "stamp", JSON_STRING)));
}

static OnnxValue port_of(LayerInput source, const char *name) {
  return (OnnxValue){.name = name, .layer = source.layer, .result = source.result};
}

static void load(Arena *arena, const char *path, void *loader) {
  Loader *l = loader;
  l->arena = arena;
  text_use_utf8(arena);
  const json_t *root = parse_file(arena, path);
  const json_t *layers = json_field(root, "layers", JSON_ARRAY),
               *outputs = json_field(root, "outputs", JSON_ARRAY);
  open_weights(l, path, root);
  const tg_tensor **shared = shared_sources(l, layers, outputs);
  for (size_t i = 0; i < json_array_size(layers); i++) add_layer(l, json_array_get(layers, i), shared[i]);
  tg_scope_end(l->context);
  l->has_scope = false;
  OnnxImport ports = {0};
  FOR_EACH (layer, &l->layers) {
    const Node *node = (*layer)->results.items[0].node;
    if (!is_source(*layer)) continue;
    if (node->op == OP_INPUT)
      PUSH(arena, &ports.inputs, port_of((LayerInput){*layer, 0}, node->attributes.name));
    if (node->op == OP_VARIABLE)
      PUSH(arena, &ports.variables, port_of((LayerInput){*layer, 0}, (*layer)->name));
  }
  for (size_t i = 0; i < json_array_size(outputs); i++) {
    const json_t *output = json_array_get(outputs, i);
    PUSH(arena, &ports.outputs,
         port_of(tensor_from_json(l, json_object_get(output, "from")),
                 text_from_json(arena, json_object_get(output, "name"))));
  }
  l->model = model_new(l->context, &ports);
}

static tg_status load_once(Loader loader, const char *path, tg_model **model, tg_error *error) {
  tg_context *context = loader.context;
  uint64_t seed = context->seed, draws = context->draws;
  context->builders++;  // the layers stay where they are, while the scope frees the handles that made them
  tg_scope_begin(context);
  tg_status status = file_work(path, load, &loader, error);
  if (loader.has_scope) tg_scope_end(context);
  context->builders--;
  context->seed = seed;
  context->draws = draws;
  *model = loader.model;
  return status;
}

tg_model *tg_json_load_sharing(tg_context *context, const char *path, tg_tensor *const *sources, int count,
                               tg_error *error) {
  if (!context) {
    set_error(error, TG_ERROR_ARGUMENT, "cannot load a graph: the context is NULL");
    return NULL;
  }
  tg_model *model = NULL;
  Loader loader = {.context = context, .has_scope = true, .shared = sources, .shared_count = count};
  if (load_once(loader, path, &model, error) == TG_ERROR_MEMORY && context_make_room(context))
    load_once(loader, path, &model, error);
  return model;
}

tg_model *tg_json_load(tg_context *context, const char *path, tg_error *error) {
  return tg_json_load_sharing(context, path, NULL, 0, error);
}
