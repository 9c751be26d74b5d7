// What the two halves of the parser share.
#pragma once

#include "lexer.h"
#include "syntax.h"

typedef struct {
  Lexer lexer;
  int depth;  // of the rules that call themselves
  bool is_in_function, is_in_loop;
} Parser;

// ---- Tokens ----

bool sees(const Parser *parser, const char *reserved);
// Passes the keyword or mark if it comes next.
bool accepts(Parser *parser, const char *reserved);
void expect(Parser *parser, const char *reserved);
const char *expect_name(Parser *parser);
_Noreturn void refuse_token(const Parser *parser, const char *expected);
// A copy that the source owns.
const char *token_text(const Parser *parser);

// ---- Nodes ----

// At the current token.
Node *node_new(const Parser *parser, NodeKind kind);
// Returns `node`.
Node *node_add(Node *node, Node *child);

// ---- Rules ----

Node *parse_expression(Parser *parser);
Node *parse_expressions(Parser *parser);
Node *parse_lambda(Parser *parser);
Node *parse_targets(Parser *parser);
// Refuses whatever cannot stand before "=".
void check_target(const Parser *parser, const Node *target);
