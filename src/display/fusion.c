#include "display/fusion.h"

#include <stdlib.h>

#include "display/text.h"

Recipe subject_recipe(const Subject *s) {
  Recipe recipe = {.graph = s->graph};
  FOR_EACH (output, &s->outputs)
    PUSH(s->arena, &recipe.outputs,
         (RecipePort){.name = subject_output_name(s, output), .node = result_of(output->source)->node});
  FOR_EACH (layer, &s->layers) recipe_add_conditions(s->arena, &recipe, *layer);
  recipe_add_assignments(s->arena, &recipe, &s->layers);
  NodeList nodes = recipe_live_nodes(s->arena, &recipe);
  FOR_EACH (node, &nodes) {
    if ((*node)->op == OP_INPUT)
      PUSH(s->arena, &recipe.inputs, (RecipePort){(*node)->attributes.name, *node, (*node)->shape});
  }
  return recipe;
}

// A node that several layers share belongs to the first, which the outputs need not descend from.
static Layer *own_layer(const Fusion *fusion, const Layer *copy) {
  return copy->id < fusion->subject->graph->layer_count ? fusion->layers[copy->id] : NULL;
}

const char *fused_layer_name(const Fusion *fusion, const Layer *copy) {
  const Layer *own = own_layer(fusion, copy);
  return own ? subject_layer_name(fusion->subject, own) : layer_name(fusion->subject->arena, copy);
}

static int by_id(const void *a, const void *b) { return (*(Layer *const *)a)->id - (*(Layer *const *)b)->id; }

static LayerList layers_of(Arena *arena, const Group *group) {
  LayerList layers = {0};
  Map seen = {0};
  FOR_EACH (nest, &group->nests) {
    FOR_EACH (layer, &(*nest)->layers) {
      if (map_add(arena, &seen, *layer)) PUSH(arena, &layers, *layer);
    }
  }
  if (layers.count) qsort((void *)layers.items, (size_t)layers.count, sizeof(Layer *), by_id);
  return layers;
}

static void list_kernels(Fusion *fusion, const SectionList *sections) {
  Arena *arena = fusion->subject->arena;
  FusedKernel next = {0};
  FOR_EACH (section, sections) {
    FOR_EACH (group, &section->groups) {
      next.level += group == section->groups.items || (*group)->level != next.group->level;
      next.number++;
      next.group = *group;
      next.layers = layers_of(arena, *group);
      PUSH(arena, &fusion->kernels, COPY_ARRAY(arena, FusedKernel, &next, 1));
      map_put(arena, &fusion->by_group, *group, fusion->kernels.items[next.number - 1]);
      next.fence = NULL;
    }
    next.fence = section->fence;
    Op fence = next.fence ? next.fence->op : OP_COUNT;
    next.loop_depth +=
        (fence == OP_LOOP || fence == OP_WHILE) - (fence == OP_LOOP_END || fence == OP_WHILE_END);
  }
}

Fusion fuse_subject(Subject *s, const Recipe *source, const ExprList *facts, Target target) {
  Arena *arena = s->arena;
  Fusion fusion = {
      .subject = s, .target = target, .layers = NEW_ARRAY(arena, Layer *, s->graph->layer_count)};
  FOR_EACH (layer, &s->layers) fusion.layers[(*layer)->id] = *layer;
  Recipe prepared = recipe_prepare(arena, arena, source, facts, &target);
  fusion.recipe = recipe_variant(arena, &prepared, false);
  fusion.terms = (Terms){.arena = arena, .pool = fusion.recipe.graph->pool};
  fusion.sizes = subject_rewriter(s, fusion.terms.pool);
  SectionList sections = fuse_recipe(&fusion.terms, &fusion.recipe, &(UpdateList){0});
  list_kernels(&fusion, &sections);
  return fusion;
}

const int *kernels_of_layers(const Fusion *fusion) {
  int *numbers = NEW_ARRAY(fusion->subject->arena, int, fusion->subject->graph->layer_count);
  FOR_EACH (kernel, &fusion->kernels) {
    FOR_EACH (layer, &(*kernel)->layers) {
      if (own_layer(fusion, *layer)) numbers[(*layer)->id] = (*kernel)->number;
    }
  }
  return numbers;
}

const char *kernel_heading(const Fusion *fusion, const FusedKernel *kernel) {
  Arena *arena = fusion->subject->arena;
  TextList names = {0};
  FOR_EACH (layer, &kernel->layers) PUSH(arena, &names, fused_layer_name(fusion, *layer));
  return arena_format(arena, "kernel %d (%s, level %d%s): %s", kernel->number, schedule_name(kernel->group),
                      kernel->level, kernel->loop_depth ? ", in a loop" : "",
                      text_joined(arena, &names, ", "));
}
