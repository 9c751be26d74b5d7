// The grammar of statements and commands, and the parser's entry.
#include <string.h>

#include "parser.h"

static TokenKind kind_at(const Parser *parser) { return parser->lexer.token.kind; }
static void advance(Parser *parser) { lexer_advance(&parser->lexer); }

// ---- Tokens and nodes ----

bool sees(const Parser *parser, const char *reserved) {
  const Token *token = &parser->lexer.token;
  return token->kind == TOKEN_RESERVED && *token->text == *reserved &&
         strncmp(token->text, reserved, (size_t)token->length) == 0 && !reserved[token->length];
}

bool accepts(Parser *parser, const char *reserved) {
  bool is_there = sees(parser, reserved);
  if (is_there) advance(parser);
  return is_there;
}

void refuse_token(const Parser *parser, const char *expected) {
  const Lexer *lexer = &parser->lexer;
  Token token = lexer->token;
  if (sees(parser, "import") || sees(parser, "from"))
    syntax_error(lexer, token.place,
                 "nothing needs importing: every operation is here, with or without 'np.'");
  if (sees(parser, "class") || sees(parser, "try") || sees(parser, "global"))
    syntax_error(lexer, token.place, "this language has no '%.*s'", token.length, token.text);
  if (token.kind == TOKEN_INDENT)
    syntax_error(lexer, token.place, "this line is indented, and no block opens above it");
  if (token.kind <= TOKEN_DEDENT)
    syntax_error(lexer, token.place, "expected %s before the end of the line", expected);
  syntax_error(lexer, token.place, "expected %s, found '%.*s'", expected,
               token.length < 40 ? token.length : 40, token.text);
}

void expect(Parser *parser, const char *reserved) {
  char quoted[16] = "'";
  if (!accepts(parser, reserved)) refuse_token(parser, strcat(strncat(quoted, reserved, 12), "'"));
}

const char *token_text(const Parser *parser) {
  const Token *token = &parser->lexer.token;
  size_t length = (size_t)token->length;
  return memcpy(source_allocate(token->place.source, length + 1), token->text, length);
}

const char *expect_name(Parser *parser) {
  if (kind_at(parser) != TOKEN_NAME) refuse_token(parser, "a name");
  const char *name = token_text(parser);
  advance(parser);
  return name;
}

Node *node_new(const Parser *parser, NodeKind kind) {
  Node *node = source_allocate(parser->lexer.at.source, sizeof *node);
  *node = (Node){kind, .place = parser->lexer.token.place};
  return node;
}

Node *node_add(Node *node, Node *child) {
  if (node->count == node->capacity) {
    node->capacity = 2 * node->capacity + 2;
    Node **children = source_allocate(node->place.source, (size_t)node->capacity * sizeof(Node *));
    for (int i = 0; i < node->count; i++) children[i] = node->children[i];
    node->children = children;
  }
  node->children[node->count++] = child;
  return node;
}

// ---- Simple statements ----

void check_target(const Parser *parser, const Node *target) {
  if (target->kind == NODE_TUPLE || target->kind == NODE_LIST) {
    for (int i = 0; i < target->count; i++) check_target(parser, target->children[i]);
  } else if (target->kind != NODE_NAME && target->kind != NODE_INDEX) {
    syntax_error(&parser->lexer, target->place, "only a name or an item can be assigned");
  }
}

// The operator of "+=" and the like, else OPERATOR_COUNT.
static Operator update_at(const Parser *parser) {
  const Token *token = &parser->lexer.token;
  if (token->kind != TOKEN_RESERVED || token->text[token->length - 1] != '=') return OPERATOR_COUNT;
  size_t length = (size_t)token->length - 1;
  Operator found = OPERATOR_OR;
  for (; found < OPERATOR_COUNT; found++)
    if (strncmp(operators[found].spelling, token->text, length) == 0 && !operators[found].spelling[length])
      break;
  return found;
}

// assignment = (targets "=")* expressions | target ("+=" | "-=" | ...) expressions
static Node *parse_assignment(Parser *parser) {
  Node *node = node_new(parser, NODE_EXPRESSION), *last = parse_expressions(parser);
  Operator update = update_at(parser);
  if (update != OPERATOR_COUNT) {
    if (last->kind != NODE_NAME && last->kind != NODE_INDEX)
      syntax_error(&parser->lexer, last->place, "only a name or an item can be updated");
    node = node_add(node_new(parser, NODE_UPDATE), last);
    node->op = update;
    advance(parser);
    return node_add(node, parse_expressions(parser));
  }
  while (accepts(parser, "=")) {
    check_target(parser, last);
    node_add(node, last)->kind = NODE_ASSIGN;
    last = parse_expressions(parser);
  }
  return node_add(node, last);
}

static Node *begin_statement(Parser *parser, NodeKind kind, bool is_allowed, const char *where) {
  Node *node = node_new(parser, kind);
  if (!is_allowed)
    syntax_error(&parser->lexer, node->place, "'%s' belongs inside %s", token_text(parser), where);
  advance(parser);
  return node;
}

static Node *begin(Parser *parser, NodeKind kind) { return begin_statement(parser, kind, true, ""); }

// simple = "pass" | "break" | "continue" | "return" expressions? | "assert" expression ("," expression)?
//        | "del" name ("," name)* | assignment
static Node *parse_simple(Parser *parser) {
  if (sees(parser, "pass")) return begin(parser, NODE_PASS);
  if (sees(parser, "break")) return begin_statement(parser, NODE_BREAK, parser->is_in_loop, "a loop");
  if (sees(parser, "continue")) return begin_statement(parser, NODE_CONTINUE, parser->is_in_loop, "a loop");
  if (sees(parser, "return")) {
    Node *node = begin_statement(parser, NODE_RETURN, parser->is_in_function, "a function");
    return node_add(node,
                    kind_at(parser) == TOKEN_NEWLINE || sees(parser, ";") ? NULL : parse_expressions(parser));
  }
  if (sees(parser, "assert")) {
    Node *node = begin(parser, NODE_ASSERT);
    node_add(node, parse_expression(parser));
    return node_add(node, accepts(parser, ",") ? parse_expression(parser) : NULL);
  }
  if (!sees(parser, "del")) return parse_assignment(parser);
  Node *node = begin(parser, NODE_DEL);
  do {
    Node *name = node_new(parser, NODE_NAME);
    name->text = expect_name(parser);
    node_add(node, name);
  } while (accepts(parser, ","));
  return node;
}

static void end_line(Parser *parser) {
  if (kind_at(parser) != TOKEN_NEWLINE) refuse_token(parser, "an operator or the end of the line");
  advance(parser);
}

// line = simple (";" simple)* ";"? newline
static void parse_line(Parser *parser, Node *block) {
  for (bool goes_on = true; goes_on;) {
    Node *statement = parse_simple(parser);
    node_add(block, statement);
    goes_on = accepts(parser, ";");
    statement->is_quiet = goes_on && kind_at(parser) == TOKEN_NEWLINE;
    if (statement->is_quiet) break;
  }
  end_line(parser);
}

// ---- Commands ----

static bool sees_option(const Parser *parser) {
  TokenKind kind = kind_at(parser);
  return (kind == TOKEN_NAME || kind == TOKEN_STRING) && lexer_before_equals(&parser->lexer);
}

// option = (name | string) "=" expression ("," expression)* ","?
static Node *parse_option(Parser *parser) {
  Node *option = node_new(parser, NODE_KEYWORD);
  option->text = parse_expression(parser)->text;
  expect(parser, "=");
  do node_add(option, parse_expression(parser));
  while (accepts(parser, ",") && !sees_option(parser));
  return option;
}

// command = (":help" | ":source") text newline | ":" name (expression ","?)* option* newline
static Node *parse_command(Parser *parser) {
  Node *command = node_new(parser, NODE_COMMAND);
  command->text = token_text(parser) + 1;
  if (strcmp(command->text, "help") == 0 || strcmp(command->text, "source") == 0) {
    node_add(command, node_new(parser, NODE_STRING));
    command->children[0]->text = lexer_rest_of_line(&parser->lexer);
  }
  advance(parser);
  while (kind_at(parser) != TOKEN_NEWLINE && !sees_option(parser)) {
    int start = parser->lexer.token.place.offset;
    Node *argument = parse_expression(parser);
    if (argument->kind == NODE_DEF)
      syntax_error(&parser->lexer, argument->place, "a command takes no function");
    argument->start = start;
    argument->end = parser->lexer.token.place.offset;
    node_add(command, argument);
    accepts(parser, ",");
  }
  while (sees_option(parser)) node_add(command, parse_option(parser));
  end_line(parser);
  return command;
}

// ---- Compound statements ----

static void parse_statement(Parser *parser, Node *block);

// block = ":" (line | newline indent statement+ dedent)
static Node *parse_block(Parser *parser) {
  expect(parser, ":");
  Node *block = node_new(parser, NODE_BLOCK);
  if (kind_at(parser) != TOKEN_NEWLINE) {
    parse_line(parser, block);
    return block;
  }
  advance(parser);
  if (kind_at(parser) != TOKEN_INDENT)
    syntax_error(&parser->lexer, block->place, "an indented block must follow");
  advance(parser);
  while (kind_at(parser) != TOKEN_DEDENT) parse_statement(parser, block);
  advance(parser);
  return block;
}

static Node *parse_body(Parser *parser, bool is_function) {
  bool was_in_function = parser->is_in_function, was_in_loop = parser->is_in_loop;
  parser->is_in_function |= is_function;
  parser->is_in_loop = !is_function;
  Node *block = parse_block(parser);
  parser->is_in_function = was_in_function;
  parser->is_in_loop = was_in_loop;
  return block;
}

// if = "if" expression block ("elif" expression block)* ("else" block)?
static Node *parse_if(Parser *parser) {
  Node *node = begin(parser, NODE_IF);
  do {
    node_add(node, parse_expression(parser));
    node_add(node, parse_block(parser));
  } while (accepts(parser, "elif"));
  return node_add(node, accepts(parser, "else") ? parse_block(parser) : NULL);
}

// while = "while" expression block
static Node *parse_while(Parser *parser) {
  Node *node = begin(parser, NODE_WHILE);
  node_add(node, parse_expression(parser));
  return node_add(node, parse_body(parser, false));
}

// for = "for" targets "in" expressions block
static Node *parse_for(Parser *parser) {
  Node *node = begin(parser, NODE_FOR);
  node_add(node, parse_targets(parser));
  expect(parser, "in");
  node_add(node, parse_expressions(parser));
  return node_add(node, parse_body(parser, false));
}

// parameter = name ("=" expression)?
static Node *parse_parameter(Parser *parser, const Node *function) {
  Node *parameter = node_new(parser, NODE_KEYWORD);
  if (function->count > NESTING_LIMIT)
    syntax_error(&parser->lexer, parameter->place, "a function has at most %d parameters", NESTING_LIMIT);
  parameter->text = expect_name(parser);
  for (int i = 1; i < function->count; i++)
    if (strcmp(function->children[i]->text, parameter->text) == 0)
      syntax_error(&parser->lexer, parameter->place, "there is already a parameter of this name");
  return accepts(parser, "=") ? node_add(parameter, parse_expression(parser)) : parameter;
}

// parameters = (parameter ("," parameter)* ","?)?
static void parse_parameters(Parser *parser, Node *function, const char *closing) {
  function->start = parser->lexer.token.place.offset;
  while (!sees(parser, closing)) {
    node_add(function, parse_parameter(parser, function));
    if (!accepts(parser, ",")) break;
  }
  function->end = parser->lexer.token.place.offset;
  expect(parser, closing);
}

// def = "def" name "(" parameters ")" block
static Node *parse_def(Parser *parser) {
  Node *node = begin_statement(parser, NODE_DEF, !parser->is_in_function, "no other function");
  node->text = expect_name(parser);
  node_add(node, NULL);
  expect(parser, "(");
  parse_parameters(parser, node, ")");
  node->children[0] = parse_body(parser, true);
  return node;
}

// lambda = "lambda" parameters ":" expression
Node *parse_lambda(Parser *parser) {
  Node *node = node_add(begin(parser, NODE_DEF), NULL);
  node->text = "lambda";
  parse_parameters(parser, node, ":");
  Node *result = node_new(parser, NODE_RETURN);
  node->children[0] = node_add(node_new(parser, NODE_BLOCK), result);
  node_add(result, parse_expression(parser));
  return node;
}

// statement = if | while | for | def | command | line
static void parse_statement(Parser *parser, Node *block) {
  if (sees(parser, "if"))
    node_add(block, parse_if(parser));
  else if (sees(parser, "while"))
    node_add(block, parse_while(parser));
  else if (sees(parser, "for"))
    node_add(block, parse_for(parser));
  else if (sees(parser, "def"))
    node_add(block, parse_def(parser));
  else if (kind_at(parser) == TOKEN_COMMAND)
    node_add(block, parse_command(parser));
  else
    parse_line(parser, block);
}

// script = statement*
static Node *parse_script(Parser *parser) {
  Lexer *lexer = &parser->lexer;
  if (lexer->end > SOURCE_LIMIT)
    syntax_error(lexer, lexer->at, "a script may have at most %d MiB; load large arrays from files",
                 SOURCE_LIMIT >> 20);
  if (strlen(lexer->at.source->text) < (size_t)lexer->end)
    syntax_error(lexer, lexer->at,
                 "this is not UTF-8 text: it has zero bytes, as UTF-16 and binary files do");
  advance(parser);
  Node *block = node_new(parser, NODE_BLOCK);
  while (kind_at(parser) != TOKEN_END) parse_statement(parser, block);
  return block;
}

const Node *parse(Source *source, Fault *fault) {
  jmp_buf trap;
  Parser parser = {.lexer = {{source, source->first_line, 0},
                             source->length,
                             .token.kind = TOKEN_NEWLINE,
                             .fault = fault,
                             .trap = &trap}};
  if (setjmp(trap)) return NULL;
  return parse_script(&parser);
}
