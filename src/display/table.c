// The table of layers. Cells wrap so that it fits; where even that will not do, a row becomes a short list.
#include <string.h>

#include "base/integer.h"
#include "display/text.h"

enum { LAYER, INPUT_SHAPE, OUTPUT_SHAPE, OPTIONS, PARAMETERS, COLUMN_COUNT };
enum { GAP = 2, INDENT = 2, NARROWEST_TABLE = 68, WIDEST_COLUMN = 200 };

static const char *const headings[COLUMN_COUNT] = {"Layer", "Input Shape", "Output Shape", "Options",
                                                   "Parameters"};

typedef struct {
  TextList cells[COLUMN_COUNT];  // of safe lines
} Row;

typedef LIST(Row) Rows;

static void add_line(Arena *arena, Row *row, int column, const char *text) {
  PUSH(arena, &row->cells[column], safe_text(arena, text));
}

static const char *type_of(const OutlineValue *value) { return value->type ? value->type : "?"; }

static bool is_read_earlier(const Entry *entry, const OutlineValue *input) {
  for (const OutlineValue *earlier = entry->inputs.items; earlier < input; earlier++)
    if (earlier->source == input->source) return true;
  return false;
}

static void add_input(Arena *arena, Row *row, const Entry *entry, const OutlineValue *input) {
  if (!input->source) return;
  if (!entry_is_parameter(input->source)) {
    add_line(arena, row, INPUT_SHAPE, type_of(input));
  } else if (!is_read_earlier(entry, input)) {
    add_line(arena, row, PARAMETERS, value_text(arena, input));
  }
}

static Row row_of(Arena *arena, const Entry *entry) {
  Row row = {0};
  add_line(arena, &row, LAYER, entry_title(arena, entry));
  if (entry->inputs.count)
    add_line(arena, &row, LAYER, arena_format(arena, "  <- %s", value_names(arena, &entry->inputs)));
  FOR_EACH (input, &entry->inputs) add_input(arena, &row, entry, input);
  FOR_EACH (output, &entry->outputs) {
    // Later rows know an output by its name.
    bool has_own_name = output->name && strcmp(output->name, entry->name) != 0;
    add_line(arena, &row, OUTPUT_SHAPE, has_own_name ? value_text(arena, output) : type_of(output));
    if (entry_is_parameter(entry)) add_line(arena, &row, PARAMETERS, value_text(arena, output));
  }
  FOR_EACH (option, &entry->options) add_line(arena, &row, OPTIONS, *option);
  return row;
}

// A parameter has a row only when it is in no other.
static Rows rows_of(Arena *arena, const Outline *outline) {
  bool *is_read = NEW_ARRAY(arena, bool, outline->entries.count);
  FOR_EACH (entry, &outline->entries) {
    FOR_EACH (input, &(*entry)->inputs) {
      if (input->source) is_read[input->source->number] = true;
    }
  }
  Rows rows = {0};
  FOR_EACH (entry, &outline->entries) {
    if (!entry_is_parameter(*entry) || !is_read[(*entry)->number]) PUSH(arena, &rows, row_of(arena, *entry));
  }
  return rows;
}

// ---- Layout ----

static int total_width(const int *widths) {
  int total = GAP * (COLUMN_COUNT - 1);
  for (int column = 0; column < COLUMN_COUNT; column++) total += widths[column];
  return total;
}

static int lines_taken(const Rows *rows, int column, int width) {
  int lines = 0;
  FOR_EACH (row, rows) {
    FOR_EACH (line, &row->cells[column]) lines += 1 + (max_int((int)strlen(*line), 1) - 1) / width;
  }
  return lines;
}

// Narrows the column that is widest for the lines that it holds, until the table fits.
static void choose_widths(const Rows *rows, int limit, int *widths) {
  double crowding[COLUMN_COUNT];
  for (int column = 0; column < COLUMN_COUNT; column++) {
    widths[column] = text_width(headings[column]);
    FOR_EACH (row, rows) {
      FOR_EACH (line, &row->cells[column]) widths[column] = max_int(widths[column], text_width(*line));
    }
    // Every row is padded to it, and the names of a thousand operands would set it.
    widths[column] = (int)min_i64(widths[column], limit ? limit : WIDEST_COLUMN);
    crowding[column] = 1 + (double)lines_taken(rows, column, widths[column]) / max_int(rows->count, 1);
  }
  while (limit && total_width(widths) > limit) {
    int widest = -1;
    for (int column = 0; column < COLUMN_COUNT; column++)
      if (widths[column] > (int)strlen(headings[column]) &&
          (widest < 0 || widths[column] / crowding[column] > widths[widest] / crowding[widest]))
        widest = column;
    widths[widest]--;
  }
}

static void write_row(Text *out, const Row *row, const int *widths) {
  Row wrapped = {0};
  int height = 0;
  for (int column = 0; column < COLUMN_COUNT; column++) {
    FOR_EACH (line, &row->cells[column])
      text_wrap(out->arena, *line, widths[column], **line == ' ' ? 2 * INDENT : INDENT,
                &wrapped.cells[column]);
    height = max_int(height, wrapped.cells[column].count);
  }
  for (int i = 0; i < height; i++) {
    for (int column = 0, padding = 0; column < COLUMN_COUNT; padding += widths[column++] + GAP) {
      if (i >= wrapped.cells[column].count) continue;
      const char *line = wrapped.cells[column].items[i];
      text_append(out, "%*s%s", padding, "", line);
      padding = -text_width(line);
    }
    text_append(out, "\n");
  }
}

static void write_rule(Text *out, int width) {
  for (int i = 0; i < width; i++) text_append(out, "-");
  text_append(out, "\n");
}

static void write_columns(Text *out, const Rows *rows, int limit) {
  int widths[COLUMN_COUNT];
  choose_widths(rows, limit, widths);
  Row heading = {0};
  for (int column = 0; column < COLUMN_COUNT; column++)
    add_line(out->arena, &heading, column, headings[column]);
  write_row(out, &heading, widths);
  write_rule(out, total_width(widths));
  FOR_EACH (row, rows) write_row(out, row, widths);
  write_rule(out, total_width(widths));
}

static void write_lists(Text *out, const Rows *rows, int width) {
  FOR_EACH (row, rows) {
    FOR_EACH (line, &row->cells[LAYER]) write_lines(out, *line, width, 2 * INDENT);
    for (int column = LAYER + 1; column < COLUMN_COUNT; column++) {
      if (!row->cells[column].count) continue;
      const char *items = text_joined(out->arena, &row->cells[column], ", ");
      write_lines(out, arena_format(out->arena, "  %s: %s", headings[column], items), width, 2 * INDENT);
    }
  }
  write_rule(out, width);
}

static void write_total(Text *out, const char *label, const char *text, int width) {
  if (text) write_lines(out, arena_format(out->arena, "%s: %s", label, text), width, INDENT);
}

void render_table(Text *out, const Outline *outline, int width) {
  Arena *arena = out->arena;
  text_use_utf8(arena);
  Rows rows = rows_of(arena, outline);
  if (width && width < NARROWEST_TABLE) {
    write_lists(out, &rows, width);
  } else {
    write_columns(out, &rows, width);
  }
  FOR_EACH (output, &outline->outputs) write_total(out, "Output", value_text(arena, output), width);
  write_total(out, "Parameters", parameters_text(arena, outline), width);
  write_total(out, "Arithmetic", outline->arithmetic, width);
  write_warnings(out, outline, width);
}
