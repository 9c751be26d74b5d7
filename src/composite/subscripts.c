// NumPy's indexing, from text:
//
//   subscripts = subscript ("," subscript)* ","?
//   subscript  = "..." | "None" | expr | expr? ":" expr? (":" expr?)? | "@" expr?
//
// Each "@" stands for the next tensor, of indices or a mask. An expression after it is the size that its axis
// must have.
#include <ctype.h>
#include <string.h>

#include "composite/composite.h"
#include "composite/selection.h"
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

// ---- Reading the text ----

// What is taken of one axis.
typedef struct {
  enum { BY_RANGE, BY_NUMBER, BY_INDICES, BY_MASK } kind;
  Range range;   // for a number, one element
  Node *tensor;  // a mask is flat
} Subscript;

typedef struct {
  Node *x;  // reshaped to have one axis for each subscript: a mask's are merged, and None is one of size 1
  Subscript axes[MAX_RANK];
  int count;
  const Node *given;  // for messages
  Node *const *tensors;
  int tensor_count;
  int first, last, picks;  // where the subscripts that are no range stand in the text, and their number
  int ranges_before;       // the first of those
} Key;

static bool is_mask(const Node *tensor) { return tensor->dtype == TG_BOOL; }

// The number of axes that an ellipsis stands for.
static int unmentioned_axes(const Key *key, Pieces subscripts) {
  int ellipses = 0, marks = 0, used = 0, rank = key->x->shape.rank;
  FOR_EACH (subscript, &subscripts) {
    ellipses += is_ellipsis(*subscript);
    marks += **subscript == '@';
    used += !is_ellipsis(*subscript) && !is_new_axis(*subscript);
  }
  if (marks != key->tensor_count)
    raise_error(TG_ERROR_ARGUMENT, "the subscripts have %d '@' for %d tensors of indices", marks,
                key->tensor_count);
  for (int i = 0; i < marks; i++) used += is_mask(key->tensors[i]) ? key->tensors[i]->shape.rank - 1 : 0;
  if (ellipses > 1) raise_error(TG_ERROR_FORMAT, "only one subscript may be '...'");
  if (used > rank) raise_error(TG_ERROR_SHAPE, "%d subscripts are too many for %d axes", used, rank);
  return rank - used;
}

static Subscript whole_axis(const Node *x, int axis) {
  return (Subscript){BY_RANGE, {graph_integer(x->graph, 0), node_size(x, axis), graph_integer(x->graph, 1)}};
}

static void add_whole_axes(Key *key, int count) {
  for (; count--; key->count++) key->axes[key->count] = whole_axis(key->x, key->count);
}

static Expr parse_size(Graph *graph, const char *text) {
  Expr size = expr_parse(graph->pool, text);
  op_borrow_sizes(graph, size);
  return size;
}

static Subscript read_slice(const Key *key, const Pieces *parts) {
  Graph *graph = key->x->graph;
  if (parts->count > 3) raise_error(TG_ERROR_FORMAT, "a slice has at most two colons");
  Expr bounds[3] = {0};
  for (int i = 0; i < parts->count; i++)
    if (*parts->items[i]) bounds[i] = parse_size(graph, parts->items[i]);
  Expr size = node_size(key->x, key->count);
  return (Subscript){BY_RANGE, resolve_slice(graph_conditions(graph), size, bounds[0], bounds[1], bounds[2])};
}

static Subscript read_number(const Key *key, const char *text) {
  Graph *graph = key->x->graph;
  Expr position = resolve_index(key->x, key->count, parse_size(graph, text)), one = graph_integer(graph, 1);
  return (Subscript){BY_NUMBER, {position, one, one}};
}

static void require_fit(const Key *key, int axis, Expr size) {
  const Node *x = key->x;
  require(graph_conditions(x->graph), expr_equal(node_size(x, axis), size),
          "a mask of %s does not fit axis %d of %s", expr_brief(&x->graph->arena, size),
          axis + key->given->shape.rank - x->shape.rank, node_type_text(key->given));
}

static Subscript read_mask(Key *key, Node *mask) {
  int first = key->count, rank = mask->shape.rank;
  for (int axis = 0; axis < rank; axis++) require_fit(key, first + axis, node_size(mask, axis));
  Shape covered = shape_of(mask->graph->pool, key->x->shape.sizes + first, rank);
  key->x = rank ? nd_flatten(key->x, first, first + rank - 1) : nd_insert_axis(key->x, first);
  return (Subscript){BY_MASK, .tensor = nd_flatten(nd_conform(mask, "a mask", &covered), 0, -1)};
}

static Subscript read_tensor(Key *key, const char *size) {
  Node *tensor = *key->tensors++;
  if (is_mask(tensor)) return read_mask(key, tensor);
  if (!dtype_is_integer(tensor->dtype))
    raise_error(TG_ERROR_DTYPE, "indices must be integers or bools, not %s", node_type_text(tensor));
  if (*size) require_fit(key, key->count, parse_size(tensor->graph, size));
  return (Subscript){BY_INDICES, .tensor = tensor};
}

static void add_subscript(Key *key, const char *text, int position) {
  Pieces parts = split(&key->x->graph->arena, text, ':');
  Subscript subscript = *text == '@'      ? read_tensor(key, text + 1)
                        : parts.count > 1 ? read_slice(key, &parts)
                                          : read_number(key, text);
  if (subscript.kind != BY_RANGE && !key->picks++) {
    key->first = position;
    key->ranges_before = key->count;
  }
  if (subscript.kind != BY_RANGE) key->last = position;
  key->axes[key->count++] = subscript;
}

static Key read_key(Node *x, const char *text, Node *const *tensors, int tensor_count) {
  Key key = {x, .given = x, .tensors = tensors, .tensor_count = tensor_count};
  Pieces pieces = split(&x->graph->arena, text, ',');
  if (!*pieces.items[pieces.count - 1]) pieces.count--;
  int skipped = unmentioned_axes(&key, pieces);
  for (int i = 0; i < pieces.count; i++) {
    const char *subscript = pieces.items[i];
    if (is_ellipsis(subscript)) {
      add_whole_axes(&key, skipped);
    } else if (is_new_axis(subscript)) {
      key.x = nd_insert_axis(key.x, key.count);
      add_whole_axes(&key, 1);
    } else {
      add_subscript(&key, subscript, i);
    }
  }
  add_whole_axes(&key, key.x->shape.rank - key.count);
  return key;
}

// ---- The elements that a key names ----

typedef struct {
  Shape shape;
  Node *indices[MAX_RANK];  // of that shape, for each axis of the key
  int follows[MAX_RANK];    // for a whole axis, which has no indices: its place in that shape
} Elements;

static bool is_whole(const Key *key, int axis) {
  const Subscript *subscript = &key->axes[axis];
  return subscript->kind == BY_RANGE && expr_is(subscript->range.start, 0) &&
         expr_is(subscript->range.step, 1) && subscript->range.count == node_size(key->x, axis);
}

// Fills in the key's tensors as indices, and gives the shape that they broadcast to.
static Shape find_indices(const Key *key, Node **indices) {
  Graph *graph = key->x->graph;
  Shape shape = {.pool = graph->pool};
  for (int axis = 0; axis < key->count; axis++) {
    const Subscript *subscript = &key->axes[axis];
    if (!subscript->tensor) continue;
    indices[axis] = subscript->kind == BY_MASK ? nd_flat_nonzero(subscript->tensor) : subscript->tensor;
    shape = shape_broadcast(graph_conditions(graph), &shape, &indices[axis]->shape);
  }
  return shape;
}

// The axes of the indices stand where the indices did, if those stood together, and else first.
static Elements elements_named(const Key *key) {
  Graph *graph = key->x->graph;
  Elements named = {.shape.pool = graph->pool};
  Shape common = find_indices(key, named.indices);
  int place = key->last - key->first + 1 == key->picks ? key->ranges_before : 0;
  for (int axis = 0; axis <= key->count; axis++) {
    for (int i = 0; axis == place && i < common.rank; i++) shape_append(&named.shape, common.sizes[i]);
    if (axis == key->count || key->axes[axis].kind != BY_RANGE) continue;
    named.follows[axis] = named.shape.rank;
    shape_append(&named.shape, key->axes[axis].range.count);
  }
  for (int axis = 0; axis < key->count; axis++) {
    Node **indices = &named.indices[axis];
    Range range = key->axes[axis].range;
    if (*indices) {
      for (int i = place + common.rank; i < named.shape.rank; i++) *indices = nd_insert_axis(*indices, -1);
      *indices = nd_broadcast_to(*indices, &named.shape);
    } else if (!is_whole(key, axis)) {
      Expr position = range.start;
      if (key->axes[axis].kind == BY_RANGE)
        position = expr_add(position, expr_mul(range.step, shape_index(&named.shape, named.follows[axis])));
      *indices = op_formula(graph, TG_I64, &named.shape, position);
    }
  }
  return named;
}

// ---- Reading and writing them ----

// Slices and numbers are views, which leave the key only its tensors.
static void apply_views(Key *key) {
  int kept = 0;
  for (int axis = 0; axis < key->count; axis++) {
    Subscript subscript = key->axes[axis];
    if (!subscript.tensor) key->x = op_slice(key->x, kept, subscript.range);
    if (subscript.kind == BY_NUMBER) {
      key->x = nd_squeeze(key->x, one_axis(kept, key->x->shape.rank));
    } else {
      key->axes[kept] = subscript.tensor ? subscript : whole_axis(key->x, kept);
      kept++;
    }
  }
  key->count = kept;
}

static Node *read_elements(Key key) {
  apply_views(&key);
  if (!key.tensor_count) return key.x;
  Elements named = elements_named(&key);
  return op_gather(key.x, named.indices, named.follows);
}

// NumPy lets updates have more axes than they need, if those come first and have size 1.
static Node *with_rank_of(Node *updates, int rank) {
  int spare = updates->shape.rank - rank;
  return spare > 0 ? nd_squeeze(updates, all_axes(spare)) : nd_with_rank(updates, rank);
}

static Node *combined(Op combine, Node *x, Node *updates) {
  updates = nd_broadcast_to(updates, &x->shape);
  return combine == OP_SCATTER ? updates : op_binary(combine, x, updates);
}

// NULL unless the key takes everything, or has one mask whose elements all get the same updates. Then no
// size is read from data.
static Node *updated_by_choice(const Key *key, Node *updates, Op combine) {
  int masked = -1, rank = key->count;
  for (int axis = 0; axis < rank; axis++) {
    if (is_whole(key, axis)) continue;
    if (masked >= 0 || key->axes[axis].kind != BY_MASK) return NULL;
    masked = axis;
  }
  updates = with_rank_of(updates, rank);
  if (masked < 0) return combined(combine, key->x, updates);
  if (!expr_is(node_size(updates, masked), 1)) return NULL;
  Node *mask = nd_along_axis(key->axes[masked].tensor, masked, rank);
  return nd_where(mask, combined(combine, key->x, updates), key->x);
}

static Node *write_elements(const Key *key, Node *updates, Op combine) {
  Node *chosen = updated_by_choice(key, updates, combine);
  if (chosen) return chosen;
  Elements named = elements_named(key);
  updates = nd_broadcast_to(with_rank_of(updates, named.shape.rank), &named.shape);
  return op_scatter(key->x, named.indices, named.follows, updates, combine);
}

// ---- The public operations ----

OPERATION(index,
          "NumPy's indexing, from text such as \"1:, ::-1\", in which each @ is one of the indices or masks.",
          {"x", "indices"}, {{"subscripts", TG_ATTRIBUTE_TEXT}}, .optional_operands = 1, .is_variadic = true,
          .apart = ~1U) {
  return read_elements(
      read_key(use->operands[0], text_at(use, 0), use->operands + 1, use->operand_count - 1));
}

tg_tensor *tg_index(tg_tensor *x, const char *subscripts) {
  return apply_op(&index_row, TG_LIST(x), GIVEN(given_text(subscripts)));
}

tg_tensor *tg_index_with(tg_tensor *x, const char *subscripts, tg_tensor *const *indices, int count) {
  return apply_op_to_list(&index_row, TG_LIST(x), indices, count, GIVEN(given_text(subscripts)));
}

OPERATION(put_at, "A copy of x with updates written where index would read.", {"x", "updates", "indices"},
          {{"subscripts", TG_ATTRIBUTE_TEXT}, CHOICE("mode", scatter_modes)}, .optional_operands = 1,
          .is_variadic = true, .apart = ~3U, .yields_name = true) {
  Node *x = use->operands[0];
  Op combine = scatter_combine(integer_at(use, 1));
  if ((combine == OP_ADD || combine == OP_MUL) && dtype_is_float(use->operands[1]->dtype) &&
      !dtype_is_float(x->dtype))
    raise_error(TG_ERROR_DTYPE, "the updates would lose their fractions in %s; cast them, or x",
                dtype_name(x->dtype));
  if (x->dtype == TG_BOOL) combine = combine == OP_ADD ? OP_MAX : combine == OP_MUL ? OP_MIN : combine;
  Key key = read_key(x, text_at(use, 0), use->operands + 2, use->operand_count - 2);
  return op_reshape(write_elements(&key, op_cast(use->operands[1], x->dtype), combine), &x->shape);
}

tg_tensor *tg_put_at(tg_tensor *x, const char *subscripts, tg_tensor *const *indices, int count,
                     tg_tensor *updates, tg_scatter_mode mode) {
  return apply_op_to_list(&put_at_row, TG_LIST(x, updates), indices, count,
                          GIVEN(given_text(subscripts), given_integer(mode)));
}
