#include "jit/recipe.h"

#include "jit/precompute.h"
#include "jit/rewrite/rewrite.h"
#include "ops/tap.h"

enum { DESCRIPTION_BYTES = 200 };

static void add_checks(Arena *arena, Recipe *recipe, const Layer *layer, bool are_ceilings) {
  const GuardList *guards = are_ceilings ? &layer->conditions.ceilings : &layer->conditions.guards;
  char description[DESCRIPTION_BYTES];
  if (guards->count) layer_describe(layer, description, sizeof description);
  FOR_EACH (guard, guards) {
    const char *text = arena_format(arena, "%s: %.300s", description, guard->meaning);
    PUSH(arena, &recipe->checks, (RecipeCheck){guard->condition, text, .is_ceiling = are_ceilings});
  }
}

void recipe_add_conditions(Arena *arena, Recipe *recipe, const Layer *layer) {
  add_checks(arena, recipe, layer, true);
  add_checks(arena, recipe, layer, false);
  // A variant is chosen before anything runs, so it cannot depend on sizes that come from data.
  FOR_EACH (assumption, &layer->conditions.assumptions) {
    if (!(*assumption)->has_sources) PUSH(arena, &recipe->assumptions, *assumption);
  }
}

static void refuse_second_assignment(Arena *arena, const Node *variable, const Layer *layer) {
  char description[DESCRIPTION_BYTES];
  layer_describe(layer, description, sizeof description);
  raise_error(TG_ERROR_ARGUMENT,
              "%s: the variable '%.200s' is already assigned another value in the same call", description,
              layer_name(arena, variable->layer));
}

void recipe_add_assignments(Arena *arena, Recipe *recipe, const LayerList *layers) {
  Map values = {0};
  FOR_EACH (layer, layers) {
    FOR_EACH (assignment, &(*layer)->assignments) {
      const Node *earlier = map_get(&values, assignment->variable);
      if (earlier && earlier != assignment->value)
        refuse_second_assignment(arena, assignment->variable, *layer);
      if (!earlier) PUSH(arena, &recipe->assignments, *assignment);
      map_put(arena, &values, assignment->variable, assignment->value);
    }
  }
}

NodeList recipe_measures(Arena *arena, const Recipe *recipe) {
  ExprList symbols = {0};
  NodeList measures = {0};
  FOR_EACH (check, &recipe->checks) {
    if (check->condition->has_sources) expr_collect_symbols(arena, check->condition, &symbols);
  }
  FOR_EACH (symbol, &symbols) {
    if ((*symbol)->symbol->source) PUSH(arena, &measures, (Node *)(*symbol)->symbol->source);
  }
  return measures;
}

NodeList recipe_live_nodes(Arena *arena, const Recipe *recipe) {
  NodeList roots = recipe_measures(arena, recipe);
  FOR_EACH (port, &recipe->inputs) PUSH(arena, &roots, port->node);
  FOR_EACH (port, &recipe->outputs) PUSH(arena, &roots, port->node);
  FOR_EACH (assignment, &recipe->assignments) {
    PUSH(arena, &roots, assignment->variable);
    PUSH(arena, &roots, assignment->value);
  }
  return graph_live_nodes(arena, roots.items, roots.count);
}

// ---- Copying ----

static LayerList copy_nodes(const Recipe *recipe, Copier *copier, RewriteRule *rule, void *data) {
  NodeList nodes = recipe_live_nodes(copier->arena, recipe);
  LayerList layers = {0};
  FOR_EACH (node, &nodes) {
    bool is_new_layer = !map_get(&copier->layers, (*node)->layer);
    Layer *layer = copier_enter_layer(copier, (*node)->layer);
    if (is_new_layer) PUSH(copier->arena, &layers, layer);
    copier_enter_while(copier, *node);
    Node *copy = rule ? rule(copier, *node, data) : NULL;
    copier_enter_while(copier, NULL);
    if (copy) {
      copier_set(copier, *node, copy);
    } else {
      copier_copy(copier, *node);
    }
  }
  return layers;
}

static RecipePort copy_port(Copier *copier, Rewriter *plain, const RecipePort *port) {
  RecipePort copy = {arena_format(&copier->to->arena, "%s", port->name), copier_get(copier, port->node),
                     port->declared};
  copy.declared.pool = copier->to->pool;
  for (int axis = 0; axis < copy.declared.rank; axis++)
    copy.declared.sizes[axis] = expr_rewrite(plain, port->declared.sizes[axis]);
  return copy;
}

// False for a condition that is certain, or has been seen.
static bool is_news(Arena *arena, Map *seen, Expr condition) {
  return !expr_is(condition, 1) && map_add(arena, seen, condition);
}

Recipe recipe_copy(const Recipe *recipe, Copier *copier, RewriteRule *rule, void *data) {
  Arena *arena = &copier->to->arena;
  Rewriter plain = {.arena = copier->arena, .pool = copier->to->pool};
  Recipe copy = {.graph = copier->to, .weight_bytes = recipe->weight_bytes};
  LayerList layers = copy_nodes(recipe, copier, rule, data);
  FOR_EACH (port, &recipe->inputs) PUSH(arena, &copy.inputs, copy_port(copier, &plain, port));
  FOR_EACH (port, &recipe->outputs) PUSH(arena, &copy.outputs, copy_port(copier, &plain, port));
  FOR_EACH (assignment, &recipe->assignments)
    PUSH(arena, &copy.assignments,
         (Assignment){copier_get(copier, assignment->variable), copier_get(copier, assignment->value)});
  Map checked = {0}, assumed = {0};
  FOR_EACH (check, &recipe->checks) {
    Expr condition = expr_rewrite(check->condition->has_sources ? &copier->sizes : &plain, check->condition);
    if (is_news(copier->arena, &checked, condition))
      PUSH(arena, &copy.checks,
           (RecipeCheck){condition, arena_format(arena, "%s", check->text), check->is_assumption,
                         check->is_ceiling});
  }
  FOR_EACH (assumption, &recipe->assumptions) {
    Expr condition = expr_rewrite(&copier->sizes, *assumption);
    if (is_news(copier->arena, &assumed, condition)) PUSH(arena, &copy.assumptions, condition);
  }
  FOR_EACH (layer, &layers) recipe_add_conditions(arena, &copy, *layer);
  return copy;
}

// ---- The copies that compiling makes ----

Copier copier_for_compiling(Arena *owner, Arena *scratch) {
  Graph *graph = graph_new(owner);
  graph->keeps_layouts = true;
  Copier copier = copier_new(scratch, graph);
  copier.drops_taps = true;
  return copier;
}

// What taps have kept from folding into constants must do so before layouts are kept.
static Recipe with_constants_folded(Arena *scratch, const Recipe *source) {
  NodeList nodes = recipe_live_nodes(scratch, source);
  bool hides_constants = false;
  FOR_EACH (node, &nodes) hides_constants |= node_is_tap(*node) && (*node)->operands[0]->is_static;
  if (!hides_constants) return *source;
  Copier copier = copier_new(scratch, graph_new(scratch));
  copier.drops_taps = true;
  return recipe_copy(source, &copier, NULL, NULL);
}

// `source`, with checks of its own that can be added to.
static Recipe with_own_checks(Arena *arena, const Recipe *source) {
  Recipe recipe = *source;
  recipe.checks.items = COPY_ARRAY(arena, RecipeCheck, source->checks.items, source->checks.count);
  recipe.checks.capacity = recipe.checks.count;
  return recipe;
}

Recipe recipe_prepare(Arena *owner, Arena *scratch, const Recipe *source, const ExprList *facts,
                      const Target *target) {
  Copier copier = copier_for_compiling(scratch, scratch);
  Recipe folded = with_constants_folded(scratch, source), declared = with_own_checks(scratch, &folded);
  FOR_EACH (fact, facts) {
    if (!rewriter_assume(&copier.sizes, *fact))
      raise_error(TG_ERROR_ARGUMENT, "the fact %s cannot hold", expr_text(scratch, *fact));
    PUSH(scratch, &declared.checks,
         (RecipeCheck){*fact, .text = "a fact that the program was compiled with"});
  }
  NodeList nodes = recipe_live_nodes(scratch, &folded);
  Weights weights = weights_new(scratch, target, &nodes);
  weights.keeper = source->keeper;
  Recipe rewritten = recipe_copy(&declared, &copier, rewrite_for_fusion, &weights);
  rewritten = recipe_precompute(scratch, &rewritten, target);
  // A last copy leaves behind the weights' first forms, and with them the file that they came from.
  Copier keeper = copier_for_compiling(owner, scratch);
  Recipe kept = recipe_copy(&rewritten, &keeper, move_into_weights, &weights);
  kept.weight_bytes = weights.bytes;
  return kept;
}

Recipe recipe_variant(Arena *scratch, const Recipe *recipe, bool is_general) {
  Copier copier = copier_for_compiling(scratch, scratch);
  Recipe variant = with_own_checks(scratch, recipe);
  variant.assumptions = (ExprList){0};
  for (int i = 0; !is_general && i < recipe->assumptions.count; i++) {
    Expr condition = expr_rewrite(&copier.sizes, recipe->assumptions.items[i]);
    if (!expr_is(condition, 1) && rewriter_assume(&copier.sizes, recipe->assumptions.items[i]))
      PUSH(scratch, &variant.checks,
           (RecipeCheck){condition, "an assumption of the compiled form", .is_assumption = true});
  }
  return recipe_copy(&variant, &copier, NULL, NULL);
}
