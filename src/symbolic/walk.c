// The memo behind walks, and the walks that only search.
#include "symbolic/walk.h"

enum { LARGEST_PLAIN_WALK = 512, LARGEST_PART_REVISITED = 16 };

static Visited walk_with_memo(Walk *walk, Expr root) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    arena_free(walk->arena);
    raise_again(&error);
  }
  Visited result = walk->visit(walk, root);
  trap_leave(&trap);
  arena_free(walk->arena);
  return result;
}

Visited walk_from(Expr root, Visit *visit, void *state) {
  Walk walk = {.visit = visit, .state = state};
  if (root->size <= LARGEST_PLAIN_WALK) return visit(&walk, root);
  Arena arena = {0};
  walk.arena = &arena;
  return walk_with_memo(&walk, root);
}

Visited walk_into(Walk *walk, Expr e) {
  if (!walk->arena || e->size <= LARGEST_PART_REVISITED) return walk->visit(walk, e);
  const Visited *known = map_get(&walk->memo, e);
  if (known) return *known;
  Visited result = walk->visit(walk, e);
  map_put(walk->arena, &walk->memo, e, COPY_ARRAY(walk->arena, Visited, &result, 1));
  return result;
}

static Visited find_part(Walk *walk, Expr e) {
  Expr part = *(const Expr *)walk->state;
  bool found = e == part;
  // An operand is older than the node that uses it.
  for (int i = 0; i < e->operand_count && !found && e->id > part->id; i++)
    found = walk_into(walk, e->operands[i]).value;
  return (Visited){.value = found};
}

bool expr_contains(Expr e, Expr part) { return walk_from(e, find_part, (void *)&part).value; }

typedef struct {
  Arena *arena;
  ExprList *symbols;
} Collection;

static void add_symbol(Collection *collection, Expr symbol) {
  FOR_EACH (known, collection->symbols) {
    if (*known == symbol) return;
  }
  PUSH(collection->arena, collection->symbols, symbol);
}

static Visited collect_symbols(Walk *walk, Expr e) {
  if (e->kind == EXPR_SYMBOL) add_symbol(walk->state, e);
  for (int i = 0; i < e->operand_count && e->has_symbols; i++) walk_into(walk, e->operands[i]);
  return (Visited){0};
}

void expr_collect_symbols(Arena *arena, Expr e, ExprList *symbols) {
  walk_from(e, collect_symbols, &(Collection){arena, symbols});
}
