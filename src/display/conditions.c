// The report on guards: what each call checks, and what the first variant assumes. Each condition is written
// as it reads once the assumptions before it hold, since its general form can fill pages.
#include <string.h>

#include "display/subject.h"
#include "display/text.h"

enum { LONGEST_MEANING = 200 };

typedef struct {
  Subject *subject;
  Rewriter assumed;  // the assumptions so far
  Rewriter usual;    // all of them
  Map seen;
  ShownConditions shown;
} Report;

static const char *verdict(Subject *s, Expr condition) {
  Expr given = expr_rewrite(&s->given, condition);
  if (given == condition) return "";
  if (expr_is_constant(given)) return given->value ? "  (holds)" : "  (FAILS)";
  return arena_format(s->arena, "  (that is, %s)", expr_text(s->arena, given));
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
    if (condition->has_sources || expr_is(condition, 1) || !rewriter_assume(&r->assumed, *assumption))
      continue;
    PUSH(arena, &r->shown.assumptions, (ShownCondition){condition, title, NULL});
    is_first |= condition->kind != EXPR_NONZERO;
  }
  for (int i = 0; i < layer->conditions.guards.count; i++) {
    const Guard *guard = &layer->conditions.guards.items[i];
    if (!map_add(arena, &r->seen, guard->condition)) continue;
    // A broadcast's first guard says what the layer needs, and the rest only spell that out.
    Expr condition = is_first ? before[i] : expr_rewrite(&r->usual, guard->condition);
    if (expr_is(condition, 1) || (condition != guard->condition && !map_add(arena, &r->seen, condition))) {
      r->shown.implied++;
      continue;
    }
    PUSH(arena, &r->shown.guards, (ShownCondition){condition, title, gist_of(arena, guard->meaning)});
    is_first = false;
  }
}

ShownConditions subject_conditions(Subject *s) {
  Report r = {.subject = s, .assumed = {.arena = s->arena, .pool = s->graph ? s->graph->pool : NULL}};
  r.usual = r.assumed;
  FOR_EACH (layer, &s->layers) {
    FOR_EACH (assumption, &(*layer)->conditions.assumptions) {
      if (!(*assumption)->has_sources) rewriter_assume(&r.usual, *assumption);
    }
  }
  FOR_EACH (layer, &s->layers) add_layer(&r, *layer);
  return r.shown;
}

static void write_condition(Text *out, Subject *s, const ShownCondition *shown, int width) {
  Arena *arena = s->arena;
  write_lines(out,
              arena_format(arena, "  %s%s", expr_text(arena, shown->condition), verdict(s, shown->condition)),
              width, 4);
  write_lines(out,
              arena_format(arena, "      %s%s%s", shown->layer, shown->meaning ? ": " : "",
                           shown->meaning ? shown->meaning : ""),
              width, 6);
}

void report_guards(Text *out, Subject *s, int width) {
  ShownConditions shown = subject_conditions(s);
  bool has_guards = shown.guards.count || shown.implied;
  write_lines(out, has_guards ? "Guards, which each call checks:" : "No guards: any sizes will do.", width,
              0);
  FOR_EACH (guard, &shown.guards) write_condition(out, s, guard, width);
  if (shown.implied)
    write_lines(out, arena_format(s->arena, "  and %d that the assumptions imply", shown.implied), width, 4);
  if (shown.assumptions.count)
    write_lines(out, "Assumptions; a call that breaks one compiles a second variant:", width, 0);
  FOR_EACH (assumption, &shown.assumptions) write_condition(out, s, assumption, width);
}
