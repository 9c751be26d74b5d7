// ONNX has no assertion. Each guard picks the only element of [0], or one past it, in a node that is named
// after what it checks. The picked zeros join the shape of a result, so that no reader can drop them.
#include "onnx/save/writer.h"

// The innermost loop in which the condition has a meaning, or NULL.
static const Node *home_of(Arena *arena, Expr condition) {
  ExprList symbols = {0};
  const Node *home = NULL;
  if (condition->has_sources) expr_collect_symbols(arena, condition, &symbols);
  FOR_EACH (symbol, &symbols) {
    const Node *source = (*symbol)->symbol->source;
    if (source && source->op == OP_MEASURE) source = source->loop;
    if (source && loop_encloses(home, source)) home = source;
  }
  return home;
}

static GuardList *guards_of(Writer *w, const Node *loop) {
  const void *key = loop ? (const void *)loop : w;
  if (!map_get(&w->guards, key)) map_put(w->arena, &w->guards, key, NEW(w->arena, GuardList));
  return map_get(&w->guards, key);
}

void add_guard(Writer *w, Guard guard) {
  GuardList *guards = guards_of(w, home_of(w->arena, guard.condition));
  PUSH(w->arena, guards, guard);
}

SavedTensor guarded(Writer *w, const Node *loop, SavedTensor result) {
  GuardList *guards = guards_of(w, loop);
  if (!guards->count) return result;
  const char *layer = w->layer;
  SavedTensor zero = literal_integer(w, 0);
  FOR_EACH (guard, guards) {
    SavedTensor index = convert(w, test1(w, "Not", condition_value(w, guard->condition)), TG_I64);
    w->layer = guard->meaning;
    SavedTensor picked = apply2(w, "Gather", literal_list(w, TG_SIZES(0)), index);
    w->layer = layer;
    zero = apply2(w, "Add", zero, picked);
  }
  guards->count = 0;
  SavedTensor shape = apply2(w, "Add", emit(w, "Shape", TG_I64, NO_ATTRIBUTES, &result, 1), zero);
  return emit(w, "Reshape", result.dtype, encode_int(w->arena, "allowzero", 1), VALUES(result, shape));
}
