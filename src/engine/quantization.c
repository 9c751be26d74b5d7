// The public report on what quantising does to a model.
#include "tgjit/quantization.h"

#include "base/job.h"
#include "base/memory.h"
#include "context/tensor.h"
#include "engine/program/program.h"

struct tg_quantized_weight {
  const char *layer, *coding;
  tg_tensor *result;
  size_t original_bytes, bytes;
  double error;
};

struct tg_quantization {
  Arena arena;
  LIST(tg_quantized_weight) weights;
};

typedef struct {
  const tg_model *model;
  const char *quantize;
  tg_quantization *report;
} Request;

static tg_tensor *first_result(tg_context *context, Layer *layer) {
  for (int i = 0; layer && !layer->origin.depth && i < layer->results.count; i++) {
    const LayerResult *result = &layer->results.items[i];
    if (result->node) return tensor_new(context, (LayerInput){layer, i}, result->name);
  }
  return NULL;
}

static size_t narrow_bytes(const NarrowWeight *weight) {
  if (!weight->rounded.coding) return node_bytes(weight->source);
  return weight->twin ? 0 : blob_bytes(weight->rounded.codes) + blob_bytes(weight->rounded.scales);
}

static void write_report(Arena *scratch, void *data) {
  const Request *request = data;
  tg_tensor *const *outputs = tg_model_outputs(request->model);
  int count = tg_model_output_count(request->model);
  Compilation c = {scratch, scratch, .backend = backend_for(scratch, NULL, NULL)};
  c.quantization = (Quantization){precision_named(request->quantize), .measures_errors = true};
  c.computation = computation_of_tensors(scratch, tg_model_inputs(request->model),
                                         tg_model_input_count(request->model), outputs, count);
  Layer **by_id = NEW_ARRAY(scratch, Layer *, c.computation.graph->layer_count);
  LayerList layers = layers_behind(scratch, outputs, count);
  FOR_EACH (layer, &layers) by_id[(*layer)->id] = *layer;
  compile_through(&c, PASS_QUANTIZE);
  Arena *arena = &request->report->arena;
  FOR_EACH (each, &c.quantization.weights) {
    const NarrowWeight *weight = *each;
    PUSH(arena, &request->report->weights,
         (tg_quantized_weight){arena_format(arena, "%s", layer_name(scratch, weight->layer)),
                               weight->rounded.coding ? weight->rounded.coding->name : NULL,
                               first_result(outputs[0]->context, by_id[weight->layer->id]),
                               node_bytes(weight->source), narrow_bytes(weight), weight->error});
  }
}

tg_quantization *tg_model_quantization(const tg_model *model, const char *quantize, tg_error *error) {
  if (!model) {
    set_error(error, TG_ERROR_ARGUMENT, "the model is NULL");
    return NULL;
  }
  tg_quantization *report = memory_allocate(sizeof *report);
  if (!report) set_error(error, TG_ERROR_MEMORY, "out of memory");
  if (report && !run_with_scratch(write_report, &(Request){model, quantize, report}, error)) return report;
  tg_quantization_free(report);
  return NULL;
}

void tg_quantization_free(tg_quantization *quantization) {
  if (quantization) arena_free(&quantization->arena);
  memory_free(quantization);
}

const tg_quantized_weight *tg_quantization_weight(const tg_quantization *quantization, int index) {
  bool exists = quantization && index >= 0 && index < quantization->weights.count;
  return exists ? &quantization->weights.items[index] : NULL;
}

const char *tg_quantized_weight_layer(const tg_quantized_weight *weight) {
  return weight ? weight->layer : NULL;
}
tg_tensor *tg_quantized_weight_result(const tg_quantized_weight *weight) {
  return weight ? weight->result : NULL;
}
const char *tg_quantized_weight_coding(const tg_quantized_weight *weight) {
  return weight ? weight->coding : NULL;
}
size_t tg_quantized_weight_original_bytes(const tg_quantized_weight *weight) {
  return weight ? weight->original_bytes : 0;
}
size_t tg_quantized_weight_bytes(const tg_quantized_weight *weight) { return weight ? weight->bytes : 0; }
double tg_quantized_weight_error(const tg_quantized_weight *weight) { return weight ? weight->error : 0; }
