#include "display/outline.h"

#include "display/text.h"

Entry *outline_add(Arena *arena, Outline *outline, EntryKind kind, const char *name, const char *op) {
  Entry *entry = NEW(arena, Entry);
  *entry = (Entry){.kind = kind, .number = outline->entries.count, .name = name, .op = op};
  PUSH(arena, &outline->entries, entry);
  return entry;
}

const char *value_text(Arena *arena, const OutlineValue *value) {
  return arena_format(arena, "%s: %s", value->name, value->type ? value->type : "?");
}

const char *value_names(Arena *arena, const OutlineValues *values) {
  Text names = {.arena = arena};
  FOR_EACH (value, values) text_append(&names, "%s%s", value == values->items ? "" : ", ", value->name);
  return text_string(&names);
}

const char *entry_title(Arena *arena, const Entry *entry) {
  return entry->is_named ? arena_format(arena, "%s (%s)", entry->name, entry->op) : entry->name;
}

const char *parameters_text(Arena *arena, const Outline *outline) {
  return arena_format(arena, "%s (%s)", count_text(arena, outline->parameter_count),
                      bytes_text(arena, outline->parameter_bytes));
}
