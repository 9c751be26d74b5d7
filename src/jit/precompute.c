#include "jit/precompute.h"

#include "base/integer.h"
#include "jit/compile.h"
#include "ops/draft.h"
#include "ops/reference.h"
#include "runtime/call.h"

enum {
  MOST_FOLDED_ELEMENTS = 1 << 20,  // about what the reference evaluator does while a kernel compiles
  CHEAP_COST = 12,  // such as converting and scaling a weight, which takes less memory as it is
  LARGEST_RESULT = 256 << 20,
};

static int64_t element_count(const Node *node) {
  int64_t count = constant_count(&node->shape);
  return count < 0 ? INT64_MAX / (int64_t)sizeof(Scalar) : count;
}

static size_t byte_count(const Node *node) {
  return (size_t)(element_count(node) * dtype_bytes(node->dtype));
}

// ---- Evaluating ----

static double elements_computed(const Node *node) {
  if (node->op == OP_CONSTANT || node_class(node) == CLASS_MOVEMENT) return 0;
  if (node->op == OP_MATMUL)
    return (double)element_count(node) * (double)node_size(node->operands[0], -1)->value;
  if (node->op == OP_CONV) return (double)element_count(node) * (double)element_count(node->operands[1]);
  return (double)element_count(node_class(node) == CLASS_COMBINING ? node->operands[0] : node);
}

static bool is_little_work(Arena *arena, Node *node) {
  NodeList nodes = graph_live_nodes(arena, &node, 1);
  double elements = 0;
  FOR_EACH (part, &nodes) elements += elements_computed(*part);
  return elements <= MOST_FOLDED_ELEMENTS;
}

static void destroy_call(void *call) { call_destroy(call); }

static void run_into(Arena *scratch, const Target *target, Node *node, void *elements) {
  Recipe source = {.graph = node->graph};
  PUSH(scratch, &source.outputs, (RecipePort){.name = "constant", .node = node});
  Recipe recipe = recipe_prepare(scratch, scratch, &source, &(ExprList){0}, target);
  const Plan *plan = compile_plan(scratch, scratch, &recipe, target, NULL, 1);
  ThreadBudget *budget = NEW(scratch, ThreadBudget);
  budget->size = 1;
  Call *call = NEW(scratch, Call);
  arena_defer(scratch, destroy_call, call);
  if (!call_init(call, plan, budget)) raise_out_of_memory();
  call->outputs[0] =
      (OutputBinding){.is_callers = true, .callers_data = elements, .callers_bytes = byte_count(node)};
  tg_error error;
  if (call_bind(call, &error) || call_execute(call, false, &error)) raise_again(&error);
}

static Blob *compute(Arena *arena, const Target *target, Node *node) {
  Blob *blob = blob_allocate(arena, byte_count(node));
  Arena *scratch = arena_child(arena);
  Target runnable = target->runs_here ? *target : target_detect(scratch, NULL);
  run_into(scratch, &runnable, node, blob_data(blob));
  arena_free(scratch);
  return blob;
}

const void *static_elements(Arena *arena, const Target *target, Node *node) {
  if (node->shape.rank <= TG_MAX_RANK && !is_little_work(arena, node))
    return blob_data(compute(arena, target, node));
  Dense dense;
  reference_evaluate(arena, NULL, &node, 1, &dense);
  bool is_aligned = (uintptr_t)dense.data % (uintptr_t)dtype_bytes(node->dtype) == 0;
  return is_aligned ? dense.data : arena_copy(arena, dense.data, byte_count(node), 1);
}

// ---- Choosing ----

typedef struct {
  int cost;       // of an element, were it all inlined
  bool can_fail;  // on an index, which is for a call to report
  bool is_read;   // by a node that is not static, perhaps through views
  bool is_chosen;
} Facts;

typedef struct {
  const Target *target;
  Facts *facts;  // by node id
} Precomputer;

static void measure(Facts *facts, const Node *node) {
  Facts *own = &facts[node->id];
  own->cost = node_class(node) == CLASS_COMBINING ? INT16_MAX : op_traits[node->op].cost;
  own->can_fail = (node->op == OP_GATHER || node->op == OP_SCATTER) && node->attributes.axes;
  for (int i = 0; i < node->operand_count; i++) {
    own->cost = (int)min_i64(own->cost + facts[node->operands[i]->id].cost, INT16_MAX);
    own->can_fail |= facts[node->operands[i]->id].can_fail;
  }
}

static bool choose(Facts *facts, const Node *node) {
  Facts *own = &facts[node->id];
  own->is_chosen = node->is_static && own->is_read && node_class(node) != CLASS_MOVEMENT &&
                   own->cost > CHEAP_COST && !own->can_fail && byte_count(node) <= LARGEST_RESULT;
  for (int i = 0; i < node->operand_count; i++)
    facts[node->operands[i]->id].is_read |= !node->is_static || (own->is_read && !own->is_chosen);
  return own->is_chosen;
}

static Node *constant_if_chosen(Copier *copier, const Node *node, void *data) {
  const Precomputer *precomputer = data;
  if (!precomputer->facts[node->id].is_chosen) return NULL;
  Node *copy = copier_copy(copier, node);
  Arena *scratch = arena_child(copier->arena);
  Node *constant =
      op_constant(copier->to, copy->dtype, &copy->shape, static_elements(scratch, precomputer->target, copy));
  arena_free(scratch);
  return constant;
}

Recipe recipe_precompute(Arena *arena, const Recipe *recipe, const Target *target) {
  NodeList nodes = recipe_live_nodes(arena, recipe);
  Precomputer precomputer = {target, NEW_ARRAY(arena, Facts, recipe->graph->node_count)};
  bool has_any = false;
  FOR_EACH (node, &nodes) measure(precomputer.facts, *node);
  for (int i = nodes.count - 1; i >= 0; i--) has_any |= choose(precomputer.facts, nodes.items[i]);
  if (!has_any) return *recipe;
  Copier copier = copier_for_compiling(arena, arena);
  return recipe_copy(recipe, &copier, constant_if_chosen, &precomputer);
}
