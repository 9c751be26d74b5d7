// The header that goes with an exported object, and the name that it declares.
#include "base/dtype.h"
#include "engine/export/export.h"

static bool is_letter_or_digit(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

// The prefix keeps any name clear of keywords and of the C library, and lets it begin with a digit.
const char *export_symbol(Arena *arena, const char *name) {
  Text symbol = {.arena = arena};
  text_append(&symbol, "tgjit_");
  for (const char *at = name; *at; at++) {
    if ((unsigned char)*at >= 0x80) {
      text_append(&symbol, "%02x", (unsigned char)*at);
    } else {
      text_append(&symbol, "%c", is_letter_or_digit(*at) ? *at : '_');
    }
  }
  return text_string(&symbol);
}

// As it would stand in a C string, and such that it cannot end a comment, begin one or make a trigraph.
static void append_escaped(Text *text, const char *name) {
  for (const char *at = name; *at; at++) {
    bool is_plain = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
    if (*at == '/' && (at[1] == '*' || (at > name && at[-1] == '*'))) is_plain = false;
    if (*at == '?' && at[1] == '?') is_plain = false;
    text_append(text, is_plain ? "%c" : "\\%03o", (unsigned char)*at);
  }
}

static void append_ports(Text *text, const char *title, const tg_port *ports, int count) {
  text_append(text, " *\n * %s:%s\n", title, count ? "" : " none");
  for (int i = 0; i < count; i++) {
    text_append(text, " *   %d  \"", i);
    append_escaped(text, ports[i].name);
    text_append(text, "\"  %s[", dtype_name(ports[i].dtype));
    for (int axis = 0; axis < ports[i].rank; axis++) {
      if (axis) text_append(text, ", ");
      append_escaped(text, ports[i].size_texts[axis]);
    }
    text_append(text, "]\n");
  }
}

const char *export_header(Arena *arena, const Contents *contents, const Target *target) {
  const Plan *plan = &contents->first_plan;
  const char *symbol = contents->bundle.symbol;
  Text text = {.arena = arena};
  text_append(&text,
              "/* A model that tgjit %s exported for %s. Link its object file with libtgjit_runtime:\n *\n"
              " *   tg_program *program = tg_program_load(&%s, NULL, &error);\n",
              tg_version(), target->cpu, symbol);
  append_ports(&text, "Inputs", plan->inputs.items, plan->inputs.count);
  append_ports(&text, "Outputs", plan->outputs.items, plan->outputs.count);
  // Declaring it twice is allowed, so it needs no guard.
  text_append(&text,
              " */\n#include <tgjit/runtime.h>\n\n"
              "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
              "extern const tg_exported %s;\n\n"
              "#ifdef __cplusplus\n}\n#endif\n",
              symbol);
  return text_string(&text);
}
