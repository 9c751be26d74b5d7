// The tree of a graph's parts, and its levels.
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "base/table.h"
#include "display/text.h"

typedef struct {
  const char *text;
  TextList details;
} Twig;

typedef LIST(Twig) Twigs;

static void write_item(Text *out, const char *margin, bool is_last, const char *text) {
  text_append(out, "%s%s %s\n", margin, is_last ? "└──" : "├──", safe_text(out->arena, text));
}

static void write_branch(Text *out, const char *title, const Twigs *twigs, bool is_last) {
  const char *margin = is_last ? "    " : "│   ";
  write_item(out, "", is_last, title);
  for (int i = 0; i < twigs->count; i++) {
    const Twig *twig = &twigs->items[i];
    write_item(out, margin, i == twigs->count - 1, twig->text);
    const char *inner = arena_format(out->arena, "%s%s", margin, i == twigs->count - 1 ? "    " : "│   ");
    for (int j = 0; j < twig->details.count; j++)
      write_item(out, inner, j == twig->details.count - 1, twig->details.items[j]);
  }
}

static void write_counted_branch(Text *out, const char *title, const Twigs *twigs, bool is_last) {
  write_branch(out, arena_format(out->arena, "%s (%d)", title, twigs->count), twigs, is_last);
}

// "name: op(x, w) -> f32[n, 10]", with the results' names where they are others.
static Twig step_twig(Arena *arena, const Entry *step) {
  Text text = {.arena = arena};
  text_append(&text, "%s: %s(%s)", step->name, step->op, value_names(arena, &step->inputs));
  FOR_EACH (output, &step->outputs) {
    bool is_plain = output->type && strcmp(output->name, step->name) == 0;
    text_append(&text, "%s%s", output == step->outputs.items ? " -> " : ", ",
                is_plain ? output->type : value_text(arena, output));
  }
  return (Twig){text_string(&text), step->options};
}

static Twig source_twig(Arena *arena, const Entry *source) {
  const char *text = source->outputs.count ? value_text(arena, source->outputs.items) : source->name;
  return (Twig){.text = source->kind == ENTRY_VARIABLE ? arena_format(arena, "%s (variable)", text) : text};
}

typedef struct {
  const char *op;
  int count;
} Tally;

static int by_count(const void *a, const void *b) {
  const Tally *x = *(Tally *const *)a, *y = *(Tally *const *)b;
  return x->count != y->count ? y->count - x->count : strcmp(x->op, y->op);
}

static Twigs operator_twigs(Arena *arena, const Outline *outline) {
  NameMap known = {0};
  LIST(Tally *) tallies = {0};
  FOR_EACH (entry, &outline->entries) {
    if ((*entry)->kind != ENTRY_STEP) continue;
    Tally *tally = name_map_get(&known, (*entry)->op);
    if (!tally) {
      tally = COPY_ARRAY(arena, Tally, &(Tally){.op = (*entry)->op}, 1);
      name_map_put(arena, &known, tally->op, tally);
      PUSH(arena, &tallies, tally);
    }
    tally->count++;
  }
  if (tallies.count) qsort((void *)tallies.items, (size_t)tallies.count, sizeof(Tally *), by_count);
  Twigs twigs = {0};
  FOR_EACH (tally, &tallies)
    PUSH(arena, &twigs, (Twig){.text = arena_format(arena, "%s: %d", (*tally)->op, (*tally)->count)});
  return twigs;
}

void render_tree(Text *out, const Outline *outline) {
  Arena *arena = out->arena;
  text_use_utf8(arena);
  Twigs inputs = {0}, initializers = {0}, steps = {0}, outputs = {0}, totals = {0};
  FOR_EACH (entry, &outline->entries) {
    if ((*entry)->kind == ENTRY_STEP) PUSH(arena, &steps, step_twig(arena, *entry));
    if ((*entry)->kind == ENTRY_INPUT) PUSH(arena, &inputs, source_twig(arena, *entry));
    if (entry_is_parameter(*entry)) PUSH(arena, &initializers, source_twig(arena, *entry));
  }
  FOR_EACH (output, &outline->outputs) PUSH(arena, &outputs, (Twig){.text = value_text(arena, output)});
  PUSH(arena, &totals,
       (Twig){.text = arena_format(arena, "parameters: %s", parameters_text(arena, outline))});
  if (outline->arithmetic)
    PUSH(arena, &totals, (Twig){.text = arena_format(arena, "arithmetic: %s", outline->arithmetic)});
  Twigs operators = operator_twigs(arena, outline);

  text_append(out, "graph\n");
  write_counted_branch(out, "inputs", &inputs, false);
  write_counted_branch(out, "initializers", &initializers, false);
  write_counted_branch(out, "steps", &steps, false);
  write_counted_branch(out, "outputs", &outputs, false);
  write_branch(out, "totals", &totals, false);
  write_counted_branch(out, "operators", &operators, true);
  write_warnings(out, outline, 0);
}

// ---- Levels ----

// A step's level is one above the highest that it reads; inputs and parameters have level 0.
void render_levels(Text *out, const Outline *outline, int width) {
  Arena *arena = out->arena;
  text_use_utf8(arena);
  int *levels = NEW_ARRAY(arena, int, outline->entries.count), top = 0, widest = 0, steps = 0;
  TextList *members = NEW_ARRAY(arena, TextList, outline->entries.count + 1);
  FOR_EACH (entry, &outline->entries) {
    if (entry_is_parameter(*entry)) continue;
    int level = (*entry)->kind == ENTRY_STEP;
    FOR_EACH (input, &(*entry)->inputs) {
      if (input->source) level = max_int(level, levels[input->source->number] + 1);
    }
    levels[(*entry)->number] = level;
    PUSH(arena, &members[level], level ? entry_title(arena, *entry) : (*entry)->name);
    top = max_int(top, level);
  }
  for (int level = !members[0].count; level <= top; level++) {
    const char *label = level ? arena_format(arena, "level %d", level) : "inputs";
    write_lines(out, arena_format(arena, "%s: %s", label, text_joined(arena, &members[level], ", ")), width,
                4);
    if (level) steps += members[level].count;
    if (level) widest = max_int(widest, members[level].count);
  }
  write_lines(out,
              arena_format(arena, "%s in %s, at most %d side by side", counted_text(arena, steps, "layer"),
                           counted_text(arena, top, "level"), widest),
              width, 4);
  write_warnings(out, outline, width);
}
