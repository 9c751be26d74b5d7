// Finds the states of loops that can stay where they are: those that pass unchanged, or only through
// scatters. Without that, a loop which fills a table would copy all of it for each element.
#include "control/loop.h"
#include "jit/fusion/placement.h"

typedef struct {
  Arena *arena;
  const NodeList *nodes;
  Placement *placements;
  const Node *end;
  NodeList to_store;  // what must be computed before the value that it reads is overwritten
} Search;

// Nodes are lowered in order, and one that is not stored is computed where it is read. So `scatter` can
// overwrite its operand if all else that reads that comes earlier, in this very loop, and can be stored.
static bool can_overwrite(Search *s, const Node *scatter) {
  const Node *old = scatter->operands[0];
  Map pending = {0};  // the nodes whose readers load from `old`
  map_add(s->arena, &pending, old);
  FOR_EACH (item, s->nodes) {
    Node *node = *item;
    for (int i = node == scatter; node->id > old->id && i < node->operand_count; i++) {
      Node *operand = node->operands[i];
      bool lists_state = node == s->end && !ends_while(node) && i % 2 && i < 2 * loop_state_count(node);
      if (!map_get(&pending, operand) || lists_state) continue;
      bool is_earlier = node->id < scatter->id && node->loop == scatter->loop;
      if (is_earlier ? node_class(node) == CLASS_CONTROL : operand == old) return false;
      if (!is_earlier) PUSH(s->arena, &s->to_store, operand);
      if (is_earlier && !s->placements[node->id].is_stored) map_add(s->arena, &pending, node);
    }
    if (node == s->end) break;
  }
  return true;
}

// A WHILE's state may have several nodes, which would not know of each other.
static bool is_only_reader(const Search *s, const Node *state, int number) {
  FOR_EACH (node, s->nodes) {
    if (*node != state && loop_state_number(s->end, *node) == number) return false;
  }
  return loop_state_number(s->end, state) == number;
}

static void try_state(Search *s, int number) {
  const Node *next = loop_value(s->end, number), *state = next;
  s->to_store.count = 0;
  for (; state->op == OP_SCATTER && state->loop == s->end->operands[0]; state = state->operands[0])
    if (!can_overwrite(s, state)) return;
  if (!is_only_reader(s, state, number)) return;
  for (const Node *node = next; node != state; node = node->operands[0])
    s->placements[node->id].overwrites = true;
  s->placements[state->id].is_overwritten = true;
  FOR_EACH (node, &s->to_store)
    store_for(&s->placements[(*node)->id], "it reads what a scatter then overwrites");
}

void place_scatters_in_loops(Arena *arena, const NodeList *nodes, Placement *placements) {
  Search s = {arena, nodes, .placements = placements};
  FOR_EACH (node, nodes) {
    if ((*node)->op != OP_LOOP_END && (*node)->op != OP_WHILE_END) continue;
    s.end = *node;
    for (int i = 0; i < loop_state_count(s.end); i++) try_state(&s, i);
  }
}

const Node *overwritten_state(const Placement *placements, const Node *end, int number) {
  const Node *state = loop_value(end, number);
  while (state->op == OP_SCATTER && placements[state->id].overwrites) state = state->operands[0];
  return placements[state->id].is_overwritten && loop_state_number(end, state) == number ? state : NULL;
}
