// Expressions as text, with no more parentheses than the parser or a reader needs.
#include <inttypes.h>

#include "symbolic/polynomial.h"
#include "symbolic/syntax.h"

// Shared operands can make the text exponentially long, so it ends in "..." past this length.
enum { LONGEST_TEXT = 4096 };

typedef enum { LEVEL_OR, LEVEL_AND, LEVEL_COMPARISON, LEVEL_SUM, LEVEL_PRODUCT, LEVEL_ATOM } Level;

static void print(Text *text, Expr e, Level least);

static Level level_of(Expr e) {
  if (e->kind == EXPR_OR) return LEVEL_OR;
  if (e->kind == EXPR_AND) return LEVEL_AND;
  if (is_condition(e)) return LEVEL_COMPARISON;
  if (e->kind == EXPR_SUM || (expr_is_constant(e) && e->value < 0)) return LEVEL_SUM;
  return e->kind == EXPR_PRODUCT || is_division(e) ? LEVEL_PRODUCT : LEVEL_ATOM;
}

static void print_name(Text *text, const char *name) {
  bool looks_like_index = name[0] == 'i' && name[1] && !name[1 + strspn(name + 1, DIGITS)];
  if (name[0] && !name[plain_name_length(name)] && !looks_like_index) {
    text_append(text, "%s", name);
    return;
  }
  text_append(text, "\"");
  for (; *name; name++) text_append(text, "%s%c", *name == '"' || *name == '\\' ? "\\" : "", *name);
  text_append(text, "\"");
}

static void print_operands(Text *text, Expr e, const char *separator, Level least) {
  for (int i = 0; i < e->operand_count; i++) {
    if (i) text_append(text, "%s", separator);
    print(text, e->operands[i], least);
  }
}

static void print_call(Text *text, const char *name, Expr e) {
  text_append(text, "%s(", name);
  print_operands(text, e, ", ", LEVEL_OR);
  text_append(text, ")");
}

static bool has_terms(Expr e, int sign) {
  for (int i = 0; i < term_count(e); i++)
    if (sign * coefficient_at(e, i) > 0) return true;
  return false;
}

// Prints the magnitudes of the terms whose coefficients have this sign, the first one after `lead`.
static void print_terms(Text *text, Expr e, int sign, const char *lead, const char *separator) {
  for (int i = 0; i < term_count(e); i++) {
    int64_t magnitude = sign * coefficient_at(e, i);
    if (magnitude < 0) continue;
    text_append(text, "%s", lead);
    if (magnitude != 1) text_append(text, "%" PRId64 "*", magnitude);
    // 2*n/3 and -n/3 would divide last.
    bool follows_factor = magnitude != 1 || lead[0] == '-';
    print(text, term_at(e, i), follows_factor && is_division(term_at(e, i)) ? LEVEL_ATOM : LEVEL_PRODUCT);
    lead = separator;
  }
}

// Prints sign * constant, alone or as the end of a sum.
static void print_constant(Text *text, int64_t constant, int sign, bool alone) {
  uint64_t magnitude = constant < 0 ? -(uint64_t)constant : (uint64_t)constant;
  bool negative = constant != 0 && (constant < 0) == (sign > 0);
  if (alone)
    text_append(text, "%s%" PRIu64, negative ? "-" : "", magnitude);
  else if (constant)
    text_append(text, " %c %" PRIu64, negative ? '-' : '+', magnitude);
}

static void print_sum(Text *text, Expr e) {
  bool starts_with_constant = !has_terms(e, 1) && e->value > 0;
  if (starts_with_constant) print_constant(text, e->value, 1, true);
  print_terms(text, e, 1, "", " + ");
  print_terms(text, e, -1, starts_with_constant || has_terms(e, 1) ? " - " : "-", " - ");
  if (!starts_with_constant) print_constant(text, e->value, 1, false);
}

// The terms of `e` with this sign go on the left, and all else on the right.
static void print_sides(Text *text, Expr e, int sign, const char *relation, int64_t constant) {
  print_terms(text, e, sign, "", " + ");
  text_append(text, " %s ", relation);
  print_terms(text, e, -sign, "", " + ");
  print_constant(text, constant, -sign, !has_terms(e, -sign));
}

static void print_inequality(Text *text, Expr e) {
  if (!has_terms(e, -1))
    print_sides(text, e, 1, ">=", constant_term(e));
  else if (has_terms(e, 1) && constant_term(e) == -1)
    print_sides(text, e, -1, "<", 0);
  else
    print_sides(text, e, -1, "<=", constant_term(e));
}

static void print_division(Text *text, Expr e) {
  print(text, e->operands[0], LEVEL_PRODUCT);
  text_append(text, "%s", e->kind == EXPR_DIV ? "/" : "%");
  print(text, e->operands[1], LEVEL_ATOM);
}

static void print_bare(Text *text, Expr e) {
  switch (e->kind) {
    case EXPR_CONSTANT: print_constant(text, e->value, 1, true); break;
    case EXPR_SYMBOL: print_name(text, e->symbol->name); break;
    case EXPR_INDEX: text_append(text, "i%d", e->slot); break;
    case EXPR_SUM: print_sum(text, e); break;
    case EXPR_PRODUCT: print_operands(text, e, "*", LEVEL_ATOM); break;
    case EXPR_DIV:
    case EXPR_MOD: print_division(text, e); break;
    case EXPR_MIN: print_call(text, "min", e); break;
    case EXPR_MAX: print_call(text, "max", e); break;
    case EXPR_NONNEGATIVE: print_inequality(text, e->operands[0]); break;
    case EXPR_ZERO: print_sides(text, e->operands[0], 1, "==", constant_term(e->operands[0])); break;
    case EXPR_NONZERO: print_sides(text, e->operands[0], 1, "!=", constant_term(e->operands[0])); break;
    case EXPR_AND: print_operands(text, e, " && ", LEVEL_COMPARISON); break;
    case EXPR_OR: print_operands(text, e, " || ", LEVEL_COMPARISON); break;
    case EXPR_SELECT: print_call(text, "select", e); break;
  }
}

static void print(Text *text, Expr e, Level least) {
  if (text->length > LONGEST_TEXT) return;
  bool needs_parentheses = level_of(e) < least;
  if (needs_parentheses) text_append(text, "(");
  print_bare(text, e);
  if (needs_parentheses) text_append(text, ")");
}

const char *expr_text(Arena *arena, Expr e) {
  Text text = {.arena = arena};
  print(&text, e, LEVEL_OR);
  if (text.length <= LONGEST_TEXT) return text_string(&text);
  return arena_format(arena, "%.*s...", LONGEST_TEXT, text_string(&text));
}
