// The report on guards: what each call checks, and what the first variant assumes. Each condition is written
// as it reads once the assumptions before it hold, since its general form can fill pages.
#include <string.h>

#include "display/subject.h"
#include "display/text.h"

enum { LONGEST_MEANING = 200 };

typedef struct {
  Subject *subject;
  int width;
  Rewriter assumed;  // the assumptions so far
 Rewriter usual;  // all of them
  Map seen;
  Text guards, assumptions;
  int implied;  // guards that follow from the assumptions
} Report;

static const char *verdict(Subject *s, Expr condition) {
  Expr given = expr_rewrite(&s->given, condition);
  if (given == condition) return "";
  if (expr_is_constant(given)) return given->value ? "  (holds)" : "  (FAILS)";
  return arena_format(s->arena, "  (that is, %s)", expr_text(s->arena, given));
}

static void write_condition(Report *r, Text *out, Expr condition, const char *cause) {
  Arena *arena = r->subject->arena;
  write_lines(out, arena_format(arena, "  %s%s", expr_text(arena, condition), verdict(r->subject, condition)),
              r->width, 4);
  write_lines(out, arena_format(arena, "      %s", cause), r->width, 6);
}

// A long meaning has general shapes in it, and then its gist.
static const char *gist_of(Arena *arena, const char *meaning) {
  const char *colon = strrchr(meaning, ':');
  if (strlen(meaning) <= LONGEST_MEANING) return meaning;
  return text_shortened(arena, safe_text(arena, colon && colon[1] ? colon + 2 : meaning), LONGEST_MEANING);
}

static void add_layer(Report *r, const Layer *layer) {
  Arena *arena = r->subject->arena;
  const char *title = subject_layer_title(r->subject, layer);
  Expr *before = NEW_ARRAY(arena, Expr, layer->conditions.guards.count);
  for (int i = 0; i < layer->conditions.guards.count; i++)
    before[i] = expr_rewrite(&r->assumed, layer->conditions.guards.items[i].condition);
  bool is_first = false;
  FOR_EACH (assumption, &layer->conditions.assumptions) {
    Expr condition = expr_rewrite(&r->assumed, *assumption);
    if (condition->has_sources || expr_is(condition, 1) || !rewriter_assume(&r->assumed, *assumption)) continue;
    write_condition(r, &r->assumptions, condition, title);
    is_first |= condition->kind != EXPR_NONZERO;
  }
  for (int i = 0; i < layer->conditions.guards.count; i++) {
    const Guard *guard = &layer->conditions.guards.items[i];
    if (!map_add(arena, &r->seen, guard->condition)) continue;
    // A broadcast's first guard says what the layer needs, and the rest only spell that out.
    Expr condition = is_first ? before[i] : expr_rewrite(&r->usual, guard->condition);
    if (expr_is(condition, 1) || (condition != guard->condition && !map_add(arena, &r->seen, condition))) {
      r->implied++;
      continue;
    }
    write_condition(r, &r->guards, condition,
                    arena_format(arena, "%s: %s", title, gist_of(arena, guard->meaning)));
    is_first = false;
  }
}

void report_guards(Text *out, Subject *s, int width) {
  Report r = {.subject = s,
              .width = width,
              .assumed = {.arena = s->arena, .pool = s->graph ? s->graph->pool : NULL},
              .guards.arena = s->arena,
              .assumptions.arena = s->arena};
  r.usual = r.assumed;
  FOR_EACH (layer, &s->layers) {
    FOR_EACH (assumption, &(*layer)->conditions.assumptions) {
      if (!(*assumption)->has_sources) rewriter_assume(&r.usual, *assumption);
    }
  }
  FOR_EACH (layer, &s->layers) add_layer(&r, *layer);
  write_lines(
      out, r.guards.length || r.implied ? "Guards, which each call checks:" : "No guards: any sizes will do.",
      width, 0);
  text_append(out, "%s", text_string(&r.guards));
  if (r.implied)
    write_lines(out, arena_format(s->arena, "  and %d that the assumptions imply", r.implied), width, 4);
  if (!r.assumptions.length) return;
  write_lines(out, "Assumptions; a call that breaks one compiles a second variant:", width, 0);
  text_append(out, "%s", text_string(&r.assumptions));
}
