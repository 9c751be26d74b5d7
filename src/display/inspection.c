#include "display/inspection.h"

#include "display/text.h"

Computation subject_computation(const Subject *s) {
  Computation computation = {.graph = s->graph};
  FOR_EACH (output, &s->outputs)
    PUSH(s->arena, &computation.outputs,
         (Port){.name = subject_output_name(s, output), .node = result_of(output->source)->node});
  LayerList roots = {0};
  FOR_EACH (output, &s->outputs) PUSH(s->arena, &roots, output->source.layer);
  computation_add_conditions_behind(s->arena, &computation, &roots);
  computation_add_assignments(s->arena, &computation, &s->layers);
  NodeList nodes = computation_live_nodes(s->arena, &computation);
  FOR_EACH (node, &nodes) {
    if ((*node)->op == OP_INPUT)
      PUSH(s->arena, &computation.inputs, (Port){(*node)->attributes.name, *node, (*node)->shape});
  }
  return computation;
}

// A node that several layers share belongs to the first, which the outputs need not descend from.
static Layer *own_layer(const Inspection *inspection, const Layer *copy) {
  return copy->id < inspection->subject->graph->layer_count ? inspection->layers[copy->id] : NULL;
}

const char *fused_layer_name(const Inspection *inspection, const Layer *copy) {
  const Layer *own = own_layer(inspection, copy);
  return own ? subject_layer_name(inspection->subject, own) : layer_name(inspection->subject->arena, copy);
}

static void list_kernels(Inspection *inspection, const SectionList *sections) {
  Arena *arena = inspection->subject->arena;
  FusedKernel next = {0};
  FOR_EACH (section, sections) {
    FOR_EACH (group, &section->groups) {
      next.level += group == section->groups.items || (*group)->level != next.group->level;
      next.number++;
      next.group = *group;
      next.layers = group_layers(arena, *group);
      layers_sort(&next.layers);
      PUSH(arena, &inspection->kernels, COPY_ARRAY(arena, FusedKernel, &next, 1));
      map_put(arena, &inspection->by_group, *group, inspection->kernels.items[next.number - 1]);
      next.fence = NULL;
    }
    next.fence = section->fence;
    Op fence = next.fence ? next.fence->op : OP_COUNT;
    next.loop_depth +=
        (fence == OP_LOOP || fence == OP_WHILE) - (fence == OP_LOOP_END || fence == OP_WHILE_END);
  }
}

Inspection *inspection_new(Subject *s, const Computation *source, ExprList facts, const Backend *backend) {
  Inspection *inspection = NEW(s->arena, Inspection);
  inspection->subject = s;
  inspection->compilation = (Compilation){s->arena, s->arena, backend, *source, .facts = facts};
  inspection->layers = NEW_ARRAY(s->arena, Layer *, s->graph->layer_count);
  FOR_EACH (layer, &s->layers) inspection->layers[(*layer)->id] = *layer;
  return inspection;
}

void inspect_through(Inspection *inspection, PassNumber last) {
  Compilation *c = &inspection->compilation;
  compile_through(c, last);
  inspection->sizes = subject_rewriter(inspection->subject, c->computation.graph->pool);
  if (last >= PASS_GROUP && !inspection->kernels.count) list_kernels(inspection, &c->fusion.sections);
}

const int *kernels_of_layers(const Inspection *inspection) {
  int *numbers = NEW_ARRAY(inspection->subject->arena, int, inspection->subject->graph->layer_count);
  FOR_EACH (kernel, &inspection->kernels) {
    FOR_EACH (layer, &(*kernel)->layers) {
      if (own_layer(inspection, *layer)) numbers[(*layer)->id] = (*kernel)->number;
    }
  }
  return numbers;
}

const char *kernel_heading(const Inspection *inspection, const FusedKernel *kernel) {
  Arena *arena = inspection->subject->arena;
  TextList names = {0};
  FOR_EACH (layer, &kernel->layers) PUSH(arena, &names, fused_layer_name(inspection, *layer));
  return arena_format(arena, "kernel %d (%s, level %d%s): %s", kernel->number, group_kind_name(kernel->group),
                      kernel->level, kernel->loop_depth ? ", in a loop" : "",
                      text_joined(arena, &names, ", "));
}
