#include "jit/fusion/placement.h"

#include "base/integer.h"
#include "base/table.h"
#include "ops/build.h"

enum {
  CHEAP_COST = 8,  // up to this, computing a value again beats a trip through memory
  // Bounds on one kernel's code, and on the recursion that builds it.
  MAX_INLINED_SIZE = 1024,
  MAX_INLINED_DEPTH = 128,
  MAX_INLINED_RESHAPES = 8,  // with permutations between them, each may double the size of an index
  MAX_INLINED_PARTS = 4,
  MAX_JOINT_PARTS = 8,
  PART_ALIGNMENT = 8,
};

// How a node is read, once everything between it and the stored nodes after it is inlined.
typedef struct {
  const Node *reader;  // a stored node
  uint64_t path;       // a hash of the views on the way; equal paths read equal elements
  bool is_shared;      // there are other readers or paths, or a path reads elements more than once
  bool is_partial;     // read under a condition, or by a nest that cannot hold a reduction
  bool needs_memory;
} Use;

typedef struct {
  int users;
  int cost, size, depth, reshapes;  // of computing it inline
  bool follows_heavy;  // an elementwise function of a product or reduction, best computed beside it
  bool has_reduction;
  Use use;
} Facts;

typedef struct {
  Placement *placements;
  Facts *facts;
} Placer;

static bool is_cheap(const Facts *facts) { return facts->cost <= CHEAP_COST && !facts->follows_heavy; }
static bool repeats_elements(const Node *node) { return node->op == OP_EXPAND || node->op == OP_WINDOW; }

// If either side of it has to be stored, the narrow one is.
static bool widens_bytes(const Node *node) {
  return node->op == OP_CAST && dtype_is_integer(node->operands[0]->dtype) &&
         dtype_bytes(node->operands[0]->dtype) == 1 && dtype_bytes(node->dtype) > 1;
}

static bool keeps_elements(const Node *node) {
  return node_class(node) == CLASS_ELEMENTWISE || node->op == OP_RESHAPE || node->op == OP_PERMUTE;
}

static Shape without_unit_axes(const Shape *shape) {
  Shape rest = {.pool = shape->pool};
  for (int axis = 0; axis < shape->rank; axis++)
    if (!expr_is(shape->sizes[axis], 1)) rest.sizes[rest.rank++] = shape->sizes[axis];
  return rest;
}

// Adding or removing axes of size 1 leaves the indices as they are.
static bool regroups_elements(const Node *node) {
  if (node->op != OP_RESHAPE) return false;
  Shape before = without_unit_axes(&node->operands[0]->shape), after = without_unit_axes(&node->shape);
  return !shape_equal(&before, &after);
}

// ---- Forwards: what each node costs ----

static bool any_part_follows_heavy(const Placer *placer, const Node *concat) {
  for (int i = 0; i < concat->operand_count; i++)
    if (placer->facts[concat->operands[i]->id].follows_heavy) return true;
  return false;
}

// Inlined, a concatenation is a branch, which must not fall inside a vector.
static bool concat_can_be_inlined(const Placer *placer, const Node *concat) {
  int axis = concat->attributes.axis;
  for (int i = 0; axis == concat->shape.rank - 1 && i < concat->operand_count; i++) {
    Expr size = node_size(concat->operands[i], axis);
    if (!expr_is_constant(size) || size->value % PART_ALIGNMENT) return false;
  }
  return concat->operand_count <= MAX_INLINED_PARTS && !any_part_follows_heavy(placer, concat);
}

static bool parts_can_be_joint(const Placer *placer, const Node *concat) {
  for (int i = 1; i < concat->operand_count; i++)
    if (!shape_equal(&concat->operands[i]->shape, &concat->operands[0]->shape)) return false;
  return concat->operand_count <= MAX_JOINT_PARTS && !any_part_follows_heavy(placer, concat);
}

// These give the reason to store a node, or NULL.
static const char *must_be_stored(const Placer *placer, const Node *node) {
  const Facts *facts = &placer->facts[node->id];
  if (node->op == OP_CONCAT && !concat_can_be_inlined(placer, node))
    return "the parts of a concatenation are written into it";
  if (node->op == OP_CONTIGUOUS) return "it must be contiguous";
  if (node_is_patch(node)) return "a few of its elements are written again";
  if (node_class(node) == CLASS_CONTROL) return "it passes through a loop, a callback or a size";
  if (node_is_matmul(node)) return "a product is never computed twice";
  if (node->op == OP_SCATTER || (node_class(node) == CLASS_COMBINING && node->op != OP_REDUCE))
    return "a scan, sort or scatter has loops of its own";
  return facts->size > MAX_INLINED_SIZE || facts->depth > MAX_INLINED_DEPTH ||
                 facts->reshapes > MAX_INLINED_RESHAPES
             ? "one loop's code would grow too long"
             : NULL;
}

static void measure(Placer *placer, const Node *node) {
  Facts *facts = &placer->facts[node->id];
  Placement *placement = &placer->placements[node->id];
  facts->cost = node->op == OP_INPUT || node->op == OP_VARIABLE ||
                (node->op == OP_CONSTANT && !expr_is(shape_count(&node->shape), 1));
  facts->cost += op_traits[node->op].cost;
  facts->size = 1;
  for (int i = 0; i < node->operand_count; i++) {
    const Facts *operand = &placer->facts[node->operands[i]->id];
    // A costly operand that is read again will be stored, and then costs a load.
    bool is_load = !is_cheap(operand) && (operand->users > 1 || repeats_elements(node) || widens_bytes(node));
    facts->cost = (int)min_i64(facts->cost + (is_load ? 1 : operand->cost), INT16_MAX);
    facts->follows_heavy |= operand->follows_heavy && !is_load && keeps_elements(node);
    // Stored or not, the code of a costly operand appears once, so its readers share it out.
    int size = is_cheap(operand) ? operand->size : (operand->size + operand->users - 1) / operand->users;
    facts->size = (int)min_i64(facts->size + size, INT16_MAX);
    facts->depth = max_int(facts->depth, operand->depth + 1);
    if (!is_load) facts->reshapes = max_int(facts->reshapes, operand->reshapes + regroups_elements(node));
  }
  if (node->op == OP_CONCAT) placement->parts_as_one = parts_can_be_joint(placer, node);
  store_for(placement, must_be_stored(placer, node));
  if (placement->is_stored) *facts = (Facts){.users = facts->users, .cost = 1, .size = 1};
  if (node_is_matmul(node) || node->op == OP_REDUCE) {
    facts->cost = 1;
    facts->follows_heavy = true;
  }
}

// ---- Backwards: how each node is read ----

static const char *reason_to_store(Placer *placer, const Node *node) {
  const Facts *facts = &placer->facts[node->id];
  // A view passes the question on to its source.
  if (node_class(node) == CLASS_SOURCE || node_class(node) == CLASS_MOVEMENT || !facts->use.reader)
    return NULL;
  if (facts->use.needs_memory) return "a product reads its left operand from memory";
  if (facts->use.is_shared && !is_cheap(facts)) return "it is costly, and is read more than once";
  if (node->op != OP_REDUCE) return NULL;
  Facts *reader = &placer->facts[facts->use.reader->id];
  if (facts->use.is_partial || reader->has_reduction)
    return "the loop that reads it cannot hold this reduction";
  reader->has_reduction = true;
  return NULL;
}

static Use use_of_operand(const Placer *placer, const Node *node, int i) {
  const Placement *placement = &placer->placements[node->id];
  Use use = placement->is_stored ? (Use){.reader = node} : placer->facts[node->id].use;
  bool is_joint = placement->is_stored && placement->parts_as_one;
  if (node_class(node) != CLASS_ELEMENTWISE && !is_joint)
    use.path = hash_mix(hash_mix(use.path, (uint64_t)node->id), (uint64_t)i);
  use.is_shared |= repeats_elements(node) || node->operands[i]->loop != node->loop ||
                   (node->op == OP_GATHER && i == 0 && !node->operands[0]->is_static) ||
                   (node->op == OP_PAD && i == 1) || (node_is_matmul(node) && i == 1);
  use.is_partial |=
      node->op == OP_PAD || (node_class(node) != CLASS_ELEMENTWISE && node_class(node) != CLASS_MOVEMENT);
  use.needs_memory |= node_is_matmul(node) && i != 1;
  return use;
}

static void add_use(Use *all, Use use) {
  if (!all->reader) {
    *all = use;
    return;
  }
  all->is_shared |= use.is_shared || all->reader != use.reader || all->path != use.path;
  all->is_partial |= use.is_partial;
  all->needs_memory |= use.needs_memory;
}

static void keep_row_major(Placement *placement) {
  store_for(placement, "it must be contiguous");
  placement->is_row_major = true;
}

// Other stored nodes may turn out to be views of somebody else's buffer.
static bool can_be_overwritten(const Placer *placer, const Node *usual, const Node *patch) {
  return (usual->op == OP_CONCAT || node_is_patch(usual)) && placer->facts[usual->id].users == 1 &&
         usual->loop == patch->loop;
}

static void decide(Placer *placer, const Node *node) {
  Placement *placement = &placer->placements[node->id];
  if (!placement->is_stored) store_for(placement, reason_to_store(placer, node));
  placement->is_row_major |= node->op == OP_CONTIGUOUS;
  // Parts are written straight to where they belong.
  if (node->op == OP_CONTIGUOUS && node->operands[0]->op == OP_CONCAT)
    keep_row_major(&placer->placements[node->operands[0]->id]);
  placement->overwrites = node_is_patch(node) && can_be_overwritten(placer, node->operands[2], node);
  if (placement->overwrites) keep_row_major(&placer->placements[node->operands[2]->id]);
  for (int i = 0; i < node->operand_count; i++)
    add_use(&placer->facts[node->operands[i]->id].use, use_of_operand(placer, node, i));
}

Placement *place_nodes(Arena *arena, const NodeList *nodes, const NodeList *outputs) {
  int ids = nodes->count ? nodes->items[nodes->count - 1]->id + 1 : 0;
  Placer placer = {NEW_ARRAY(arena, Placement, ids), NEW_ARRAY(arena, Facts, ids)};
  FOR_EACH (output, outputs) store_for(&placer.placements[(*output)->id], "it is an output, or is assigned");
  FOR_EACH (node, nodes) {
    for (int i = 0; i < (*node)->operand_count; i++) placer.facts[(*node)->operands[i]->id].users++;
  }
  FOR_EACH (node, nodes) measure(&placer, *node);
  for (int i = nodes->count - 1; i >= 0; i--) decide(&placer, nodes->items[i]);
  place_scatters_in_loops(arena, nodes, placer.placements);
  return placer.placements;
}
