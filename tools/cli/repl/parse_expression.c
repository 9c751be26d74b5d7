// The grammar of expressions, which is Python's.
#include <string.h>

#include "parser.h"

enum { COMPARISON = 1, LOOSEST_BINARY, POWER = 8 };

const OperatorInfo operators[OPERATOR_COUNT] = {
    [OPERATOR_EQUAL] = {"==", COMPARISON, "equal"},
    [OPERATOR_NOT_EQUAL] = {"!=", COMPARISON, "not_equal"},
    [OPERATOR_LESS] = {"<", COMPARISON, "less"},
    [OPERATOR_LESS_EQUAL] = {"<=", COMPARISON, "less_equal"},
    [OPERATOR_GREATER] = {">", COMPARISON, "greater"},
    [OPERATOR_GREATER_EQUAL] = {">=", COMPARISON, "greater_equal"},
    [OPERATOR_IN] = {"in", COMPARISON, NULL},
    [OPERATOR_IS] = {"is", COMPARISON, NULL},
    [OPERATOR_OR] = {"|", 2, "bitwise_or"},
    [OPERATOR_XOR] = {"^", 3, "bitwise_xor"},
    [OPERATOR_AND] = {"&", 4, "bitwise_and"},
    [OPERATOR_SHIFT_LEFT] = {"<<", 5, "shift_left"},
    [OPERATOR_SHIFT_RIGHT] = {">>", 5, "shift_right"},
    [OPERATOR_ADD] = {"+", 6, "add"},
    [OPERATOR_SUB] = {"-", 6, "sub"},
    [OPERATOR_MUL] = {"*", 7, "mul"},
    [OPERATOR_DIV] = {"/", 7, "div"},
    [OPERATOR_FLOOR_DIV] = {"//", 7, "floor_div"},
    [OPERATOR_MOD] = {"%", 7, "mod"},
    [OPERATOR_MATMUL] = {"@", 7, "matmul"},
    [OPERATOR_POW] = {"**", POWER, "pow"},
};

static Node *parse_factor(Parser *parser);
static Node *parse_disjunction(Parser *parser);

// Every rule that can reach itself goes through here.
static Node *nested(Parser *parser, Node *(*rule)(Parser *)) {
  if (++parser->depth > 2 * NESTING_LIMIT)
    syntax_error(&parser->lexer, parser->lexer.token.place, "this expression is nested too deeply");
  Node *node = rule(parser);
  parser->depth--;
  return node;
}

// A node for the current token, which it passes.
static Node *consume(Parser *parser, NodeKind kind) {
  Node *node = node_new(parser, kind);
  lexer_advance(&parser->lexer);
  return node;
}

// ---- Strings ----

static Node *string_between(Parser *parser, int start, int end) {
  Node *node = node_new(parser, NODE_STRING);
  node->text = lexer_unescape(&parser->lexer, start, end);
  return node;
}

// field = "{" expression (":" format)? "}"
// Moves `at` from the opening brace past the closing one.
static Node *parse_field(Parser *parser, Place *at, int end) {
  const char *text = at->source->text;
  Parser inner = {{.at = *at, end, .token.kind = TOKEN_NAME, .is_fragment = true}, .depth = parser->depth};
  inner.lexer.at.offset++;
  inner.lexer.fault = parser->lexer.fault;
  inner.lexer.trap = parser->lexer.trap;
  lexer_advance(&inner.lexer);
  Node *field = node_new(&inner, NODE_FIELD);
  node_add(field, parse_expression(&inner));
  if (!sees(&inner, ":") && !sees(&inner, "}")) refuse_token(&inner, "'}'");
  int start = inner.lexer.token.place.offset + sees(&inner, ":"), brace = start;
  while (brace < end && text[brace] != '}') brace++;
  if (brace >= end) syntax_error(&inner.lexer, *at, "this '{' is never closed");
  field->text = lexer_unescape(&parser->lexer, start, brace);
  *at = (Place){at->source, inner.lexer.at.line, brace + 1};
  return field;
}

// format = 'f"' (text | "{{" | "}}" | field)* '"'
static Node *parse_format(Parser *parser) {
  const Token *token = &parser->lexer.token;
  const char *text = token->place.source->text;
  Node *node = node_new(parser, NODE_FORMAT);
  Place at = token->place;
  int end = at.offset + token->length - (int)token->integer;
  for (at.offset += 1 + (int)token->integer; at.offset < end;) {
    int start = at.offset;
    for (; at.offset < end && !strchr("{}", text[at.offset]); at.offset++) at.line += text[at.offset] == '\n';
    bool is_doubled = at.offset < end && text[at.offset + 1] == text[at.offset];
    node_add(node, string_between(parser, start, at.offset + is_doubled));
    if (is_doubled)
      at.offset += 2;
    else if (at.offset < end && text[at.offset] == '}')
      syntax_error(&parser->lexer, at, "a '}' in an f-string is written '}}'");
    else if (at.offset < end)
      node_add(node, parse_field(parser, &at, end));
  }
  return node;
}

// ---- Atoms ----

// item = "*"? expression
static Node *parse_item(Parser *parser) {
  if (!sees(parser, "*")) return parse_expression(parser);
  Node *spread = consume(parser, NODE_SPREAD);
  return node_add(spread, parse_expression(parser));
}

// comprehension = expression "for" targets "in" disjunction ("if" disjunction)?
static Node *parse_comprehension(Parser *parser, Node *item) {
  if (!sees(parser, "for") || item->kind == NODE_SPREAD) return item;
  Node *node = node_add(consume(parser, NODE_COMPREHENSION), item);
  node_add(node, parse_targets(parser));
  expect(parser, "in");
  node_add(node, parse_disjunction(parser));
  return node_add(node, accepts(parser, "if") ? parse_disjunction(parser) : NULL);
}

// list = "[" (comprehension | item ("," item)* ","?)? "]"
// The same between parentheses is a tuple, or without a comma a group.
static Node *parse_brackets(Parser *parser, NodeKind kind, const char *closing) {
  Node *node = consume(parser, kind);
  while (!sees(parser, closing)) {
    Node *item = parse_item(parser), *whole = node->count ? item : parse_comprehension(parser, item);
    bool is_group = kind == NODE_TUPLE && !node->count && item->kind != NODE_SPREAD && !sees(parser, ",");
    if (whole != item || is_group) {
      expect(parser, closing);
      return whole;
    }
    node_add(node, item);
    if (accepts(parser, ",")) continue;
    if (!sees(parser, closing)) refuse_token(parser, kind == NODE_LIST ? "',' or ']'" : "',' or ')'");
  }
  expect(parser, closing);
  return node;
}

// dict = "{" (expression ":" expression ","?)* "}"
static Node *parse_dict(Parser *parser) {
  Node *node = consume(parser, NODE_DICT);
  while (!sees(parser, "}")) {
    node_add(node, parse_expression(parser));
    expect(parser, ":");
    node_add(node, parse_expression(parser));
    if (!accepts(parser, ",")) break;
  }
  expect(parser, "}");
  return node;
}

static Node *literal_at(Parser *parser) {
  const Token *token = &parser->lexer.token;
  if (token->kind == TOKEN_FORMAT) return parse_format(parser);
  if (token->kind == TOKEN_STRING)
    return string_between(parser, token->place.offset + (int)token->integer,
                          token->place.offset + token->length - (int)token->integer);
  Node *node = node_new(parser, NODE_NONE);
  if (token->kind == TOKEN_NAME) {
    *node = (Node){NODE_NAME, .place = node->place, .text = token_text(parser)};
  } else if (token->kind == TOKEN_NUMBER) {
    *node = (Node){NODE_NUMBER, .place = node->place, .number = token->number};
  } else if (token->kind == TOKEN_INTEGER) {
    *node = (Node){NODE_INTEGER, .place = node->place, .integer = token->integer};
  } else if (sees(parser, "True") || sees(parser, "False")) {
    *node = (Node){NODE_BOOL, .place = node->place, .integer = sees(parser, "True")};
  } else if (sees(parser, "...")) {
    node->kind = NODE_ELLIPSIS;
  } else if (!sees(parser, "None")) {
    refuse_token(parser, "a value");
  }
  return node;
}

// atom = name | number | string | format | "True" | "False" | "None" | "..." | list | tuple | dict
static Node *parse_atom(Parser *parser) {
  if (sees(parser, "[")) return parse_brackets(parser, NODE_LIST, "]");
  if (sees(parser, "(")) return parse_brackets(parser, NODE_TUPLE, ")");
  if (sees(parser, "{")) return parse_dict(parser);
  Node *node = literal_at(parser);
  lexer_advance(&parser->lexer);
  return node;
}

// ---- Calls, members and subscripts ----

// argument = name "=" expression | comprehension | item
static Node *parse_argument(Parser *parser) {
  if (parser->lexer.token.kind != TOKEN_NAME || !lexer_before_equals(&parser->lexer))
    return parse_comprehension(parser, parse_item(parser));
  Node *keyword = node_new(parser, NODE_KEYWORD);
  keyword->text = expect_name(parser);
  expect(parser, "=");
  return node_add(keyword, parse_expression(parser));
}

// call = "(" (argument ("," argument)* ","?)? ")"
static Node *parse_call(Parser *parser, Node *callee) {
  Node *call = node_add(consume(parser, NODE_CALL), callee);
  call->place = callee->place;
  while (!sees(parser, ")")) {
    Node *argument = parse_argument(parser);
    if (argument->kind != NODE_KEYWORD && call->children[call->count - 1]->kind == NODE_KEYWORD)
      syntax_error(&parser->lexer, argument->place, "an argument without a name follows one with a name");
    node_add(call, argument);
    if (!accepts(parser, ",") && !sees(parser, ")")) refuse_token(parser, "',' or ')'");
  }
  expect(parser, ")");
  return call;
}

static Node *parse_bound(Parser *parser) {
  return sees(parser, ":") || sees(parser, ",") || sees(parser, "]") ? NULL : parse_expression(parser);
}

// subscript = expression | expression? ":" expression? (":" expression?)?
static Node *parse_subscript(Parser *parser) {
  Node *start = sees(parser, ":") ? NULL : parse_expression(parser);
  if (!sees(parser, ":")) return start;
  Node *slice = node_add(consume(parser, NODE_SLICE), start);
  node_add(slice, parse_bound(parser));
  return node_add(slice, accepts(parser, ":") ? parse_bound(parser) : NULL);
}

// index = "[" subscript ("," subscript)* ","? "]"
static Node *parse_index(Parser *parser, Node *object) {
  Node *index = node_add(consume(parser, NODE_INDEX), object);
  do node_add(index, parse_subscript(parser));
  while (accepts(parser, ",") && !sees(parser, "]"));
  expect(parser, "]");
  return index;
}

// primary = atom (call | index | "." name)*
static Node *parse_primary(Parser *parser) {
  for (Node *node = parse_atom(parser);;) {
    if (sees(parser, "(")) {
      node = parse_call(parser, node);
    } else if (sees(parser, "[")) {
      node = parse_index(parser, node);
    } else if (accepts(parser, ".")) {
      node = node_add(node_new(parser, NODE_MEMBER), node);
      node->text = expect_name(parser);
    } else {
      return node;
    }
  }
}

// ---- Operators ----

// OPERATOR_COUNT when the token is none.
static Operator operator_at(const Parser *parser) {
  Operator found = 0;
  while (found < OPERATOR_COUNT && !sees(parser, operators[found].spelling)) found++;
  return found;
}

static int precedence_at(const Parser *parser) {
  Operator found = operator_at(parser);
  return found < OPERATOR_COUNT ? operators[found].precedence : 0;
}

static Node *begin_binary(Parser *parser, Node *left) {
  Operator found = operator_at(parser);
  Node *node = consume(parser, NODE_BINARY);
  node->op = found;
  return node_add(node, left);
}

static Node *parse_prefixed(Parser *parser, Node *(*operand)(Parser *)) {
  Node *node = node_new(parser, NODE_UNARY);
  node->text = token_text(parser);
  lexer_advance(&parser->lexer);
  return node_add(node, nested(parser, operand));
}

// factor = ("-" | "+" | "~") factor | primary ("**" factor)?
static Node *parse_factor(Parser *parser) {
  if (sees(parser, "-") || sees(parser, "+") || sees(parser, "~"))
    return parse_prefixed(parser, parse_factor);
  Node *base = parse_primary(parser);
  if (!sees(parser, "**")) return base;
  Node *power = begin_binary(parser, base);
  return node_add(power, nested(parser, parse_factor));
}

// binary = factor (operator factor)*, grouped from the left by the precedences above
static Node *parse_binary(Parser *parser, int loosest) {
  Node *node = parse_factor(parser);
  for (int precedence; (precedence = precedence_at(parser)) >= loosest;) {
    node = begin_binary(parser, node);
    node_add(node, parse_binary(parser, precedence + 1));
  }
  return node;
}

// comparison = binary (("==" | "!=" | "<" | "<=" | ">" | ">=" | "not"? "in" | "is" "not"?) binary)*
static Node *parse_comparison(Parser *parser) {
  Node *first = parse_binary(parser, LOOSEST_BINARY), *chain = NULL;
  while (precedence_at(parser) == COMPARISON || sees(parser, "not")) {
    if (!chain) chain = node_add(node_new(parser, NODE_COMPARISON), first);
    bool is_negated = accepts(parser, "not");
    if (is_negated && !sees(parser, "in")) refuse_token(parser, "'in'");
    Node *link = begin_binary(parser, NULL);
    link->is_negated = is_negated || (link->op == OPERATOR_IS && accepts(parser, "not"));
    node_add(chain, node_add(link, parse_binary(parser, LOOSEST_BINARY)));
  }
  return chain ? chain : first;
}

// inversion = "not" inversion | comparison
static Node *parse_inversion(Parser *parser) {
  return sees(parser, "not") ? parse_prefixed(parser, parse_inversion) : parse_comparison(parser);
}

static Node *parse_joined(Parser *parser, const char *word, NodeKind kind, Node *(*operand)(Parser *)) {
  Node *node = operand(parser);
  while (sees(parser, word)) {
    node = node_add(consume(parser, kind), node);
    node_add(node, operand(parser));
  }
  return node;
}

// conjunction = inversion ("and" inversion)*
static Node *parse_conjunction(Parser *parser) {
  return parse_joined(parser, "and", NODE_AND, parse_inversion);
}

// disjunction = conjunction ("or" conjunction)*
static Node *parse_disjunction(Parser *parser) {
  return parse_joined(parser, "or", NODE_OR, parse_conjunction);
}

// expression = lambda | disjunction ("if" disjunction "else" expression)?
static Node *parse_conditional(Parser *parser) {
  if (sees(parser, "lambda")) return parse_lambda(parser);
  Node *then = parse_disjunction(parser);
  if (!sees(parser, "if")) return then;
  Node *node = node_add(consume(parser, NODE_CONDITIONAL), then);
  node_add(node, parse_disjunction(parser));
  expect(parser, "else");
  return node_add(node, parse_expression(parser));
}

Node *parse_expression(Parser *parser) { return nested(parser, parse_conditional); }

static Node *parse_tuple(Parser *parser, Node *(*item)(Parser *)) {
  Node *first = item(parser);
  if (!sees(parser, ",")) return first;
  Node *tuple = node_add(node_new(parser, NODE_TUPLE), first);
  tuple->place = first->place;
  while (accepts(parser, ",") && parser->lexer.token.kind != TOKEN_NEWLINE && !sees(parser, "=") &&
         !sees(parser, "in") && !sees(parser, ";"))
    node_add(tuple, item(parser));
  return tuple;
}

// expressions = expression ("," expression)* ","?
Node *parse_expressions(Parser *parser) { return parse_tuple(parser, parse_expression); }

// targets = atom ("," atom)* ","?, where each atom is a name, or a list or tuple of targets
Node *parse_targets(Parser *parser) {
  Node *targets = parse_tuple(parser, parse_atom);
  check_target(parser, targets);
  return targets;
}
