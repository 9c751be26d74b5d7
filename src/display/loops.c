// The report on loops: each kernel's nests, before they are vectorised and tiled, in a notation like
// Python's.
#include "display/inspection.h"
#include "display/text.h"

enum { LONGEST_OPERAND = 60 };

typedef struct {
  Text *out;
  Arena *arena;
  Inspection *inspection;
  Map buffer_names;
  int temporaries, constants;
  TextList legend;  // of the buffers that the current kernel is the first to use
  // Of the current nest:
  const Nest *nest;
  Map shared, texts;
  int values, depth;
} Printer;

static void say(const Printer *p, const char *statement) {
  write_line(p->out, "%*s%s", 2 * p->depth, "", statement);
}
static const char *size_of(const Printer *p, Expr size) { return size_text(&p->inspection->sizes, size); }

// ---- Buffers ----

static const char *name_anew(Printer *p, const Buffer *buffer) {
  if (buffer->kind == BUFFER_INPUT)
    return p->inspection->compilation.computation.inputs.items[buffer->port].name;
  if (buffer->kind == BUFFER_OUTPUT)
    return p->inspection->compilation.computation.outputs.items[buffer->port].name;
  if (buffer->kind == BUFFER_VARIABLE) return fused_layer_name(p->inspection, buffer->source->layer);
  bool is_constant = buffer->kind == BUFFER_CONSTANT;
  const char *name = is_constant ? arena_format(p->arena, "c%d", p->constants++)
                                 : arena_format(p->arena, "t%d", p->temporaries++);
  const char *place = buffer->escapes ? "in the call's memory" : "a part at a time in each thread's scratch";
  if (!p->inspection->kernels.count) place = "a temporary";
  if (is_constant)
    place =
        arena_format(p->arena, "a constant of %s", fused_layer_name(p->inspection, buffer->source->layer));
  PUSH(p->arena, &p->legend,
       arena_format(p->arena, "%s: %s[%s], %s", name, dtype_name(buffer->dtype), size_of(p, buffer->count),
                    place));
  return name;
}

static const char *element_text(Printer *p, const Buffer *buffer, const char *offset) {
  if (!map_get(&p->buffer_names, buffer)) map_put(p->arena, &p->buffer_names, buffer, name_anew(p, buffer));
  return arena_format(p->arena, "%s[%s]", (const char *)map_get(&p->buffer_names, buffer), offset);
}

// ---- Terms ----

static const char *term_text(Printer *p, Term term);

static const char *infix_of(Op op) {
  static const char *const signs[OP_COUNT] = {
      [OP_ADD] = "+",  [OP_SUB] = "-",         [OP_MUL] = "*",         [OP_DIV] = "/",
      [OP_AND] = "&",  [OP_OR] = "|",          [OP_XOR] = "^",         [OP_EQUAL] = "==",
      [OP_LESS] = "<", [OP_LESS_EQUAL] = "<=", [OP_SHIFT_LEFT] = "<<", [OP_SHIFT_RIGHT] = ">>"};
  return signs[op];
}

static const char *operand_text(Printer *p, Term term) {
  const char *text = term_text(p, term);
  bool is_loose = term->kind == TERM_CHOOSE || (term->kind == TERM_APPLY && infix_of(term->op)) ||
                  (term->kind == TERM_FORMULA && term->expr->kind > EXPR_INDEX);
  return is_loose && !map_get(&p->texts, term) ? arena_format(p->arena, "(%s)", text) : text;
}

static const char *apply_text(Printer *p, Term term) {
  if (infix_of(term->op)) {
    const char *left = operand_text(p, term->operands[0]);
    return arena_format(p->arena, "%s %s %s", left, infix_of(term->op), operand_text(p, term->operands[1]));
  }
  TextList operands = {0};
  for (int i = 0; i < term->operand_count; i++) PUSH(p->arena, &operands, term_text(p, term->operands[i]));
  return arena_format(p->arena, "%s(%s)",
                      term->op == OP_CAST ? dtype_name(term->dtype) : op_traits[term->op].name,
                      text_joined(p->arena, &operands, ", "));
}

static const char *axes_text(const Printer *p, int first, int end) {
  TextList axes = {0};
  for (int axis = first; axis < end; axis++)
    PUSH(p->arena, &axes, arena_format(p->arena, "i%d < %s", axis, size_of(p, p->nest->extents[axis])));
  return text_joined(p->arena, &axes, ", ");
}

static void open_loop(Printer *p, int first, int end) {
  if (first == end) return;
  say(p, arena_format(p->arena, "for %s:", axes_text(p, first, end)));
  p->depth++;
}

static const char *update_text(const Printer *p, const char *target, Op combine, const char *value) {
  if (combine == OP_SCATTER) return arena_format(p->arena, "%s = %s", target, value);
  if (infix_of(combine)) return arena_format(p->arena, "%s %s= %s", target, infix_of(combine), value);
  return arena_format(p->arena, "%s = %s(%s, %s)", target, op_traits[combine].name, target, value);
}

// Opens the loop over the depth axes, and returns the name of its running value.
static const char *begin_combining(Printer *p, Op combine, tg_dtype dtype) {
  const char *name = arena_format(p->arena, "v%d", p->values++);
  say(p,
      arena_format(p->arena, "%s = %s", name, scalar_text(p->arena, dtype, scalar_identity(combine, dtype))));
  open_loop(p, p->nest->rank, nest_axis_count(p->nest));
  return name;
}

static const char *reduction_text(Printer *p, Term term) {
  int depth = p->depth;
  const char *name = begin_combining(p, term->op, term->dtype);
  say(p, update_text(p, name, term->op, term_text(p, term->operands[0])));
  p->depth = depth;
  return name;
}

static const char *lookup_text(Printer *p, Term term) {
  say(p, arena_format(p->arena, "i%d = checked(%s, %s)", term->slot, term_text(p, term->operands[0]),
                      size_of(p, term->expr)));
  return operand_text(p, term->operands[1]);
}

static const char *choice_text(Printer *p, Term term) {
  const char *then = operand_text(p, term->operands[0]);
  return arena_format(p->arena, "%s if %s else %s", then, size_of(p, term->expr),
                      operand_text(p, term->operands[1]));
}

// Writes the statements that it needs. What is shared or long gets a name.
static const char *term_text(Printer *p, Term term) {
  const char *text = map_get(&p->texts, term);
  if (text) return text;
  switch (term->kind) {
    case TERM_CONSTANT: return scalar_text(p->arena, term->dtype, term->value);
    case TERM_FORMULA: return size_of(p, term->expr);
    case TERM_LOAD: text = element_text(p, term->buffer, size_of(p, term->expr)); break;
    case TERM_APPLY: text = apply_text(p, term); break;
    case TERM_CHOOSE: text = choice_text(p, term); break;
    case TERM_LOOKUP: text = lookup_text(p, term); break;
    case TERM_REDUCE: text = reduction_text(p, term); break;
  }
  if (term->kind != TERM_REDUCE) {
    if (!map_get(&p->shared, term) && (term->kind == TERM_LOAD || text_width(text) <= LONGEST_OPERAND))
      return text;
    say(p, arena_format(p->arena, "v%d = %s", p->values, text));
    text = arena_format(p->arena, "v%d", p->values++);
  }
  map_put(p->arena, &p->texts, term, text);
  return text;
}

// ---- Nests ----

// What a sort, a search or a suppression makes of the values along the depth.
static const char *ordering_text(Printer *p, const char *value) {
  const Nest *nest = p->nest;
  const char *over = axes_text(p, nest->rank, nest_axis_count(nest));
  if (nest->kind == NEST_EXTREME)
    return arena_format(p->arena, "arg%s(%s for %s%s)", op_traits[nest->combine].name, value, over,
                        nest->takes_last ? ", last" : "");
  TextList operands = {0};
  for (int i = 0; i < BOX_TERMS && nest->box[i]; i++) PUSH(p->arena, &operands, term_text(p, nest->box[i]));
  PUSH(p->arena, &operands, value);
  const char *name = nest->kind == NEST_SUPPRESS ? "suppress" : nest->kind == NEST_SORT ? "sort" : "argsort";
  return arena_format(p->arena, "%s(%s for %s%s)[:%s]", name, text_joined(p->arena, &operands, ", "), over,
                      nest->descending ? ", descending" : "", size_of(p, nest->kept));
}

static void write_store(Printer *p, const Store *store) {
  const Nest *nest = p->nest;
  const char *value = NULL, *offset = size_of(p, store->offset);
  int depth = p->depth;
  if (nest->kind == NEST_PRODUCT) {
    value = begin_combining(p, OP_ADD, store->buffer->dtype);
    const char *left = operand_text(p, nest->left);
    say(p, arena_format(p->arena, "%s += %s * %s", value, left, operand_text(p, nest->right)));
    p->depth = depth;
  } else if (nest->kind == NEST_SCAN) {
    value = begin_combining(p, nest->combine, store->buffer->dtype);
    say(p, update_text(p, value, nest->combine, term_text(p, store->value)));
  } else {
    if (nest->kind == NEST_SCATTER) open_loop(p, nest->rank, nest_axis_count(nest));
    value = term_text(p, store->value);
  }
  if (nest->kind == NEST_SCATTER) offset = term_text(p, nest->position);
  if (nest->kind == NEST_SORT || nest_stores_positions(nest)) value = ordering_text(p, value);
  static const char *const transforms[] = {"fft", "ifft", "rfft", "irfft"};
  if (nest->kind == NEST_FOURIER) {
    value = arena_format(p->arena, "%s(%s)", transforms[nest->fourier], value);
    offset = arena_format(p->arena, "%s:", offset);
  }
  say(p, update_text(p, element_text(p, store->buffer, offset),
                     nest->kind == NEST_SCATTER ? nest->combine : OP_SCATTER, value));
}

static void write_nest(Printer *p, const Nest *nest) {
  Map used = {0};
  p->nest = nest;
  p->shared = p->texts = (Map){0};
  p->values = 0;
  p->depth = 1;
  FOR_EACH (part, &nest->parts) {
    for (int i = 0; i < (*part)->operand_count; i++)
      if (!map_add(p->arena, &used, (*part)->operands[i]))
        map_add(p->arena, &p->shared, (*part)->operands[i]);
  }
  open_loop(p, 0, nest->rank);
  if (nest->condition) {
    say(p, arena_format(p->arena, "if %s:", term_text(p, nest->condition)));
    p->depth++;
  }
  FOR_EACH (store, &nest->stores) write_store(p, store);
}

static void write_legend(Printer *p) {
  FOR_EACH (line, &p->legend) write_line(p->out, "  # %s", *line);
  p->legend.count = 0;
}

void write_nests(Text *out, Inspection *inspection) {
  Printer p = {.out = out, .arena = out->arena, .inspection = inspection};
  FOR_EACH (kernel, &inspection->kernels) {
    write_line(out, "%s", kernel_heading(inspection, *kernel));
    FOR_EACH (nest, &(*kernel)->group->nests) write_nest(&p, *nest);
    write_legend(&p);
  }
  if (inspection->kernels.count) return;
  FOR_EACH (section, &inspection->compilation.fusion.sections) {
    FOR_EACH (nest, &section->nests) write_nest(&p, *nest);
  }
  write_legend(&p);
}

void report_loops(Text *out, Inspection *inspection) {
  inspect_through(inspection, PASS_GROUP);
  write_nests(out, inspection);
}
