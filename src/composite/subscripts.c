// NumPy's indexing, from text:
//
//   subscripts = subscript ("," subscript)* ","?
//   subscript  = "..." | "None" | expr | expr? ":" expr? (":" expr?)? | "@" expr?
//
// Each "@" stands for the next tensor of indices. An expression after it is the size that its axis must have.
#include <ctype.h>
#include <string.h>

#include "composite/composite.h"
#include "context/operation.h"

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

// ---- Tensors of indices ----

// The axes that they index, once the other subscripts have been applied.
typedef struct {
  int64_t axes[MAX_RANK];
  int count;
  int first, last, picks;  // among the subscripts, where plain numbers count too
} Selection;

static void note_pick(Selection *selection, int position) {
  if (!selection->picks++) selection->first = position;
  selection->last = position;
}

static void select_axis(Selection *selection, Node *x, int axis, const char *size) {
  if (*size)
    require(graph_conditions(x->graph), expr_equal(node_size(x, axis), expr_parse(x->graph->pool, size)),
            "a mask of %s does not fit axis %d of %s", size, axis, node_type_text(x));
  selection->axes[selection->count++] = axis;
}

// Broadcast against each other, and stacked along a last axis.
static Node *coordinates_of(Node **indices, int count) {
  for (int i = 0; i < count; i++) {
    if (!dtype_is_integer(indices[i]->dtype))
      raise_error(TG_ERROR_DTYPE, "indices must be integers, not %s", node_type_text(indices[i]));
    indices[i] = op_cast(indices[i], TG_I64);
  }
  nd_broadcast(indices, count);
  return nd_stack(indices, count, -1);
}

// The axes of the indices stand where the indices did, if those stood together, and else first.
static Node *gather(Node *x, const Selection *selection, Node **indices) {
  int place = selection->last - selection->first + 1 == selection->picks ? (int)selection->axes[0] : 0;
  if (selection->count == 1 && place == selection->axes[0]) return nd_take(x, indices[0], place);
  for (int i = 0; i < selection->count; i++) x = nd_move_axis(x, selection->axes[i], i);
  Node *coordinates = coordinates_of(indices, selection->count);
  x = nd_gather_nd(x, coordinates, 0);
  for (int i = 0; i < place; i++) x = nd_move_axis(x, coordinates->shape.rank - 1 + i, i);
  return x;
}

OPERATION(index, "NumPy's indexing, from text such as \"1:, ::-1\", in which each @ is one of the indices.",
          {"x", "indices"}, {{"subscripts", TG_ATTRIBUTE_TEXT}}, .optional_operands = 1, .is_variadic = true,
          .apart = ~1U) {
  Node *x = use->operands[0];
  Arena *arena = &x->graph->arena;
  Pieces pieces = split(arena, text_at(use, 0), ',');
  if (!*pieces.items[pieces.count - 1]) pieces.count--;
  int axis = 0, skipped = unmentioned_axes(pieces, x->shape.rank);
  Selection selection = {0};
  for (int i = 0; i < pieces.count; i++) {
    const char *subscript = pieces.items[i];
    Pieces parts = split(arena, subscript, ':');
    if (is_ellipsis(subscript)) {
      axis += skipped;
    } else if (is_new_axis(subscript)) {
      x = nd_insert_axis(x, axis++);
    } else if (parts.count > 1) {
      x = apply_slice(x, axis++, &parts);
    } else {
      note_pick(&selection, i);
      if (*subscript == '@') select_axis(&selection, x, axis++, subscript + 1);
      if (*subscript != '@') x = nd_pick(x, axis, expr_parse(x->graph->pool, subscript));
    }
  }
  if (selection.count != use->operand_count - 1)
    raise_error(TG_ERROR_ARGUMENT, "the subscripts have %d '@' for %d tensors of indices", selection.count,
                use->operand_count - 1);
  return selection.count ? gather(x, &selection, use->operands + 1) : x;
}

tg_tensor *tg_index(tg_tensor *x, const char *subscripts) {
  return apply_op(&index_row, TG_LIST(x), GIVEN(given_text(subscripts)));
}
