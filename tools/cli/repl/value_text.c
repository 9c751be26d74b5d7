// Values as text.
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "evaluate.h"
#include "lexer.h"

const char *kind_text(const Value *value) {
  static const char *const texts[] = {
      [VALUE_NONE] = "None",           [VALUE_BOOL] = "a bool",        [VALUE_INTEGER] = "an integer",
      [VALUE_NUMBER] = "a float",      [VALUE_SYMBOLIC] = "a size",    [VALUE_TEXT] = "a string",
      [VALUE_DTYPE] = "a dtype",       [VALUE_TENSOR] = "a tensor",    [VALUE_LIST] = "a list",
      [VALUE_TUPLE] = "a tuple",       [VALUE_DICT] = "a dict",        [VALUE_RANGE] = "a range",
      [VALUE_SLICE] = "a slice",       [VALUE_ELLIPSIS] = "...",       [VALUE_PLACE] = "a place to update",
      [VALUE_FUNCTION] = "a function", [VALUE_BUILTIN] = "a function", [VALUE_OPERATION] = "a function",
      [VALUE_CUSTOM] = "a function",   [VALUE_MODEL] = "a model",      [VALUE_OPTIMIZER] = "an optimiser",
      [VALUE_MODULE] = "a module"};
  return texts[value->kind];
}

static void write_quoted(FILE *out, const char *text) {
  fputc('"', out);
  for (; *text; text++) {
    if (strchr("\"\\\n\t", *text)) fputc('\\', out);
    fputc(*text == '\n' ? 'n' : *text == '\t' ? 't' : *text, out);
  }
  fputc('"', out);
}

const char *name_text(Session *session, const char *name) {
  if (*name && !name[name_length(name)]) return name;
  Writer *writer = writer_new(session);
  write_quoted(writer->stream, name);
  return writer_text(writer);
}

// With the fewest digits that read back as the same number, as Python writes it.
static void write_number(FILE *out, double number) {
  char text[40];
  int digits = 0;
  do snprintf(text, sizeof text, "%.*e", digits++, number);
  while (isfinite(number) && strtod(text, NULL) != number);
  int exponent = isfinite(number) ? (int)strtol(strchr(text, 'e') + 1, NULL, 10) : 99;
  if (exponent < -4 || exponent > 15)
    fputs(isnan(number) ? "nan" : text, out);
  else
    fprintf(out, "%.*f", digits - 1 > exponent ? digits - 1 - exponent : 1, number);
}

// ---- Values ----

typedef enum { STYLE_PRINTED, STYLE_TYPED, STYLE_TYPES } Style;

static void write_value(Session *session, FILE *out, Value *value, Style style);

static void write_tensor(Session *session, FILE *out, Value *value, Style style) {
  tg_tensor *tensor = value->tensor;
  if (style == STYLE_TYPES || value->lineage.is_open) {
    fprintf(out, "%s%s", tg_dtype_name(tg_tensor_dtype(tensor)), tg_tensor_shape_text(tensor));
  } else {
    tg_error error;
    char *text = tg_array_text(to_array(session, to_shown(session, value)), &error);
    if (!text) refuse(session, "%s", error.message);
    fputs(text, out);
    tg_text_free(text);
  }
}

// A tensor of several lines would not line up inside a container, which shows its type instead.
static void write_items(Session *session, FILE *out, Value *container, Style style) {
  enum { MOST_TYPES = 8 };
  for (int i = 0; i < container->count; i++) {
    Value *item = container->items[i];
    fputs(i ? ", " : "", out);
    if (style == STYLE_TYPES && i == MOST_TYPES && !container->keys) {
      fprintf(out, "... %d in all", container->count);
      return;
    }
    if (container->kind == VALUE_DICT) write_quoted(out, container->keys[i]);
    if (container->keys)
      fprintf(out, "%s: ", container->kind == VALUE_DICT ? "" : name_text(session, container->keys[i]));
    bool is_tall = item->kind == VALUE_TENSOR && tg_tensor_rank(item->tensor) > 1;
    write_value(session, out, item, style == STYLE_TYPES || is_tall ? STYLE_TYPES : STYLE_TYPED);
    if (ftell(out) > SOURCE_LIMIT)
      refuse(session, "this would be more than %d MiB of text", SOURCE_LIMIT >> 20);
  }
}

static void write_container(Session *session, FILE *out, Value *value, Style style, const char *brackets) {
  descend(session);
  fputc(brackets[0], out);
  write_items(session, out, value, style);
  fprintf(out, "%s%c", value->kind == VALUE_TUPLE && value->count == 1 && !value->keys ? "," : "",
          brackets[1]);
  ascend(session);
}

static void write_model(Session *session, FILE *out, Value *model) {
  fputs("model", out);
  write_container(session, out, model->items[0], STYLE_TYPES, "()");
  fputs(" -> ", out);
  write_items(session, out, model->items[1], STYLE_TYPES);
}

static void write_value(Session *session, FILE *out, Value *value, Style style) {
  switch (value->kind) {
    case VALUE_BOOL: fputs(value->integer ? "True" : "False", out); break;
    case VALUE_INTEGER: fprintf(out, "%" PRId64, value->integer); break;
    case VALUE_NUMBER: write_number(out, value->number); break;
    case VALUE_SYMBOLIC: fputs(tg_expr_text(value->expr), out); break;
    case VALUE_TEXT:
      style == STYLE_PRINTED ? (void)fputs(value->text, out) : write_quoted(out, value->text);
      break;
    case VALUE_DTYPE: fputs(tg_dtype_name((tg_dtype)value->integer), out); break;
    case VALUE_TENSOR: write_tensor(session, out, value, style); break;
    case VALUE_LIST: write_container(session, out, value, style, "[]"); break;
    case VALUE_TUPLE: write_container(session, out, value, style, "()"); break;
    case VALUE_DICT: write_container(session, out, value, style, "{}"); break;
    case VALUE_RANGE:
      fputs("range", out);
      write_container(session, out, value, style, "()");
      break;
    case VALUE_FUNCTION: fprintf(out, "function %s", value->definition->text); break;
    case VALUE_BUILTIN: fprintf(out, "function %s", value->builtin->name); break;
    case VALUE_OPERATION: fprintf(out, "function %s", tg_op_name(value->operation)); break;
    case VALUE_CUSTOM: fputs("function with a custom gradient", out); break;
    case VALUE_MODEL: write_model(session, out, value); break;
    default: fputs(kind_text(value), out);
  }
}

static const char *styled(Session *session, Value *value, Style style) {
  Writer *writer = writer_new(session);
  write_value(session, writer->stream, value, style);
  return writer_text(writer);
}

const char *type_text(Session *session, Value *value) { return styled(session, value, STYLE_TYPES); }

const char *value_text(Session *session, Value *value, bool as_typed) {
  return styled(session, value, as_typed ? STYLE_TYPED : STYLE_PRINTED);
}

// ---- Format specifications ----

// format = ("<" | ">")? "+"? "0"? width? ("." precision)? ("d" | "e" | "f" | "g" | "%" | "s")?
typedef struct {
  char alignment, type;
  bool has_plus, has_zeros;
  int width, precision;
} Format;

static char take_one_of(const char **text, const char *letters) {
  return **text && strchr(letters, **text) ? *(*text)++ : '\0';
}

static int take_count(const char **text) {
  int count = 0;
  for (int digits = 0; digits < 3 && isdigit((unsigned char)**text); digits++)
    count = 10 * count + *(*text)++ - '0';
  return count;
}

static Format parse_format(Session *session, const char *specification) {
  const char *text = specification;
  Format format = {.alignment = take_one_of(&text, "<>")};
  format.has_plus = take_one_of(&text, "+");
  format.has_zeros = take_one_of(&text, "0");
  format.width = take_count(&text);
  format.precision = take_one_of(&text, ".") ? take_count(&text) : -1;
  format.type = take_one_of(&text, "defg%s");
  if (*text)
    refuse(session, "'%s' is not a format here; examples are .4f, 8.2e, 5d, .1%% and >10", specification);
  return format;
}

static const char *digits_of(Session *session, Value *value, Format format) {
  if (format.type == 'd') return formatted(session, "%" PRId64, to_integer(session, value));
  if (format.type == 's' || (!format.type && format.precision < 0)) return value_text(session, value, false);
  double number = to_number(session, value);
  if (isnan(number)) return "nan";
  if (format.type == '%') return formatted(session, "%.*f%%", format.precision, 100 * number);
  if (format.type == 'f') return formatted(session, "%.*f", format.precision, number);
  return formatted(session, format.type == 'e' ? "%.*e" : "%.*g", format.precision, number);
}

const char *format_text(Session *session, Value *value, const char *specification) {
  Format format = parse_format(session, specification);
  const char *digits = digits_of(session, to_shown(session, value), format), *sign = "";
  bool is_text = value->kind == VALUE_TEXT;
  if (!is_text) sign = *digits == '-' ? "-" : format.has_plus ? "+" : "";
  digits += *sign == '-';
  Writer *writer = writer_new(session);
  int gap = format.width - (int)(strlen(sign) + strlen(digits));
  if (gap < 0) gap = 0;
  bool is_left = format.alignment ? format.alignment == '<' : is_text;
  fprintf(writer->stream, "%*s%s", is_left || format.has_zeros ? 0 : gap, "", sign);
  for (int i = 0; format.has_zeros && !is_left && i < gap; i++) fputc('0', writer->stream);
  fprintf(writer->stream, "%s%*s", digits, is_left ? gap : 0, "");
  return writer_text(writer);
}
