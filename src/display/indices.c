// The report on views: where each element lies in the nearest tensor that is stored or computed.
#include "display/subject.h"
#include "display/text.h"
#include "ops/build.h"

typedef struct {
  Subject *subject;
  Map values;  // from a node to the first LayerInput that has it as its result
} Tracer;

static Tracer tracer_new(Subject *s) {
  Tracer tracer = {.subject = s};
  FOR_EACH (layer, &s->layers) {
    for (int i = 0; i < (*layer)->results.count; i++) {
      const Node *node = result_node((LayerInput){*layer, i});
      if (node && !map_get(&tracer.values, node))
        map_put(s->arena, &tracer.values, node,
                COPY_ARRAY(s->arena, LayerInput, (&(LayerInput){*layer, i}), 1));
    }
  }
  return tracer;
}

static const Node *viewed(const Node *node) {
  return node_class(node) == CLASS_MOVEMENT && node->op != OP_CONTIGUOUS ? node_unmarked(node->operands[0])
                                                                         : NULL;
}

// The movements inside a layer that computes, such as a product's last reshape, are its own affair.
static const Node *source_of(const Tracer *tracer, const Node *node) {
  const Node *source = node;
  for (; node; node = viewed(node))
    if (map_get(&tracer->values, node)) source = node;
  return source;
}

static const char *name_of(const Tracer *tracer, const Node *node) {
  const LayerInput *value = map_get(&tracer->values, node);
  return value ? subject_value_name(tracer->subject, *value) : "a computed value";
}

static const char *fill_text(const Tracer *tracer, const Node *fill) {
  Scalar value;
  return node_uniform_value(fill, &value) ? scalar_text(tracer->subject->arena, fill->dtype, value)
                                          : name_of(tracer, fill);
}

// Composes the movements, and notes where each padding shows.
static View trace(const Tracer *tracer, const Node *node, const Node *source, TextList *paddings) {
  Subject *s = tracer->subject;
  View view = view_identity(&node->shape);
  for (; node != source; node = viewed(node)) {
    View step = node_view(node);
    Expr outside = expr_rewrite(
        &s->usual, expr_not(expr_substitute_indices(step.valid, view.indices, node->shape.rank)));
    if (node->op == OP_PAD && !expr_is(outside, 0))
      PUSH(s->arena, paddings,
           arena_format(s->arena, "%s where %s", fill_text(tracer, node_unmarked(node->operands[1])),
                        expr_text(s->arena, outside)));
    view = view_compose(&view, &step);
  }
  return view;
}

static const char *index_names(Arena *arena, int rank) {
  TextList names = {0};
  for (int axis = 0; axis < rank; axis++) PUSH(arena, &names, arena_format(arena, "i%d", axis));
  return text_joined(arena, &names, ", ");
}

static void write_view(Text *out, const Tracer *tracer, const SubjectOutput *output) {
  Subject *s = tracer->subject;
  const Node *node = result_node(output->source), *source = source_of(tracer, node);
  const char *name = subject_output_name(s, output), *source_name = name_of(tracer, source);
  TextList paddings = {0};
  View view = trace(tracer, node, source, &paddings);
  if (source == node) {
    write_line(out, "%s: %s is no view of another tensor", name, type_text(&s->usual, node));
  } else {
    write_line(out, "%s: %s is a view of %s: %s", name, type_text(&s->usual, node), source_name,
               type_text(&s->usual, source));
    write_line(out, "  %s[%s] = %s%s", name, index_names(s->arena, node->shape.rank), source_name,
               sizes_text(&s->usual, view.indices, view.source.rank));
  }
  write_line(out, "  index: %s", size_text(&s->usual, view_flat_index(&view)));
  write_line(
      out, "  valid: %s",
      expr_is(expr_rewrite(&s->usual, view.valid), 1) ? "everywhere" : size_text(&s->usual, view.valid));
  if (paddings.count) write_line(out, "  fill:  %s", text_joined(s->arena, &paddings, ", else "));
}

void report_indices(Text *out, Subject *s) {
  Tracer tracer = tracer_new(s);
  FOR_EACH (output, &s->outputs) write_view(out, &tracer, output);
}
