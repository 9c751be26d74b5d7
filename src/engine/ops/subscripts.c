// NumPy's basic indexing, from text:
//
//   subscripts = subscript ("," subscript)* ","?
//   subscript  = "..." | "None" | expr | expr? ":" expr? (":" expr?)?
#include <ctype.h>
#include <string.h>

#include "engine/ops/ops.h"

typedef LIST(const char *) Pieces;

static const char *trimmed(Arena *arena, const char *start, const char *end) {
  while (start < end && isspace((unsigned char)*start)) start++;
  while (start < end && isspace((unsigned char)end[-1])) end--;
  return arena_format(arena, "%.*s", (int)(end - start), start);
}

// Splits at the separators that stand outside parentheses and quotes.
static Pieces split(Arena *arena, const char *text, char separator) {
  Pieces pieces = {0};
  const char *start = text, *at = text;
  bool quoted = false;
  for (int depth = 0; *at; at++) {
    if (quoted && *at == '\\' && at[1]) {
      at++;
      continue;
    }
    quoted ^= *at == '"';
    if (quoted) continue;
    depth += (*at == '(') - (*at == ')');
    if (*at != separator || depth != 0) continue;
    PUSH(arena, &pieces, trimmed(arena, start, at));
    start = at + 1;
  }
  PUSH(arena, &pieces, trimmed(arena, start, at));
  return pieces;
}

static bool is_ellipsis(const char *subscript) { return strcmp(subscript, "...") == 0; }
static bool is_new_axis(const char *subscript) { return strcmp(subscript, "None") == 0; }

// The number of axes that an ellipsis stands for.
static int unmentioned_axes(Pieces subscripts, int rank) {
  int ellipses = 0, used = 0;
  FOR_EACH (subscript, &subscripts) {
    ellipses += is_ellipsis(*subscript);
    used += !is_ellipsis(*subscript) && !is_new_axis(*subscript);
  }
  if (ellipses > 1) raise_error(TG_ERROR_FORMAT, "only one subscript may be '...'");
  if (used > rank) raise_error(TG_ERROR_SHAPE, "%d subscripts are too many for %d axes", used, rank);
  return rank - used;
}

static Node *apply_slice(Node *x, int axis, const Pieces *parts) {
  if (parts->count > 3) raise_error(TG_ERROR_FORMAT, "a slice has at most two colons");
  Expr bounds[3] = {0};
  for (int i = 0; i < parts->count; i++)
    if (*parts->items[i]) bounds[i] = expr_parse(x->graph->pool, parts->items[i]);
  return nd_slice(x, axis, bounds[0], bounds[1], bounds[2]);
}

Node *apply_subscripts(Node *x, const char *subscripts) {
  Arena *arena = &x->graph->arena;
  Pieces pieces = split(arena, subscripts, ',');
  if (!*pieces.items[pieces.count - 1]) pieces.count--;
  int axis = 0, skipped = unmentioned_axes(pieces, x->shape.rank);
  FOR_EACH (subscript, &pieces) {
    Pieces parts = split(arena, *subscript, ':');
    if (is_ellipsis(*subscript))
      axis += skipped;
    else if (is_new_axis(*subscript))
      x = nd_insert_axis(x, axis++);
    else if (parts.count > 1)
      x = apply_slice(x, axis++, &parts);
    else
      x = nd_pick(x, axis, expr_parse(x->graph->pool, *subscript));
  }
  return x;
}
