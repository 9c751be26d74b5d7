// Expressions from text, by recursive descent. Precedence is C's, and division is Python's.
#include <errno.h>
#include <stdlib.h>

#include "symbolic/arithmetic.h"
#include "symbolic/polynomial.h"
#include "symbolic/syntax.h"

enum { DEEPEST_NESTING = 200, LONGEST_QUOTATION = 200 };

typedef struct {
  ExprPool *pool;
  const char *text, *at;
  int nesting;
} Parser;

static Expr parse_disjunction(Parser *parser);

static int column(const Parser *parser) {
  int characters = 1;
  for (const char *byte = parser->text; byte < parser->at; byte++) characters += (*byte & 0xC0) != 0x80;
  return characters;
}

_Noreturn static void fail(const Parser *parser, const char *cause) {
  raise_error(TG_ERROR_FORMAT, "cannot read \"%.*s%s\": column %d: %s", LONGEST_QUOTATION, parser->text,
              strlen(parser->text) > LONGEST_QUOTATION ? "..." : "", column(parser), cause);
}

_Noreturn static void fail_expecting(const Parser *parser, const char *expected) {
  char found = *parser->at;
  const char *came = "the end";
  if (found & 0x80)
    came = "a character outside ASCII, which only a name in quotes may hold";
  else if (found == '=')
    came = "'=' (equality is written ==)";
  else if (found)
    came = arena_format(parser->pool->arena, "'%c'", found);
  fail(parser, arena_format(parser->pool->arena, "expected %s, found %s", expected, came));
}

static char peek(Parser *parser) {
  parser->at += strspn(parser->at, " \t\r\n");
  return *parser->at;
}

static bool take(Parser *parser, const char *token) {
  peek(parser);
  if (strncmp(parser->at, token, strlen(token)) != 0) return false;
  parser->at += strlen(token);
  return true;
}

static bool is_digit(char character) { return character >= '0' && character <= '9'; }

// number = ["-"] digit+
static Expr parse_number(Parser *parser) {
  char *end = NULL;
  errno = 0;
  int64_t value = strtoll(parser->at, &end, 10);
  if (errno) fail(parser, "the number does not fit in 64 bits");
  if (*end == '.') fail(parser, "a number must be an integer");
  parser->at = end;
  return expr_constant(parser->pool, value);
}

// quoted = '"' (character | "\" character)* '"'
static Expr parse_quoted(Parser *parser) {
  Text name = {.arena = parser->pool->arena};
  const char *at = parser->at + 1;
  for (; *at != '"'; at++) {
    at += *at == '\\';
    if (!*at) fail(parser, "the quote is never closed");
    text_append(&name, "%c", *at);
  }
  parser->at = at + 1;
  return expr_symbol(parser->pool, text_string(&name));
}

static Expr parse_next_argument(Parser *parser) {
  if (!take(parser, ",")) fail_expecting(parser, "','");
  return parse_disjunction(parser);
}

// call = ("min" | "max") "(" disjunction ("," disjunction)+ ")"
//      | "select" "(" disjunction "," disjunction "," disjunction ")"
static Expr parse_arguments(Parser *parser, const char *function) {
  Expr result = parse_disjunction(parser);
  if (strcmp(function, "select") == 0) {
    Expr then = parse_next_argument(parser);
    result = expr_select(result, then, parse_next_argument(parser));
  } else {
    do {
      result = (strcmp(function, "min") == 0 ? expr_min : expr_max)(result, parse_next_argument(parser));
    } while (peek(parser) == ',');
  }
  if (!take(parser, ")")) fail_expecting(parser, "')'");
  return result;
}

static Expr named_symbol(ExprPool *pool, const char *name) {
  Expr measured = name_map_get(&pool->symbols, name) ? NULL : name_map_get(&pool->measured, name);
  return measured ? measured : expr_symbol(pool, name);
}

static Expr parse_name_or_call(Parser *parser, size_t length) {
  const char *start = parser->at;
  char *name = NEW_ARRAY(parser->pool->arena, char, length + 1);
  memcpy(name, start, length);
  parser->at += length;
  if (!take(parser, "(")) return named_symbol(parser->pool, name);
  if (strcmp(name, "min") == 0 || strcmp(name, "max") == 0 || strcmp(name, "select") == 0)
    return parse_arguments(parser, name);
  parser->at = start;
  fail(parser, "the only functions are min, max and select");
}

// primary = number | name | quoted | call | "?" | "(" disjunction ")"
static Expr parse_primary(Parser *parser) {
  if (is_digit(peek(parser))) return parse_number(parser);
  if (peek(parser) == '"') return parse_quoted(parser);
  size_t length = plain_name_length(parser->at);
  if (length) return parse_name_or_call(parser, length);
  if (take(parser, "?")) return expr_unknown(parser->pool);
  if (!take(parser, "(")) fail_expecting(parser, "a number, a name or '('");
  Expr inner = parse_disjunction(parser);
  if (!take(parser, ")")) fail_expecting(parser, "')'");
  return inner;
}

// unary = ("-" | "+" | "!") unary | primary
static Expr parse_unary(Parser *parser) {
  if (parser->nesting++ > DEEPEST_NESTING)
    fail(parser, arena_format(parser->pool->arena, "the text is nested more than %d deep", DEEPEST_NESTING));
  Expr result = NULL;
  if (peek(parser) == '-' && is_digit(parser->at[1]))
    result = parse_number(parser);
  else if (take(parser, "-"))
    result = expr_times(parse_unary(parser), -1);
  else if (take(parser, "!"))
    result = expr_not(parse_unary(parser));
  else
    result = take(parser, "+") ? parse_unary(parser) : parse_primary(parser);
  parser->nesting--;
  return result;
}

// product = unary (("*" | "/" | "//" | "%") unary)*
static Expr parse_product(Parser *parser) {
  for (Expr result = parse_unary(parser);;) {
    if (take(parser, "*"))
      result = expr_mul(result, parse_unary(parser));
    else if (take(parser, "//") || take(parser, "/"))
      result = expr_div(result, parse_unary(parser));
    else if (take(parser, "%"))
      result = expr_mod(result, parse_unary(parser));
    else
      return result;
  }
}

// sum = product (("+" | "-") product)*
static Expr parse_sum(Parser *parser) {
  Sum sum;
  sum_start(&sum, parser->pool);
  for (int sign = 1; sign && !sum.failed; sign = take(parser, "+") ? 1 : -take(parser, "-"))
    sum_add(&sum, sign, parse_product(parser));
  return recombine(sum_finish(&sum));
}

typedef struct {
  const char *token;
  Expr (*compare)(Expr a, Expr b);
  bool negated;
} Relation;

static const Relation *take_relation(Parser *parser) {
  static const Relation relations[] = {{"==", expr_equal, false},      {"!=", expr_equal, true},
                                       {"<=", expr_less_equal, false}, {">=", expr_less, true},
                                       {"<", expr_less, false},        {">", expr_less_equal, true}};
  for (size_t i = 0; i < sizeof relations / sizeof *relations; i++)
    if (take(parser, relations[i].token)) return &relations[i];
  return NULL;
}

// comparison = sum (relation sum)*, where a < b < c means a < b && b < c
static Expr parse_comparison(Parser *parser) {
  Expr left = parse_sum(parser), all = NULL;
  for (const Relation *relation = take_relation(parser); relation; relation = take_relation(parser)) {
    Expr right = parse_sum(parser), holds = relation->compare(left, right);
    if (relation->negated) holds = expr_not(holds);
    all = all ? expr_and(all, holds) : holds;
    left = right;
  }
  return all ? all : left;
}

// conjunction = comparison ("&&" comparison)*
static Expr parse_conjunction(Parser *parser) {
  Expr result = parse_comparison(parser);
  while (take(parser, "&&")) result = expr_and(result, parse_comparison(parser));
  return result;
}

// disjunction = conjunction ("||" conjunction)*
static Expr parse_disjunction(Parser *parser) {
  Expr result = parse_conjunction(parser);
  while (take(parser, "||")) result = expr_or(result, parse_conjunction(parser));
  return result;
}

Expr expr_parse(ExprPool *pool, const char *text) {
  Parser parser = {.pool = pool, .text = text, .at = text};
  Expr result = parse_disjunction(&parser);
  if (peek(&parser)) fail_expecting(&parser, "an operator or the end");
  return result;
}

// list = items | "[" items "]"
// items = [disjunction ("," disjunction)* [","]]
ExprList expr_parse_list(Arena *arena, ExprPool *pool, const char *text) {
  Parser parser = {.pool = pool, .text = text, .at = text};
  ExprList list = {0};
  bool bracketed = take(&parser, "[");
  while (peek(&parser) && !(bracketed && peek(&parser) == ']')) {
    PUSH(arena, &list, parse_disjunction(&parser));
    if (!take(&parser, ",")) break;
  }
  if (bracketed && !take(&parser, "]")) fail_expecting(&parser, "',' or ']'");
  if (peek(&parser)) fail_expecting(&parser, bracketed ? "the end" : "',' or the end");
  return list;
}
