// An outline describes a graph in plain text, and every picture is drawn from one. It needs only names: types
// may be unknown, and the entries may form cycles. Its texts are as they came, and the renderers escape them.
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef LIST(const char *) TextList;

typedef enum { ENTRY_STEP, ENTRY_INPUT, ENTRY_CONSTANT, ENTRY_VARIABLE } EntryKind;

typedef struct Entry Entry;

typedef struct {
  const char *name;     // for a literal, the value itself; "_" for one that was left out
  const char *type;     // "f32[batch, 784]"; NULL when unknown
  const Entry *source;  // NULL for a literal, and when nothing is known to make it
} OutlineValue;

typedef LIST(OutlineValue) OutlineValues;

struct Entry {
  EntryKind kind;
  int number;  // its place in the outline
  const char *name, *op;
  bool is_named;                  // else the name only repeats the operation, as in "softmax_7"
  OutlineValues inputs, outputs;  // all but steps have no inputs and one output
  TextList options;               // each like "axis=-1"
  int kernel;                     // the box that it is drawn in, from 1; else 0
};

typedef struct {
  LIST(Entry *) entries;  // each after those that it reads, unless there is a cycle
  OutlineValues outputs;
  int64_t parameter_count, parameter_bytes;
  const char *arithmetic;  // NULL when unknown
  TextList warnings;
} Outline;

// Appends an entry, which has only its kind, number, name and operation.
Entry *outline_add(Arena *arena, Outline *outline, EntryKind kind, const char *name, const char *op);
static inline bool entry_is_parameter(const Entry *entry) {
  return entry->kind == ENTRY_CONSTANT || entry->kind == ENTRY_VARIABLE;
}

// ---- Renderers ---- Each appends UTF-8 to `out`, and raises. A width of 0 is no limit.

void render_table(Text *out, const Outline *outline, int width);
void render_tree(Text *out, const Outline *outline);
void render_levels(Text *out, const Outline *outline, int width);
void render_mermaid(Text *out, const Outline *outline, bool left_to_right);
void render_dot(Text *out, const Outline *outline, bool left_to_right);

// ---- What several renderers say alike ----

// "x: f32[batch, 784]"
const char *value_text(Arena *arena, const OutlineValue *value);
// "x, w, 0.5"
const char *value_names(Arena *arena, const OutlineValues *values);
// "name (op)", or the name alone where it says both.
const char *entry_title(Arena *arena, const Entry *entry);
// "7,850 (30.7 KiB)"
const char *parameters_text(Arena *arena, const Outline *outline);
