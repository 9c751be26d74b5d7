// Diagrams, in Mermaid and in DOT. A name is only ever a label, never an identifier.
#include <ctype.h>
#include <string.h>

#include "base/integer.h"
#include "display/text.h"

enum { WIDEST_LABEL = 120, MOST_LABEL_BYTES = 1000, MOST_TYPES = 8 };

typedef enum { LOOK_STEP, LOOK_INPUT, LOOK_WEIGHT, LOOK_OUTPUT, LOOK_COUNT } Look;

typedef struct {
  void (*write_label)(Text *out, const TextList *lines);
  const char *opening[LOOK_COUNT], *closing[LOOK_COUNT];  // around a node's label
  const char *arrow, *weight_arrow, *edge_end, *weight_edge_end;
  const char *box_opening, *box_title_end, *box_closing;
} Syntax;

// ---- What both draw ----

static Look look_of(const Entry *entry) {
  if (entry_is_parameter(entry)) return LOOK_WEIGHT;
  return entry->kind == ENTRY_INPUT ? LOOK_INPUT : LOOK_STEP;
}

static TextList label_of(Arena *arena, const Entry *entry) {
  TextList lines = {0}, literals = {0};
  PUSH(arena, &lines, entry->kind == ENTRY_STEP ? entry_title(arena, entry) : entry->name);
  FOR_EACH (input, &entry->inputs) {
    if (!input->source && input->type) PUSH(arena, &literals, input->name);
  }
  FOR_EACH (option, &entry->options) PUSH(arena, &literals, *option);
  if (literals.count) PUSH(arena, &lines, text_joined(arena, &literals, ", "));
  for (int i = 0; i < entry->outputs.count && i < MOST_TYPES; i++)
    if (entry->outputs.items[i].type) PUSH(arena, &lines, entry->outputs.items[i].type);
  return lines;
}

static void write_node(Text *out, const Syntax *syntax, const char *id, Look look, const TextList *label) {
  Arena *arena = out->arena;
  TextList lines = {0};
  FOR_EACH (line, label) {
    // Graphviz limits a string's bytes, of which combining marks can pack any number into a column.
    const char *safe = safe_text(arena, arena_format(arena, "%.*s", MOST_LABEL_BYTES, *line));
    PUSH(arena, &lines, text_shortened(arena, safe, WIDEST_LABEL));
  }
  text_append(out, "  %s%s\"", id, syntax->opening[look]);
  syntax->write_label(out, &lines);
  text_append(out, "\"%s\n", syntax->closing[look]);
}

static void write_edge(Text *out, const Syntax *syntax, const Entry *from, const char *to) {
  if (!from) return;
  bool is_weight = entry_is_parameter(from);
  text_append(out, "  n%d %s %s%s\n", from->number, is_weight ? syntax->weight_arrow : syntax->arrow, to,
              is_weight ? syntax->weight_edge_end : syntax->edge_end);
}

static void write_boxes(Text *out, const Syntax *syntax, const Outline *outline) {
  int count = 0;
  FOR_EACH (entry, &outline->entries) count = max_int(count, (*entry)->kernel);
  TextList *members = NEW_ARRAY(out->arena, TextList, count + 1);
  FOR_EACH (entry, &outline->entries)
    PUSH(out->arena, &members[(*entry)->kernel], arena_format(out->arena, "n%d", (*entry)->number));
  for (int kernel = 1; kernel <= count; kernel++) {
    if (!members[kernel].count) continue;
    text_append(out, "  subgraph cluster%d %s\"kernel %d\"%s\n", kernel, syntax->box_opening, kernel,
                syntax->box_title_end);
    FOR_EACH (member, &members[kernel]) text_append(out, "    %s%s\n", *member, syntax->edge_end);
    text_append(out, "  %s\n", syntax->box_closing);
  }
}

static void write_graph(Text *out, const Syntax *syntax, const Outline *outline) {
  Arena *arena = out->arena;
  text_use_utf8(arena);
  FOR_EACH (entry, &outline->entries) {
    const char *id = arena_format(arena, "n%d", (*entry)->number);
    TextList label = label_of(arena, *entry);
    write_node(out, syntax, id, look_of(*entry), &label);
    FOR_EACH (input, &(*entry)->inputs) write_edge(out, syntax, input->source, id);
  }
  FOR_EACH (output, &outline->outputs) {
    const char *id = arena_format(arena, "o%d", (int)(output - outline->outputs.items));
    const char *lines[] = {output->name, output->type};
    write_node(out, syntax, id, LOOK_OUTPUT, &(TextList){lines, output->type ? 2 : 1, 2});
    write_edge(out, syntax, output->source, id);
  }
  write_boxes(out, syntax, outline);
}

// ---- Mermaid ----

static bool follows(const char *start, const char *at, const char *word) {
  size_t length = strlen(word);
  return (size_t)(at - start) >= length && strncmp(at - length, word, length) == 0;
}

// Mermaid reads a label as Markdown and HTML, after scanning whole lines for "direction TB" and "style
// ...:#".
static bool is_plain_in_mermaid(const char *start, const char *at) {
  if (isalnum((unsigned char)*at) || *at == '/') return true;
  if (at == start || follows(start, at, "direction") || follows(start, at, "www")) return false;
  if (*at == '_') return isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
  if (*at == '(') return at[-1] != ']';
  if (*at == '.' || *at == ')') return at[1] != ' ' || !isdigit((unsigned char)*start);
  return strchr(" ,-+=[]?", *at);
}

// Even as entities, $$ begins a formula, fa:fa-car is an icon, and the ligature fl and the pilcrow begin
// Mermaid's own marks for entities.
static bool begins_mermaid_mark(Character c, const char *next) {
  return c.code == '$' || (c.code == ':' && *next == 'f') || c.code == 0xfb02 || c.code == 0xb6;
}

static void escape_for_mermaid(Text *out, const char *text) {
  for (const char *at = text; *at;) {
    Character c = first_character(at);
    // It keeps the degree sign and the pilcrow for marking entities.
    bool is_plain = c.bytes > 1 ? c.code != 0xb0 && c.code != 0xb6 && !follows(text, at, "direction")
                                : is_plain_in_mermaid(text, at);
    if (is_plain) {
      text_append(out, "%.*s", c.bytes, at);
    } else {
      text_append(out, "#%d;", (int)c.code);
    }
    at += c.bytes;
    if (begins_mermaid_mark(c, at)) text_append(out, "<wbr>");
  }
}

// Entities are decoded before Markdown is read, but that leaves a block of HTML alone.
static void write_mermaid_label(Text *out, const TextList *lines) {
  Text label = {.arena = out->arena};
  FOR_EACH (line, lines) {
    if (line != lines->items) text_append(&label, "<br>");
    escape_for_mermaid(&label, *line);
  }
  text_append(out, strchr(text_string(&label), '#') ? "<div>%s</div>" : "%s", text_string(&label));
}

void render_mermaid(Text *out, const Outline *outline, bool left_to_right) {
  static const Syntax mermaid = {.write_label = write_mermaid_label,
                                 .opening = {"[", "([", "[(", "{{"},
                                 .closing = {"]", "])", ")]", "}}"},
                                 .arrow = "-->",
                                 .weight_arrow = "-.->",
                                 .edge_end = "",
                                 .weight_edge_end = "",
                                 .box_opening = "[",
                                 .box_title_end = "]",
                                 .box_closing = "end"};
  static const char *const classes[] = {[LOOK_INPUT] = "input", [LOOK_WEIGHT] = "weight"};
  text_append(out, "flowchart %s\n", left_to_right ? "LR" : "TD");
  write_graph(out, &mermaid, outline);
  text_append(out,
              "  classDef input fill:#d5e8d4,color:#000\n  classDef weight fill:#eeeeee,color:#000\n"
              "  classDef output fill:#ffe6cc,color:#000\n");
  FOR_EACH (entry, &outline->entries) {
    if (look_of(*entry) != LOOK_STEP)
      text_append(out, "  class n%d %s\n", (*entry)->number, classes[look_of(*entry)]);
  }
  for (int i = 0; i < outline->outputs.count; i++) text_append(out, "  class o%d output\n", i);
}

// ---- DOT ----

// Graphviz expands \N and its like, and HTML's entities.
static void escape_for_dot(Text *out, const char *text) {
  while (*text) {
    int plain = (int)strcspn(text, "\"\\&");
    text_append(out, "%.*s", plain, text);
    text += plain;
    if (*text == '&') text_append(out, "&amp;");
    if (*text == '"' || *text == '\\') text_append(out, "\\%c", *text);
    text += *text != 0;
  }
}

static void write_dot_label(Text *out, const TextList *lines) {
  FOR_EACH (line, lines) {
    if (line != lines->items) text_append(out, "\\n");
    escape_for_dot(out, *line);
  }
}

void render_dot(Text *out, const Outline *outline, bool left_to_right) {
  static const Syntax dot = {
      .write_label = write_dot_label,
      .opening = {" [label=", " [label=", " [label=", " [label="},
      .closing = {"];", ", shape=ellipse, fillcolor=\"#d5e8d4\"];",
                  ", shape=cylinder, fillcolor=\"#eeeeee\"];",
                  ", shape=box, style=\"filled,rounded\", peripheries=2, fillcolor=\"#ffe6cc\"];"},
      .arrow = "->",
      .weight_arrow = "->",
      .edge_end = ";",
      .weight_edge_end = " [style=dashed];",
      .box_opening = "{ label=",
      .box_title_end = "; labeljust=l; style=rounded; color=\"#9673a6\";",
      .box_closing = "}"};
  text_append(out, "digraph {\n  rankdir=%s; ranksep=0.3; fontname=Helvetica; fontsize=11;\n",
              left_to_right ? "LR" : "TB");
  text_append(out,
              "  node [shape=box, style=filled, fillcolor=\"#dae8fc\", fontname=Helvetica, fontsize=11];\n");
  write_graph(out, &dot, outline);
  text_append(out, "}\n");
}
