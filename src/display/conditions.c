// The report on guards: what each call checks, and what the first variant assumes.
#include "display/subject.h"
#include "display/text.h"

static const char *verdict(Subject *s, Expr condition) {
  Expr given = expr_rewrite(&s->given, condition);
  if (given == condition) return "";
  if (expr_is_constant(given)) return given->value ? "  (holds)" : "  (FAILS)";
  return arena_format(s->arena, "  (that is, %s)", expr_text(s->arena, given));
}

// Writes nothing for a condition that has been written, which a program too checks only once.
static void write_condition(Text *out, Subject *s, Map *seen, Expr condition, const char *cause, int width) {
  if (!map_add(s->arena, seen, condition)) return;
  write_lines(out, arena_format(s->arena, "  %s%s", expr_text(s->arena, condition), verdict(s, condition)),
              width, 4);
  write_lines(out, arena_format(s->arena, "      %s", cause), width, 6);
}

void report_guards(Text *out, Subject *s, int width) {
  Text guards = {.arena = s->arena}, assumptions = {.arena = s->arena};
  Map seen = {0};
  FOR_EACH (layer, &s->layers) {
    const char *name = subject_layer_title(s, *layer);
    FOR_EACH (guard, &(*layer)->conditions.guards)
      write_condition(&guards, s, &seen, guard->condition,
                      arena_format(s->arena, "%s: %s", name, guard->meaning), width);
    FOR_EACH (assumption, &(*layer)->conditions.assumptions) {
      if (!(*assumption)->has_sources) write_condition(&assumptions, s, &seen, *assumption, name, width);
    }
  }
  write_lines(out, guards.length ? "Guards, which each call checks:" : "No guards: any sizes will do.", width,
              0);
  text_append(out, "%s", text_string(&guards));
  if (!assumptions.length) return;
  write_lines(out, "Assumptions; a call that breaks one compiles a second variant:", width, 0);
  text_append(out, "%s", text_string(&assumptions));
}
